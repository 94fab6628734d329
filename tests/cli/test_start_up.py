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
_LIBRARIES += (
    " jinja2 distributed threadpoolctl cryptography unicorn numpy.fft pdb"
)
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


def test_deferred_modules_work_through_their_library_and_when_imported():
    program = """
from faultlab.cli.start_up import start_quickly
start_quickly()
import numpy as np
print(np.ma.array([1, 2, 4], mask=[0, 1, 0]).sum(), np.fft.fft([1, 1])[0].real)
from numpy.polynomial import Polynomial
import numpy.ctypeslib, pdb
print(Polynomial([1, 2])(3), *(type(m).__name__ for m in (np.ma, np.ctypeslib, pdb)))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["5", "2.0", "7.0", "module", "module", "module"]
