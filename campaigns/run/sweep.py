"""Runs, judges and stores the shards of a campaign's faults."""

import numpy as np
import pyarrow as pa

from ...contracts.faults import Faults
from ...contracts.observations import Observations, Outcome
from ...contracts.roles import Progress
from ...results.counts import REPEATED
from ...results.store import Store
from ...results.summary import FindingsAre
from ...results.tally import Tally, numbers_with
from ...results.unjudged import Unjudged
from ..faults.overlap import repeated_faults
from ..faults.redundant import Redundant
from .backend import Backend, Session
from .judging.gaps import undescribed_registers
from .rows import make_table, places_in, worst_stimuli


class Sweep:
    """The sweep over a campaign's faults. Shards that are already stored are not run again."""

    def __init__(self, backend: Backend, store: Store) -> None:
        self._plan, self._faults, self._store = backend.ready.plan, backend.faults, store
        self._gaps = backend.ready.engines.gaps
        self._place = places_in(self._plan.image)
        self._findings_are: FindingsAre = (
            "exploitable" if self._plan.campaign.decides_exploitable else "corrupted"
        )
        self._redundant, self._repeated = Redundant(self._faults), repeated_faults(self._faults)
        self.reused = 0
        """How many faults were taken from the results folder, and not run again."""
        self._unjudged: Unjudged | None = None
        if self._plan.campaign.oracle.python:  # A Python oracle can read files that no hash covers.
            store.discard_judgements()
            self._unjudged = Unjudged(store)

    def pending(self) -> list[range]:
        """Return the shards whose faults have not run yet."""
        missing, unjudged = self._store.missing_shards(), self._unjudged
        return [shard for shard in missing if not (unjudged and unjudged.has(shard))]

    def run(self, session: Session, progress: Progress) -> Tally:
        """Run or reuse each shard, and call `progress` with the number of faults done so far."""
        tally = Tally(self._findings_are)
        for shard in self._store.manifest.shards():
            if (rows := self._store.find(shard)) is None:
                rows = self._run_shard(session, shard, progress)
            else:
                self._reuse(shard, rows)
            tally.add(rows)
            progress(shard.stop)
        return tally

    def finish(self) -> None:
        """Delete the stored observations, which are needed only to resume an interrupted run."""
        if self._unjudged:
            self._unjudged.discard()

    def _reuse(self, shard: range, rows: pa.Table) -> None:
        self.reused += len(shard)
        if self._faults.order > 1:
            numbers = numbers_with(rows, self._findings_are)
            self._redundant.learn(self._faults.batch(numbers), np.ones(len(numbers), np.bool_))

    def _run_shard(self, session: Session, shard: range, progress: Progress) -> pa.Table:
        """Run, judge and cross-check a shard, and only then store it for a resumed run to trust."""
        plan, faults, runner, judge = self._plan, self._faults, session.runner, session.judge
        batch = faults.batch(np.arange(shard.start, shard.stop))
        runner.take_counts()
        found = self._observe(session, shard, batch.faults, progress)
        budget = plan.campaign.oracle.budget
        examined = judge.examine(batch.faults, found, budget and budget * len(shard) // len(faults))
        outcomes = judge.outcomes(batch.faults, found, examined)
        runner.verify(batch.faults, found, outcomes == Outcome.EXPLOITABLE)
        worst = outcomes.min(axis=1)
        cut = self._gaps.of_faults(found.runs, worst == Outcome.EXPLOITABLE)
        starts = [stimulus.start for stimulus in runner.stimuli]
        counts = runner.take_counts() + undescribed_registers(found.runs)
        counts.update(examined.counts if examined else {})
        dropped = np.isin(batch.numbers, self._repeated)
        counts[REPEATED] = int(dropped.sum())
        if faults.order > 1:
            is_finding = worst == Outcome[self._findings_are.upper()]
            self._redundant.learn(batch, is_finding & ~dropped)
            matters = is_finding | cut.timed_out | (cut.gap != 0)
            dropped |= self._redundant.among(batch, found, worst_stimuli(outcomes), matters)
        table = make_table(
            plan,
            starts,
            faults.actions,
            batch,
            found,
            outcomes,
            cut,
            examined,
            self._place,
            dropped,
        )
        return self._store.add(shard, session.measured(table), counts)

    def _observe(
        self, session: Session, shard: range, faults: Faults, progress: Progress
    ) -> Observations:
        if self._unjudged and (found := self._unjudged.find(shard)):
            self.reused += len(shard)
            return found
        found = session.sweep(
            shard, faults, lambda share: progress(shard.start + share * len(shard))
        )
        if self._unjudged:
            self._unjudged.add(shard, found)
        return found
