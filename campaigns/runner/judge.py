"""Gives each run its outcome."""

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import Faults
from ...contracts.observations import End, Observations, Outcome
from .engines import Engines
from .plan.plan import Plan
from .runs import StimulusRuns
from .staged import Examined, Staged


class Judge:
    def __init__(self, plan: Plan, engines: Engines) -> None:
        self._plan, self._engines = plan, engines
        self.golden = engines.executor.golden(plan.stimuli)
        clean = self._columns(None, self.golden)
        self.fires = [bool(self._judged(runs, "exploitable")[0]) for runs in clean]
        """For each stimulus, whether the campaign's own oracle fires with no fault. If so, it
        judges no fault there."""
        self._staged = Staged(oracle, clean) if (oracle := plan.staged) else None

    @property
    def broken_with_no_fault(self) -> list[str]:
        own = ["the campaign's oracle"] * any(self.fires)
        return own + list(dict.fromkeys(self._staged.fired if self._staged else ()))

    def examine(self, faults: Faults, found: Observations, budget: int | None) -> Examined | None:
        """The work of a built-in oracle, if there is one."""
        return self._staged and self._staged.examine(self._columns(faults, found), budget)

    def outcomes(
        self, faults: Faults, found: Observations, examined: Examined | None = None
    ) -> NDArray[np.uint8]:
        """`Outcome` values: fault by stimulus."""
        columns = [self._outcomes(runs, at) for at, runs in enumerate(self._columns(faults, found))]
        outcomes = np.stack(columns, axis=1).astype(np.uint8)
        if examined:
            outcomes[examined.exploitable] = Outcome.EXPLOITABLE
        return outcomes

    def _columns(self, faults: Faults | None, found: Observations) -> list[StimulusRuns]:
        plan, engines = self._plan, self._engines
        return [
            StimulusRuns(plan, engines, stimulus, faults, found.runs[:, at], found.outputs[:, at])
            for at, stimulus in enumerate(plan.stimuli)
        ]

    def _judged(self, runs: StimulusRuns, outcome: str) -> NDArray[np.bool_]:
        plan, records = self._plan, runs.records
        stops = [
            end.address for end in plan.job.ends if plan.campaign.call.ends[end.name] == outcome
        ]
        reached = (records["end"] == End.REACHED) & np.isin(records["address"], stops)
        oracle = plan.exploitable if outcome == "exploitable" else plan.detected
        return reached | oracle(runs) if oracle else reached

    def _outcomes(self, runs: StimulusRuns, column: int) -> NDArray[np.int64]:
        records, ends = runs.records, runs.records["end"]
        changed = _differs(runs.outputs, self.golden.outputs[0, column])
        conditions = {
            Outcome.EXPLOITABLE: self._judged(runs, "exploitable") & (not self.fires[column]),
            Outcome.DETECTED: self._judged(runs, "detected") | (records["alarmed"] != 0),
            Outcome.CRASH: ends > End.HANG,
            Outcome.HANG: ~runs.finished,
            Outcome.CORRUPTED: changed | (ends != self.golden.runs["end"][0, column]),
        }
        return np.select(list(conditions.values()), list(conditions), Outcome.NO_EFFECT)


def _differs(outputs: NDArray[np.uint8], clean: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Each row is compared as one string, which is several times quicker than byte by byte."""
    if not clean.size:
        return np.zeros(len(outputs), np.bool_)
    return outputs.view(f"S{clean.size}")[:, 0] != clean.view(f"S{clean.size}")
