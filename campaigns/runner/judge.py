"""Gives each run its outcome."""

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import Faults
from ...contracts.observations import End, Observations, Outcome
from .engines import Engines
from .plan.plan import Plan
from .runs import StimulusRuns


class Judge:
    def __init__(self, plan: Plan, engines: Engines) -> None:
        self._plan, self._engines = plan, engines
        self.golden = engines.executor.golden(plan.stimuli)

    def exploitable_with_no_fault(self) -> list[str]:
        """The starts from which it is."""
        outcomes = self.outcomes(None, self.golden)[0]
        pairs = zip(self._plan.stimuli, outcomes, strict=True)
        return [stimulus.start for stimulus, outcome in pairs if outcome == Outcome.EXPLOITABLE]

    def outcomes(self, faults: Faults | None, found: Observations) -> NDArray[np.uint8]:
        """`Outcome` values: fault by stimulus."""
        columns = [
            self._outcomes(
                StimulusRuns(
                    self._plan,
                    self._engines,
                    stimulus,
                    faults,
                    found.runs[:, at],
                    found.outputs[:, at],
                ),
                at,
            )
            for at, stimulus in enumerate(self._plan.stimuli)
        ]
        return np.stack(columns, axis=1).astype(np.uint8)

    def _outcomes(self, runs: StimulusRuns, column: int) -> NDArray[np.int64]:
        plan, records = self._plan, runs.records
        ends = records["end"]

        def judged(outcome: str) -> NDArray[np.bool_]:
            stops = [
                end.address for end in plan.job.ends if plan.campaign.call.ends[end.name] == outcome
            ]
            reached = (ends == End.REACHED) & np.isin(records["address"], stops)
            oracle = plan.exploitable if outcome == "exploitable" else plan.detected
            return reached | oracle(runs) if oracle else reached

        changed = np.any(runs.outputs != self.golden.outputs[0, column], axis=1)
        conditions = {
            Outcome.EXPLOITABLE: judged("exploitable"),
            Outcome.DETECTED: judged("detected") | (records["alarmed"] != 0),
            Outcome.CRASH: ends > End.HANG,
            Outcome.HANG: ~runs.finished,
            Outcome.CORRUPTED: changed | (ends != self.golden.runs["end"][0, column]),
        }
        return np.select(list(conditions.values()), list(conditions), Outcome.NO_EFFECT)
