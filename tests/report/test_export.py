import os
import subprocess
import sys
import weakref

import numpy as np
import pyarrow as pa
import pytest

from faultlab import api
from faultlab.results import seal
from faultlab.results.seal import in_arrow_memory
from tests.support.build import CASES
from tests.support.campaigns import campaign_for, command, read_csv
from tests.support.processes import finish, start

PIN = CASES / "pin-stm32f071.toml"


def test_names_from_the_firmware_stay_text_and_keep_their_columns(tmp_path, capsys):
    source = """char step, plain;
        #line 1 "[bold]\\033[31m.c"
        __attribute__((noinline)) void odd_(void);
        void odd_(void) { step = 7; plain = 9; }
        void entry(void) { odd_(); }"""
    rest = '[call]\nfunction = "entry"\noutputs = ["step", "plain"]\n[[faults]]\nmodel = "skip"'
    campaign = campaign_for(tmp_path, "stm32f071", source, rest)
    elf = campaign.with_suffix(".elf")
    elf.write_bytes(elf.read_bytes().replace(b"odd_", b"=1+1"))
    out = command(capsys, "run", campaign, "--out", "out").out
    assert "[bold]\\x1b[31m.c:2 in =1+1" in out and "\x1b" not in out
    command(capsys, "export", "out", "--csv", "rows.csv")
    rows = read_csv(tmp_path / "rows.csv")
    assert {row["function"] for row in rows} == {"entry", "'=1+1"}
    assert (rows[-1]["step"], rows[-1]["output.step"], rows[-1]["plain"]) == (
        str(len(rows) - 1),
        "07",
        "09",
    )


def test_parquet_reader_is_given_no_memory_that_python_owns(monkeypatch):
    """An Arrow thread that frees Python memory while the interpreter exits aborts the process."""
    rows, readers, make_reader = api.run(PIN).table(), [], seal.pq.ParquetFile
    file = seal.sealed(rows, b"here")
    monkeypatch.setattr(seal.pq, "ParquetFile", lambda r: readers.append(r) or make_reader(r))
    references = sys.getrefcount(file)
    assert seal.unsealed(file, b"here").num_rows == 57
    assert (len(readers), sys.getrefcount(file)) == (1, references)


def test_rows_for_arrows_threads_hold_no_memory_that_python_owns():
    numbers = np.arange(10)
    alive, rows = weakref.ref(numbers), in_arrow_memory(pa.table({"fault": numbers}))
    del numbers
    assert (alive(), rows["fault"].to_pylist()) == (None, list(range(10)))


@pytest.mark.exhaustive
def test_500_exports_on_a_busy_machine_all_succeed():
    api.run(PIN, out="out")
    spin = [sys.executable, "-c", "while True: pass"]
    load = [subprocess.Popen(spin) for _ in range(os.cpu_count())]
    try:
        ends = [finish(start("export", "out", "--csv", "rows.csv")) for _ in range(500)]
    finally:
        for process in load:
            process.kill()
            process.wait()
    assert set(ends) == {(0, "")}
