"""Repeats some of the fast engine's runs on the reference engine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...contracts.errors import EngineError
from ...contracts.faults import Faults
from ...contracts.job import Stimulus
from ...contracts.observations import End, Observations, Shortcut
from ...contracts.roles import Executor

_STEPS_PER_KIND = 1_000_000
"""What the sample of one shortcut and ending may cost, so that short programs get a large one."""
_MANY_EXPLOITABLE = 256
_LEAST, _MOST = 2, 256


class CrossCheck:
    def __init__(
        self, fast: Executor, reference: Executor, stimuli: Sequence[Stimulus], seed: int
    ) -> None:
        """Compares the fault-free runs at once."""
        self._reference, self._seed = reference, seed
        golden = fast.golden(stimuli)
        _compare(["no fault"], stimuli, golden, reference.golden(stimuli))
        for stimulus in stimuli:
            if not np.array_equal(fast.trace(stimulus), reference.trace(stimulus)):
                raise _disagreement(f"the path with no fault, from the {stimulus.start} start")
        self._quota = int(np.clip(_STEPS_PER_KIND // golden.runs["steps"].max(), _LEAST, _MOST))

    def verify(
        self,
        faults: Faults,
        stimuli: Sequence[Stimulus],
        found: Observations,
        exploitable: NDArray[np.bool_],
    ) -> int:
        """Returns how many runs it has repeated. `exploitable` is fault by stimulus."""
        first = faults[0, 0]
        rng = np.random.default_rng([self._seed, int(first["address"]), int(first["visit"])])
        kinds = found.runs["shortcut"].astype(np.int64) * len(End) + found.runs["end"]
        chosen = _some_of_each(kinds.ravel(), self._quota, rng).reshape(kinds.shape)
        addresses = np.broadcast_to(faults["address"][:, :1], kinds.shape)[exploitable]
        quota = len(addresses) if len(addresses) <= _MANY_EXPLOITABLE else self._quota
        chosen[exploitable] |= _some_of_each(addresses.astype(np.int64), quota, rng)
        for column, stimulus in enumerate(stimuli):
            rows = chosen[:, column]
            own = Observations(found.runs[rows, column, None], found.outputs[rows, column, None])
            names = [f"the fault {fault}" for fault in faults[rows].tolist()]
            _compare(names, [stimulus], own, self._reference.run(faults[rows], [stimulus]))
        return int(chosen.sum())


def _some_of_each(
    groups: NDArray[np.int64], quota: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    chosen = np.zeros(len(groups), np.bool_)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        chosen[rng.choice(members, min(quota, len(members)), replace=False)] = True
    return chosen


def _compare(
    faults: Sequence[str], stimuli: Sequence[Stimulus], fast: Observations, reference: Observations
) -> None:
    wrong = np.any(fast.outputs != reference.outputs, axis=2)
    for field in ("end", "address", "steps", "cycles"):
        wrong |= fast.runs[field] != reference.runs[field]
    if wrong.any():
        row, column = map(int, np.argwhere(wrong)[0])
        shortcut = Shortcut(fast.runs[row, column]["shortcut"]).name.lower()
        raise _disagreement(
            f"{faults[row]}, from the {stimuli[column].start} start (shortcut: {shortcut})",
            f"fast: {_describe(fast, row, column)}",
            f"reference: {_describe(reference, row, column)}",
        )


def _describe(observations: Observations, row: int, column: int) -> str:
    run = observations.runs[row, column]
    return (
        f"{End(run['end']).name.lower()} at {run['address']:#x} after {run['steps']} steps and"
        f" {run['cycles']} cycles, with outputs {observations.outputs[row, column].tobytes().hex()}"
    )


def _disagreement(subject: str, *details: str) -> EngineError:
    advice = "This is a bug in faultlab. Until it is fixed, use --engine reference."
    return EngineError("\n".join([f"the engines disagree on {subject}.", *details, advice]))
