"""Cluster runs with a real Dask scheduler and real workers on the loopback address."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

from faultlab.campaigns.run.emulated import cluster
from faultlab.campaigns.run.emulated.backend import SHARD_FAULTS
from faultlab.campaigns.run.judging.judge import Judge
from faultlab.contracts.errors import InputError
from tests.support.campaigns import command, read_summary
from tests.support.processes import (
    SHARDS,
    finish,
    sharded_campaign,
    shards,
    start,
    stored,
    wait_for,
)

LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Dask:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"), self.scheduler)
        self.address = json.loads(file.read_text())["address"]

    def _start(self, *arguments, **environment):
        """Start a Dask process in a separate folder, with no compiler and an empty cache."""
        home = self._folder / "elsewhere"
        home.mkdir(exist_ok=True)
        environment = os.environ | environment | {"PATH": "", "XDG_CACHE_HOME": str(home)}
        program = Path(sys.executable).with_name("dask")
        process = subprocess.Popen(
            [program, *arguments, *LOCAL], cwd=home, env=environment, stderr=subprocess.DEVNULL
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def workers(self, count, **environment):
        arguments = "worker", self.address, "--no-nanny", "--nthreads", "1"
        started = [self._start(*arguments, **environment) for _ in range(count)]
        with Client(self.address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=300)
        return started


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as stack:
        yield Dask(tmp_path, stack)


def test_two_workers_of_which_one_is_killed_give_the_rows_of_a_local_run(tmp_path, dask):
    campaign, out = sharded_campaign(tmp_path), tmp_path / "out"
    local, (victim, _) = start("run", campaign, "--out", "local"), dask.workers(2)
    process = start("run", campaign, "--out", out, "--scheduler", dask.address)
    wait_for(lambda: len(shards(out)) >= 3, process)
    victim.kill()
    assert len(shards(out)) < SHARDS
    assert (finish(process)[0], finish(local)[0]) == (0, 0)
    assert stored(out) == stored(tmp_path / "local")
    assert read_summary(out)["fallbacks"] > 0
    with Client(dask.address, set_as_default=False) as client:
        (done,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert done > SHARDS / 2

    process = start("run", campaign, "--out", "cut", "--scheduler", dask.address)
    wait_for(lambda: shards(tmp_path / "cut"), process)
    dask.scheduler.kill()
    status, error = finish(process)
    assert (status, "Run the same command again to resume" in error) == (2, True), error


def test_workers_run_the_built_in_oracle_and_the_coordinator_checks_their_runs(
    tmp_path, dask, capsys, monkeypatch
):
    arguments = "run", "binlwe/plain/gate/encrypt-stm32f071", "--every", "2000", "--out"
    monkeypatch.setitem(SHARD_FAULTS, "fast", 200)
    assert command(capsys, *arguments, "local").status == 1
    dask.workers(1)
    monkeypatch.setattr(Judge, "judge_shard", None)
    remote = "--scheduler", dask.address
    assert command(capsys, *arguments, "out", *remote).status == 1
    assert stored(tmp_path / "out") == stored(tmp_path / "local")
    assert read_summary(tmp_path / "out")["stages"]["testing_runs"] > 0

    honest = cluster._Cluster._fetch

    def with_wrong_samples(*arguments):
        answer = honest(*arguments)
        for sample in answer.samples:
            sample.found.runs["steps"] += 1
        return answer

    monkeypatch.setattr(cluster._Cluster, "_fetch", with_wrong_samples)
    assert command(capsys, *arguments, "wrong", *remote).status == 3
    assert not shards(tmp_path / "wrong")


def test_no_worker_and_one_of_another_version_are_refused(tmp_path, dask, capsys, monkeypatch):
    arguments = "run", sharded_campaign(tmp_path), "--out", "out", "--scheduler", dask.address
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "_PATIENCE", 3)
        assert "has no workers" in command(capsys, *arguments).err
    metadata = tmp_path / "other" / "faultlab-99.dist-info" / "METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: faultlab\nVersion: 99\n")
    dask.workers(1, PYTHONPATH=str(tmp_path / "other"))
    finished = command(capsys, *arguments)
    assert (finished.status, "has faultlab 99" in finished.err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_worker_that_joins_later_checks_the_code_of_each_shard():
    with pytest.raises(InputError, match="Install faultlab from the same source"):
        cluster._on_worker("0.1.0+0123456789abcdef", None, (), None)


def test_scheduler_that_does_not_answer_is_bad_input(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        finished = command(capsys, "run", sharded_campaign(tmp_path), "--scheduler", address)
    assert (finished.status, "cannot be reached" in finished.err) == (2, True)
