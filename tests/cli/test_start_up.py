"""A plain sweep imports no slow library that it does not need."""

import subprocess
import sys

from tests.support.build import CASES

_PROGRAM = """
import atexit, sys
from faultlab.cli.main import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
_LIBRARIES = "pyarrow.compute pyarrow.acero pyarrow.dataset rich scipy matplotlib trsfile xml"
_LIBRARIES += " jinja2 distributed threadpoolctl cryptography unicorn"
_OWN = "firmware hardware results.traces campaigns.run.leakage.power campaigns.run.emulated.cluster"
_OWN += " emulator.arch.avr emulator.arch.riscv emulator.arch.arm.flows report.sarif"


def test_plain_run_leaves_the_slow_modules_unimported(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-c", _PROGRAM, "run", CASES / "pin-stm32f071.toml"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(finished.stderr.split())
    assert "pyarrow.parquet" in imported and "Findings" in finished.stdout
    assert not imported & {*_LIBRARIES.split(), *(f"faultlab.{name}" for name in _OWN.split())}
