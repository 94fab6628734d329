"""Mounts an attack. It sees public data, outputs, and what its own faults were aimed at."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...contracts.errors import InputError
from ...contracts.job import Stimulus
from ...contracts.observations import End, Observations
from ...contracts.roles import Response
from ...results.summary import Recovery
from .engines import Engines
from .faults.fault_list import FaultList
from .plan.plan import Plan

_BATCH = 4096


class _Public(dict[str, bytes]):
    def __missing__(self, name: str) -> bytes:
        raise InputError(f'the attack needs "{name}", which is not in [attack] public.')


def mount(plan: Plan, engines: Engines, faults: FaultList) -> Recovery | None:
    """The first stimulus stands for the device."""
    if plan.attack is None or (table := plan.campaign.attack) is None:
        return None

    def read(name: str) -> bytes:
        return plan.read(engines.executor, plan.stimuli[0], "[attack]", name)

    public, view = (
        {name: read(name) for name in table.public},
        _View(plan, engines, faults, table.chosen),
    )
    value: object = plan.attack(_Public(public), view)
    if not isinstance(value, bytes | bytearray | None):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise InputError(f"[attack] python must return bytes or None, not {type(value).__name__}.")
    succeeded = value is not None and (table.secret is None or value == read(table.secret))
    return Recovery(
        value=value.hex() if succeeded and value is not None else None,
        secret=table.secret,
        runs=view.runs,
        public={name: data.hex() for name, data in public.items()},
    )


class _View:
    def __init__(
        self, plan: Plan, engines: Engines, faults: FaultList, chosen: Sequence[str]
    ) -> None:
        self._plan, self._engines, self._faults, self._chosen = plan, engines, faults, chosen
        self.runs = self._queries = 0

    def clean(self, inputs: Mapping[str, bytes] | None = None) -> Mapping[str, bytes] | None:
        return self._outputs(self._engines.run_further(None, self._stimulus(inputs)))[0]

    def faulted(
        self, inputs: Mapping[str, bytes] | None = None, *, only: Sequence[int] | None = None
    ) -> Iterator[Response]:
        numbers = range(len(self._faults)) if only is None else only
        if only and not 0 <= min(only) <= max(only) < len(self._faults):
            raise InputError(
                f"the attack asks for a fault beyond the campaign's {len(self._faults):,}."
            )
        stimulus = self._stimulus(inputs)
        for first in range(0, len(numbers), _BATCH):
            batch = self._faults.batch(np.array(numbers[first : first + _BATCH], np.int64))
            found = self._engines.run_further(batch.faults, stimulus)
            for row, outputs in enumerate(self._outputs(found)):
                action, visit = (
                    self._faults.actions[int(batch.actions[row, 0])],
                    int(batch.faults["visit"][row, 0]),
                )
                yield Response(
                    numbers[first + row], action.model, action.target, action.bit, visit, outputs
                )

    def _stimulus(self, inputs: Mapping[str, bytes] | None) -> Stimulus:
        """Each query finds another random tape, as on a device."""
        for name in inputs or ():
            if name not in self._chosen:
                raise InputError(f'the attack sets "{name}", which is not in [attack] chosen.')
        self._queries += 1
        stimulus = self._plan.changed(self._plan.stimuli[0], "the attack's input", inputs or {})
        return replace(stimulus, tape=self._queries)

    def _outputs(self, found: Observations) -> list[Mapping[str, bytes] | None]:
        """A device that crashes or hangs sends nothing, whatever its RAM holds."""
        self.runs += len(found.runs)
        return [
            self._plan.outputs.split(outputs.tobytes()) if run["end"] < End.HANG else None
            for run, outputs in zip(found.runs[:, 0], found.outputs[:, 0], strict=True)
        ]
