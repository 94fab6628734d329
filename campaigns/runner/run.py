"""One run of one campaign."""

import hashlib
import importlib.metadata
import json
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from ...contracts.errors import InputError
from ...contracts.observations import Outcome
from ...results.store import Manifest, Store
from ...results.summary import Summary
from ...results.tally import Tally
from ..format.reader import CampaignFile
from .attack import mount
from .effects import actions
from .engines import Engines
from .fault_list import FaultList
from .judge import Judge
from .options import Options
from .plan import make_plan
from .sites import SiteFinder
from .summarise import summarise
from .table import make_table

Progress = Callable[[float], None]
"""Told how many faults are done."""

_SHARD_FAULTS = {"fast": 65_536, "reference": 4_096}
_SHARD_BYTES = 64 << 20
_DEFAULT_FOLDER = Path("faultlab-results")


class Run:
    def __init__(self, file: CampaignFile, options: Options) -> None:
        """Finds all bad input, and stores nothing yet."""
        self.file, self._every = file, options.every
        self._running: tuple[range, Progress] | None = None
        try:
            self._plan = make_plan(file, options.target, options.seed)
            self._engines = Engines(self._plan, options, self._report)
            golden = self._engines.executor.golden(self._plan.stimuli)
            self._judge = Judge(self._plan, file.campaign.call.ends, golden)
            self._faults = self._list_faults()
        except InputError as error:
            raise InputError(f"{file.path.name}: {error}") from error
        size = min(_SHARD_FAULTS[self._engines.name], _SHARD_BYTES // (golden.outputs.size + 1))
        self.manifest = Manifest(
            campaign=file.name, identity=self._identity(), faults=len(self._faults), shard_size=size
        )

    @property
    def default_folder(self) -> Path:
        """One that a changed campaign or firmware does not share."""
        return _DEFAULT_FOLDER / f"{self.file.name}-{_digest(self.manifest.identity)[:8]}"

    def execute(self, folder: Path, progress: Progress = lambda _: None) -> Summary:
        """Runs the shards that `folder` lacks."""
        tally = Tally("exploitable" if self.file.campaign.decides_exploitable else "corrupted")
        with Store.claim(folder, self.manifest) as store:
            for shard in store.manifest.shards():
                self._running = shard, progress
                stored = store.find(shard)
                tally.add(self._run_shard(store, shard) if stored is None else stored)
                progress(shard.stop)
            self._running = None
            recovery = mount(self._plan, self._engines, self._faults, store.manifest.shards())
            summary = summarise(self.file, self._plan, self._engines, self._faults, tally, recovery)
            store.finish(summary)
        return summary

    def _run_shard(self, store: Store, shard: range) -> pa.Table:
        """It is cross-checked before it is stored, so that a resumed run can trust it."""
        batch, stimuli = self._faults.batch(shard), self._plan.stimuli
        found = self._engines.executor.run(batch.faults, stimuli)
        outcomes = self._judge.outcomes(found)
        checked = self._engines.verify(
            batch.faults, stimuli, found, outcomes == Outcome.EXPLOITABLE
        )
        rows = make_table(self._plan, self._faults.actions, batch, found, outcomes)
        return store.add(shard, rows, checked)

    def _report(self, share: float) -> None:
        if self._running:
            shard, progress = self._running
            progress(shard.start + share * len(shard))

    def _list_faults(self) -> FaultList:
        image, executor = self._plan.image, self._engines.executor
        finder = SiteFinder(image, [executor.trace(stimulus) for stimulus in self._plan.stimuli])
        places = {f"[[faults]] {n}": table for n, table in enumerate(self.file.campaign.faults, 1)}
        tables = [
            (finder.select(at, table), actions(image, at, table)) for at, table in places.items()
        ]
        faults = FaultList(tables, self._every, self._plan.seed)
        if not len(faults):
            raise InputError(
                f"--every {self._every} leaves none of the {faults.possible:,} faults."
            )
        return faults

    def _identity(self) -> dict[str, str]:
        elsewhere_or_idle = {"description", "target", "seed", "firmware", "expect"}
        campaign = self.file.campaign.model_dump(exclude=elsewhere_or_idle, exclude_defaults=True)
        return {
            "campaign file": _digest(campaign),
            "firmware": self._plan.image.sha256,
            "target": self._plan.target,
            "seed": str(self._plan.seed),
            "engine": self._engines.name,
            "value of --every": str(self._every),
            "version of faultlab": importlib.metadata.version("faultlab"),
        }


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
