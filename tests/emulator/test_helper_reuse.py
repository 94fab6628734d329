"""A helper of the reference engine that is kept between sweeps answers as a new one does."""

import numpy as np
import pytest

from faultlab.contracts.errors import EngineError
from faultlab.emulator.reference import engine, process
from tests.support.build import image_of, job_of, stimulus_of
from tests.support.engines import emulators, skips

SOURCE = "volatile char out; void entry(void) { for (char i = 0; i < 20; i++) out += i; }"


@pytest.fixture
def started(monkeypatch):
    """The helper processes that the test has started."""
    found = []

    def start(program):
        found.append(process.HelperProcess(program))
        return found[-1]

    monkeypatch.setattr(engine, "HelperProcess", start)
    return found


def sweeper(target):
    image = image_of(target, SOURCE, ".c", ["-O1"])
    reference, stimuli = emulators(job_of(image, "entry", budget=2000))[-1], [stimulus_of(image)]
    return skips(reference.trace(stimuli[0])), lambda faults: reference.run(faults, stimuli)


@pytest.mark.parametrize("target", ["stm32f303", "atmega1284p", "neorv32"])
def test_sweeps_in_any_order_share_a_process_and_give_the_same_runs(target, started):
    faults, run = sweeper(target)
    whole = run(faults)
    started.clear()
    for part in (slice(30, 50), slice(50, 70), slice(0, 40), slice(-5, None)):
        found = run(faults[part])
        assert np.array_equal(found.runs, whole.runs[part])
        assert np.array_equal(found.outputs, whole.outputs[part])
    assert len(started) == 1


def test_idle_helper_that_has_died_is_replaced(started):
    faults, run = sweeper("stm32f303")
    expected = run(faults).runs
    run(faults)
    started[-1].close()
    assert np.array_equal(run(faults).runs, expected)


def test_helper_that_fails_names_its_fault(monkeypatch):
    faults, run = sweeper("stm32f303")
    honest = engine._HelperCall.aim

    def aim(*arguments):
        aimed = honest(*arguments)
        aimed.steps[7] += 1
        return aimed

    monkeypatch.setattr(engine._HelperCall, "aim", aim)
    with pytest.raises(EngineError, match="repeating the golden run") as error:
        run(faults)
    assert f"status 1 at the fault {faults[7].tolist()}" in str(error.value)
