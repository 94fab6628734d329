"""Mounts an attack. It sees public data, outputs, and what its own faults were aimed at."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...contracts.job import Stimulus
from ...contracts.observations import End, Observations
from ...contracts.roles import Response
from ...results.summary import Recovery
from .engines import Engines
from .fault_list import FaultList
from .plan import Plan


def mount(
    plan: Plan, engines: Engines, faults: FaultList, batches: Iterable[range]
) -> Recovery | None:
    """The first stimulus stands for the device."""
    if plan.attack is None:
        return None
    device = plan.stimuli[0]
    public = {name: engines.executor.read(device, span) for name, span in plan.public}
    view = _View(engines, device, faults, batches)
    secret = plan.attack.recover(public, view)
    return Recovery(
        value=None if secret is None else secret.hex(),
        runs=view.runs,
        public={name: value.hex() for name, value in public.items()},
    )


class _View:
    def __init__(
        self, engines: Engines, device: Stimulus, faults: FaultList, batches: Iterable[range]
    ) -> None:
        self._engines, self._stimuli, self._faults = engines, [device], faults
        self._batches = list(batches)
        self.runs = 0

    def clean(self) -> bytes | None:
        return self._outputs(self._engines.executor.golden(self._stimuli))[0]

    def faulted(self) -> Iterator[Response]:
        for batch in map(self._faults.batch, self._batches):
            found = self._engines.executor.run(batch.faults, self._stimuli)
            self._engines.verify(
                batch.faults, self._stimuli, found, np.zeros(found.runs.shape, np.bool_)
            )
            for index, outputs in zip(batch.actions, self._outputs(found), strict=True):
                action = self._faults.actions[int(index)]
                yield Response(action.effect.name.lower(), action.target, action.bit, outputs)

    def _outputs(self, observations: Observations) -> list[bytes | None]:
        """A device that does not return sends nothing, whatever its RAM holds."""
        self.runs += len(observations.runs)
        pairs = zip(observations.runs[:, 0], observations.outputs[:, 0], strict=True)
        return [outputs.tobytes() if run["end"] == End.RETURN else None for run, outputs in pairs]
