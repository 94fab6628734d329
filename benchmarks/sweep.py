"""The cost of full skip sweeps, against one run of a plain emulator for each fault.

Ends with status 1 if a sweep misses its ratio or its memory limit.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from command import CASES, run_command

if TYPE_CHECKING:  # The folders have their package's name only once installed.
    from .. import targets
    from ..campaigns.format.reader import find
    from ..campaigns.runner.plan.plan import make_plan
    from ..emulator.executor import MOST_STEPS
    from ..emulator.image import start
    from ..emulator.reference import engine, helper
    from ..firmware.build import link_command
else:
    from faultlab import targets
    from faultlab.campaigns.format.reader import find
    from faultlab.campaigns.runner.plan.plan import make_plan
    from faultlab.emulator.executor import MOST_STEPS
    from faultlab.emulator.image import start
    from faultlab.emulator.reference import engine, helper
    from faultlab.firmware.build import link_command

HERE = Path(__file__).parent
LEAST_RATIOS = {"stm32f071": 150, "stm32f303": 100, "atmega1284p": 150}
MOST_MEMORY = 1 << 30


def workload(target: str, scratch: Path) -> Path:
    """The decryption case. A target that has none gets the same source, built at -O2."""
    name = f"decrypt-{target}"
    if (CASES / f"{name}.toml").exists():
        return CASES / f"{name}.toml"
    command = link_command(targets.load(target), [CASES / "decrypt.c"], scratch / f"{name}.elf")
    subprocess.run([*command, "-O2", "-g"], check=True)
    text = (CASES / "decrypt-stm32f071.toml").read_text(encoding="utf-8")
    (scratch / f"{name}.toml").write_text(text.replace("stm32f071", target), encoding="utf-8")
    return scratch / f"{name}.toml"


def baseline_seconds(campaign: Path) -> float:
    """The CPU time of one fault-free run: the best of three timings, which favours the baseline."""
    plan = make_plan(find(str(campaign))[0], None, None)
    job, stimulus = plan.job, plan.stimuli[0]
    family = plan.image.family
    helper.helper_for(family)  # Compiled once for all runs, so not a part of any one.
    name, flags = (
        ("unicorn", helper.unicorn_flags()) if family == "arm" else ("simavr", ["-lsimavr"])
    )
    program = helper.compiled([HERE / f"baseline_{name}.c", helper.NATIVE / "job.c"], flags, "")
    ram = start.initial_ram(job, stimulus)
    request = engine.request(job, start.call_start(job, stimulus, ram, 0), MOST_STEPS)
    return min(float(subprocess.check_output([program], input=request)) for _ in range(3))


def measure(campaign: Path, least: int, out: Path) -> bool:
    each = baseline_seconds(campaign)
    summary, cpu, wall, memory = run_command(campaign, out)
    ratio = each * summary["faults"] / cpu
    met = ratio >= least and memory < MOST_MEMORY
    print(
        f"{campaign.stem:20} {summary['faults']:8,} {summary['cross_checked']:8,}"
        f" {1000 * each:9.2f} ms {cpu:6.1f} s {wall:5.1f} s {memory >> 20:5} MiB"
        f" {ratio:7,.0f}  {'meets' if met else 'MISSES'} {least}"
    )
    return met


def main() -> None:
    print(f"{'All skips of':20}   faults  checked     baseline      CPU    wall    memory   ratio")
    with tempfile.TemporaryDirectory() as scratch:
        met = [
            measure(workload(name, Path(scratch)), least, Path(scratch, name))
            for name, least in LEAST_RATIOS.items()
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
