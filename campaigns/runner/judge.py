"""Gives each run its outcome."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...contracts.errors import InputError
from ...contracts.observations import End, Observations, Outcome
from .plan import Plan


class Judge:
    def __init__(self, plan: Plan, ends: Mapping[str, str], golden: Observations) -> None:
        """`ends` has the outcome of each end, by its name."""
        self._plan, self._ends, self._golden = plan, ends, golden
        for stimulus, outcome in zip(plan.stimuli, self.outcomes(golden)[0], strict=True):
            if outcome == Outcome.EXPLOITABLE:
                raise InputError(
                    f"the run is exploitable with no fault, from the {stimulus.start} start, so"
                    " every fault would be. Give inputs that the firmware should refuse, or correct"
                    " the oracle."
                )

    def outcomes(self, observations: Observations) -> NDArray[np.uint8]:
        """`Outcome` values: fault by stimulus."""
        runs, golden = observations.runs, self._golden

        def reached(outcome: str) -> NDArray[np.bool_]:
            ends = [end.address for end in self._plan.job.ends if self._ends[end.name] == outcome]
            return (runs["end"] == End.REACHED) & np.isin(runs["address"], ends)

        exploitable = reached("exploitable")
        if self._plan.oracle:
            exploitable |= self._plan.oracle.judge(observations)
        changed = np.any(observations.outputs != golden.outputs, axis=2)
        conditions = {
            Outcome.EXPLOITABLE: exploitable,
            Outcome.DETECTED: reached("detected"),
            Outcome.CRASH: runs["end"] > End.HANG,
            Outcome.HANG: runs["end"] == End.HANG,
            Outcome.CORRUPTED: changed | (runs["end"] != golden.runs["end"]),
        }
        gravest = np.select(list(conditions.values()), list(conditions), Outcome.NO_EFFECT)
        return gravest.astype(np.uint8)
