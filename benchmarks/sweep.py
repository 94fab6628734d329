"""Compares the CPU time of sweeps with a baseline of one plain emulator run for each fault.

The exit status is 1 if a sweep is slower than its required ratio.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cases
from baseline import baseline_seconds
from command import run_command

OTHER_CORES = "stm32f071", "stm32l552", "neorv32"
"""A Cortex-M0, a Cortex-M33 and RV32IMC. They must reach half the ratios of the Cortex-M4."""
ZEROED = 'model = "zero"\nregister = "all"'
DOUBLE = 'model = "skip"\norder = 2\nwindow = 2'
REFERENCE = "--engine", "reference", "--every", "100"


class Workload(NamedTuple):
    name: str
    write: Callable[[Path], Path]
    """Writes the campaign to the given path, and builds its firmware."""
    least: int | None = None
    flags: tuple[str, ...] = ()


def workloads() -> Iterator[Workload]:
    for name, least in (("signed", 200), ("mlkem768", 500)):
        for target in ("stm32f303", *OTHER_CORES):
            share = least // 2 if target in OTHER_CORES else least
            yield Workload(f"{name}-{target}", partial(cases.cryptography, name, target), share)
    for target in ("stm32f071", "atmega1284p"):
        yield Workload(f"plain-{target}", partial(cases.plain, target), 1200)
    on_m0, on_m4 = partial(cases.plain, "stm32f071"), partial(cases.case_on, "decrypt", "stm32f303")
    yield Workload("zeroed-stm32f071", partial(on_m0, faults=ZEROED), 750)
    yield Workload("double-stm32f071", partial(on_m0, faults=DOUBLE), 500)
    for target in ("stm32f071", "atmega1284p"):
        yield Workload(f"resilient-{target}", partial(cases.resilient, target))
    yield Workload("reference-stm32f071", on_m0, 4, REFERENCE)
    yield Workload("reference-stm32f303", on_m4, 4, REFERENCE)


def measure(workload: Workload) -> bool:
    """Print one workload's row, and return whether it reaches its required ratio."""
    name, write, least, flags = workload
    with tempfile.TemporaryDirectory() as scratch:
        campaign = write(Path(scratch, f"{name}.toml"))
        each = baseline_seconds(campaign)
        summary, cpu, wall, memory = run_command(campaign, Path(scratch, "results"), *flags)
    ratio = each * summary["faults"] / cpu
    met = ratio >= (least or 0)
    print(
        f"{name:22} {summary['golden']['steps']:11,} {summary['faults']:10,}"
        f" {summary['cross_checked']:8,} {1000 * each:7.2f} ms {cpu:6.1f} s {wall:6.1f} s"
        f" {memory >> 20:5} MiB {ratio:8,.1f}",
        f" {'meets' if met else 'MISSES'} {least:,}" if least else "",
        flush=True,
    )
    return met


def main() -> None:
    known = list(workloads())
    listing = f"The workloads are {', '.join(workload.name for workload in known)}."
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing)
    parser.add_argument("names", nargs="*", help="Run only the workloads with this in their names.")
    names: list[str] = parser.parse_args().names or [""]
    for name in names:
        if not any(name in workload.name for workload in known):
            parser.error(f'no workload has "{name}" in its name. {listing}')
    print(
        f"{'Workload':22}       steps     faults  checked   baseline      CPU     wall"
        "    memory    ratio"
    )
    met = [measure(each) for each in known if any(name in each.name for name in names)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
