"""The two classes of a `[tvla]` table."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ....analysis.inputs.seeded import own_seed
from ....analysis.leakage.tvla import interleaved
from ....contracts.errors import InputError
from ....contracts.leakage import Watched
from ...format import leakage
from ...format.values import InputTable
from ..engines import Engines
from ..plan.plan import Plan
from .draws import Draws, drawn_anew

TRIES = 8

_SET_UP_ONCE = (
    "The set-up calls ran once. What they made from the varied input, such as round keys, is the"
    " same in both classes, and is not tested."
)


class Classes:
    def __init__(self, plan: Plan, engines: Engines, table: leakage.Tvla) -> None:
        self._engines = engines
        inputs: Sequence[Mapping[str, InputTable]] = table.classes or []
        key, self.names = "classes", ("first", "second")
        if table.vary is not None:
            key, self.names = "vary", ("fixed", "random")
            inputs = [drawn_anew(plan), drawn_anew(plan, table.vary)]
        self.draws = Draws(plan, "[tvla]", key, inputs, table.fresh)
        self.notes = [_SET_UP_ONCE] * bool(plan.job.setup)
        """For a pass."""
        self.of_traces = interleaved(table.traces, own_seed(plan.seed, "classes"))
        self.first_runs = [engines.watch(each, self.draws.varied) for each in self.draws.pair(0)]
        self.cross_checked = engines.take_counts()["cross_checked"]
        if not self.differ(slice(None), "address", "touched", "weight", "distance"):
            raise InputError(
                f"[tvla] {key} changes no value that the call works on, so the test could never"
                " fail. Does the call read that input, and do the classes differ?"
            )

    def differ(self, steps: slice, *fields: str) -> bool:
        """Whether any of the first pairs of runs does, in these fields of these steps."""
        return any(differ(self.runs(trace), steps, *fields) for trace in range(TRIES))

    def runs(self, trace: int) -> list[Watched]:
        """One of each class, with all else alike."""
        if not trace:
            return self.first_runs
        return [
            self._engines.meter.watch(each, self.draws.varied) for each in self.draws.pair(trace)
        ]


def differ(pair: Iterable[Watched], steps: slice, *fields: str) -> bool:
    first, second = (run.steps[steps][list(fields)] for run in pair)
    return not np.array_equal(first, second)
