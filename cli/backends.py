"""Chooses where `faultlab run` runs its faults. A bench and Dask are imported only if needed."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..campaigns.format.reader import CampaignFile
from ..campaigns.run.backend import Backend
from ..campaigns.run.emulated.backend import on_emulator
from ..campaigns.run.options import Options
from ..contracts.errors import InputError


@contextmanager
def chosen_backend(
    bench: str | None, bench_file: Path | None, calibration: Path | None, scheduler: str | None
) -> Generator[Callable[[CampaignFile, Options], Backend]]:
    if bench is None and (bench_file or calibration):
        raise InputError("--bench-file and --calibration need --bench.")
    if bench and scheduler:
        raise InputError("--bench takes no --scheduler, because a bench makes one run at a time.")
    if bench is not None:
        from ..campaigns.bench.backend import on_bench
        from ..campaigns.bench.choice import BenchChoice

        yield partial(on_bench, BenchChoice.of(bench, bench_file, calibration))
    elif scheduler:
        from ..campaigns.run.emulated.cluster import connected, on_cluster

        with connected(scheduler) as client:
            yield partial(on_cluster, client)
    else:
        yield on_emulator
