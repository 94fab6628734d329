"""A wrong answer from the fast engine ends the run, and is never stored."""

from types import SimpleNamespace

import numpy as np
import pytest

from faultlab.campaigns.run.emulated import cross_check, sample
from faultlab.campaigns.run.emulated.runner import EngineRunner
from faultlab.contracts.faults import INJECTION
from faultlab.contracts.observations import LANDING, RUN, End, Observations, Shortcut
from faultlab.emulator.fast import engine
from tests.support.build import CASES, assemble, job_of, stimulus_of
from tests.support.campaigns import command, edited_case
from tests.support.engines import emulators, skips


def corrupt_sweeps(monkeypatch, change):
    original = engine._Call.sweep

    def sweep(self, faults, budget, report):
        swept = original(self, faults, budget, report)
        change(swept.runs, swept.outputs)
        return swept

    monkeypatch.setattr(engine._Call, "sweep", sweep)


@pytest.mark.parametrize("field", ["steps", "cycles", "outputs"])
@pytest.mark.parametrize("shortcut", ["NONE", "REJOINED", "LANE", "MERGED"])
def test_a_wrong_shortcut_gives_status_3(shortcut, field, monkeypatch, tmp_path, capsys):
    def change(runs, outputs):
        (outputs if field == "outputs" else runs[field])[
            runs["shortcut"] == Shortcut[shortcut]
        ] ^= 1

    corrupt_sweeps(monkeypatch, change)
    campaign = edited_case(tmp_path, "decrypt-stm32f071", append="steps = [655000, 662000]")
    finished = command(capsys, "run", campaign, "--out", "o")
    assert finished.status == 3
    assert "disagree" in finished.err and f"shortcut: {shortcut.lower()}" in finished.err
    assert not list(tmp_path.glob("o/shards/*")) and not (tmp_path / "o/summary.json").exists()


def checking_runner(job, stimuli):
    """Return a runner, and a list that receives the faults of each run of the reference engine."""
    (fast, reference), repeated = emulators(job), []
    check, run = cross_check.CrossCheck(fast, reference, stimuli).check, reference.run
    reference.run = lambda faults, stimuli: repeated.append(faults) or run(faults, stimuli)
    return EngineRunner(SimpleNamespace(stimuli=stimuli, seed=0), fast, check), repeated


def test_timeouts_are_repeated_in_the_first_sample_only_and_the_count_stays_the_same():
    image = assemble(
        "stm32f071", "movs r0, #1; movs r0, #0; 1: adds r1, r0; cmp r0, #0; bne 1b; bx lr"
    )
    stimuli = (stimulus_of(image),)
    runner, repeated = checking_runner(job_of(image), stimuli)
    faults = skips(runner.executor.trace(stimuli[0]))[:2]
    found, none = runner.executor.run(faults, stimuli), np.zeros((2, 1), np.bool_)
    assert found.runs["end"][:, 0].tolist() == [End.RETURN, End.HANG]
    counts = []
    for exploitable in (none, none, ~none):
        runner.verify(faults, found, exploitable)
        counts.append(runner.take_counts()["cross_checked"])
    assert (list(map(len, repeated)), counts) == ([2, 1, 2], [1, 1, 2])


@pytest.mark.parametrize("steps", [100, 300_000, 7_000_000])
def test_sample_has_every_kind_and_a_size_that_does_not_depend_on_the_shortcuts(steps):
    rng, faults = np.random.default_rng(0), np.zeros((5000, 1), INJECTION)
    runs = np.zeros((5000, 2), RUN)
    runs["steps"] = rng.choice([steps, 4 * steps], runs.shape, p=[0.99, 0.01])
    runs["end"] = rng.choice([End.RETURN, End.READ, End.HANG], runs.shape, p=[0.9, 0.099, 0.001])
    found = Observations(runs, np.zeros((5000, 2, 0), np.uint8), np.zeros((5000, 2, 0), LANDING))
    faults["visit"][:, 0], exploitable = np.arange(5000), rng.random(runs.shape) < 0.001
    methods, sizes = [each for each in Shortcut if each != Shortcut.FALLBACK], set()
    for count in (1, 2, len(methods)):
        runs["shortcut"] = rng.choice(methods[:count], runs.shape)
        samples = sample.draw_samples(faults, ["a", "b"], found, exploitable, steps, 0)
        drawn = np.concatenate([each.found.runs[:, 0] for each in samples])
        fields = ["end", "shortcut"]
        assert set(drawn[fields].tolist()) == set(runs[fields].ravel().tolist())
        for each, findings in zip(samples, exploitable.T, strict=True):
            assert set(np.flatnonzero(findings)) <= set(each.faults["visit"][each.required, 0])
        sizes.add(sum(int(each.required.sum()) for each in samples))
    assert len(sizes) == 1


def test_one_false_finding_is_caught_with_no_sample_at_all(monkeypatch, capsys):
    def change(runs, outputs):
        outputs[np.flatnonzero(outputs[:, 0] == 0)[20], 0] = 1

    corrupt_sweeps(monkeypatch, change)
    monkeypatch.setattr(sample, "_MOST_PER_ENDING", 0)
    assert command(capsys, "run", CASES / "pin-stm32f071.toml").status == 3
