"""Campaigns with known outcomes, which come from plain re-runs on Unicorn and simavr."""

import re

import pytest

from tests.support.build import CASES
from tests.support.campaigns import command, edited_case, read_csv, read_summary, rows_of

NAMES = sorted(path.stem for path in CASES.glob("*.toml"))


@pytest.mark.parametrize("engine", ["fast", "reference"])
@pytest.mark.parametrize("name", NAMES)
def test_case_gives_its_expected_rows(name, engine, tmp_path, capsys):
    campaign, every = CASES / f"{name}.toml", 997 if name.startswith("decrypt") else 1
    options = "--engine", engine, "--every", every
    assert command(capsys, "run", campaign, "--out", "out", *options).status == 0
    assert command(capsys, "export", "out", "--csv", "rows.csv").status == 0
    rows, expected = read_csv(tmp_path / "rows.csv"), read_csv(CASES / f"{name}.expected.csv")
    for row, wanted in zip(rows, expected, strict=True):
        columns = ["step", "address"] if wanted["outcome"] == "unspecified" else wanted
        assert {column: row[column] for column in columns} == {c: wanted[c] for c in columns}
    summary = read_summary(tmp_path / "out")
    assert summary["golden"]["steps"] == int(re.search(r"(\d+) steps", campaign.read_text())[1])
    assert summary["faults"] == sum(summary["outcomes"].values()) == len(expected)
    assert summary["coverage"]["possible"] == summary["golden"]["steps"]


@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_random_start_shows_a_bypass_that_the_zero_start_hides(engine, tmp_path):
    campaign = edited_case(tmp_path, "pin-stm32f071", ('starts = ["zero"]', ""))
    row = rows_of(campaign, engine=engine)[9]
    assert (row["step"], row["outcome"], row["stimulus"]) == (9, "exploitable", "random")


def test_rows_do_not_depend_on_jobs_or_engine(tmp_path):
    faults = '[[faults]]\nmodel = "random"\nregister = "all"\nsteps = [600000, 617106]\n'
    campaign = edited_case(tmp_path, "decrypt-atmega1284p", append=faults)
    one, *others = (rows_of(campaign, every=53, jobs=n, out=f"{n}") for n in (1, 2, 7))
    assert others == [one, one]
    assert len({row["output.message"] for row in one}) > 500
    few = [
        rows_of(campaign, every=15_001, engine=engine, jobs=jobs, out=f"{engine}{jobs}")
        for engine, jobs in (("fast", 1), ("reference", 1), ("reference", 3))
    ]
    assert few[0] == few[1] == few[2]
