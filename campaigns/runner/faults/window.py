"""How far a later strike may come after the one before, where the campaign does not say."""

from dataclasses import replace

import numpy as np

from ....contracts.observations import End
from ....contracts.roles import Executor
from ..plan.plan import Plan
from .fault_list import FaultList
from .table import FaultTable

_MOST_TRIED = 4096


def with_window(table: FaultTable, plan: Plan, executor: Executor) -> FaultTable:
    """A fault that gets past one check can run on for longer than the whole fault-free run."""
    form = table.form.model_copy(update={"order": 1, "sample": _MOST_TRIED})
    singles = FaultList([replace(table, form=form)], 1, plan.seed)
    batch = singles.batch(np.arange(len(singles)))
    runs = executor.run(batch.faults, plan.stimuli).runs
    rests = runs["steps"].astype(np.int64) - batch.steps[:, None]
    window = int(rests.max(where=runs["end"] <= End.LOOP, initial=table.window))
    return replace(table, window=window)
