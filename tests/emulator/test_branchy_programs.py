"""The engines must agree on programs with data-dependent branches, loops and table look-ups."""

import numpy as np
import pytest

from faultlab.contracts.observations import End, Observations
from faultlab.targets.profile import core_names, load_profile
from tests.support.branchy_programs import CORES, branchy_program
from tests.support.dense_faults import MODELS, dense_faults
from tests.support.engines import assert_same, differing, emulators, fell_back

FURTHER_PROGRAMS = [
    ("cortex-m4", 2, "interpreted"),
    ("cortex-m4", 3, "compiled"),
    ("cortex-m0", 2, "compiled"),
    ("rv32imc", 3, "compiled"),
    ("avr", 3, "compiled"),
]


def compare(core, seed, count, steps=None, modes=("compiled", "interpreted", "automatic")):
    """Compare the engines on about `count` faults of each model, from one of the two starts."""
    image, job, stimuli = branchy_program(core, seed, steps)
    stimuli = [stimuli[(seed // 4 + seed + CORES.index(core)) % 2]]
    (fast, reference), rng = emulators(job), np.random.default_rng(seed)
    in_modes = {lanes: emulators(job, lanes)[0] for lanes in modes}
    golden, trace = reference.golden(stimuli), reference.trace(stimuli[0])
    assert golden.runs["end"][0, 0] == End.RETURN
    assert not differing(fast.golden(stimuli), golden).any()
    lists = {model: dense_faults(image, job, trace, model, count, rng) for model in MODELS}
    diverged, fallbacks = [], []
    # The reference engine is slow to start, so it runs all faults of one order together.
    for order in (1, 2):
        models = [model for model in MODELS if lists[model].shape[1] == order]
        every, first = reference.run(np.concatenate([lists[m] for m in models]), stimuli), 0
        for model in models:
            faults = lists[model]
            rows, first = slice(first, first + len(faults)), first + len(faults)
            expected = Observations(every.runs[rows], every.outputs[rows], every.landings[rows])
            for lanes, emulator in in_modes.items():
                found = emulator.run(faults, stimuli)
                assert_same(faults, found, expected, f"{model} faults and {lanes} lanes")
            runs = expected.runs
            diverged.append(np.mean((runs["end"] == End.RETURN) & (runs["steps"] != len(trace))))
            fallbacks.append(fell_back(found).mean())
    # The comparison shows little unless the fast engine itself follows many runs on other paths.
    assert np.mean(diverged) > 0.1
    assert np.mean(fallbacks) < 0.1


def test_programs_cover_every_core_of_the_fast_engine():
    assert set(CORES) == {core for core in core_names() if load_profile(core).has_fast_engine}


@pytest.mark.parametrize("core", CORES)
def test_engines_agree_on_dense_faults_of_every_model(core):
    compare(core, 0, 160, modes=("compiled", "automatic"))


@pytest.mark.parametrize(("core", "seed", "lanes"), FURTHER_PROGRAMS)
def test_engines_agree_on_programs_with_peripherals_or_interrupts(core, seed, lanes):
    compare(core, seed, 160, modes=(lanes,))


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(1, 29))
@pytest.mark.parametrize("core", CORES)
def test_engines_agree_on_many_programs(core, seed):
    compare(core, seed, 2048)


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(100, 104))
@pytest.mark.parametrize("core", CORES)
def test_engines_agree_on_long_programs(core, seed):
    compare(core, seed, 512, steps=200_000)
