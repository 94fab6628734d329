"""ML-KEM and ECDSA with known rows, which come from plain re-runs on Unicorn."""

import re

import pytest

from tests.support.build import CASES
from tests.support.campaigns import command, read_csv, read_summary

WORKLOADS = CASES / "workloads"


@pytest.mark.parametrize(("name", "every"), [("mlkem768", 1999), ("signed", 211)])
def test_workload_gives_its_expected_rows(name, every, tmp_path, capsys):
    campaign = WORKLOADS / f"{name}.toml"
    assert command(capsys, "run", campaign, "--out", "out", "--every", every).status == 0
    assert command(capsys, "export", "out", "--csv", "rows.csv").status == 0
    rows, expected = read_csv(tmp_path / "rows.csv"), read_csv(WORKLOADS / f"{name}.expected.csv")
    for row, wanted in zip(rows, expected, strict=True):
        columns = ["step", "address"] if wanted["outcome"] == "unspecified" else wanted
        assert {column: row[column] for column in columns} == {c: wanted[c] for c in columns}
    steps = int(re.search(r"(\d+) steps", campaign.read_text())[1])
    assert read_summary(tmp_path / "out")["golden"]["steps"] == steps
