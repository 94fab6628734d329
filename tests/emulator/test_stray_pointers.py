"""The fast engine follows stray accesses itself, unless the run uses code that it has changed."""

import numpy as np
import pytest

from faultlab.contracts.observations import End
from tests.support.build import address_of, assemble, job_of, stimulus_of
from tests.support.engines import agreed, emulators, faults_of, fell_back, setting, skips
from tests.support.riscv_programs import NEORV32
from tests.support.stray_pointers import overwrite_code, walk_over_a_register


def all_skips(job, stimuli):
    return agreed(job, skips(emulators(job)[0].trace(stimuli[0])), stimuli, masked=True)


def test_hot_loop_tells_undescribed_registers_from_a_described_one():
    found = all_skips(*walk_over_a_register())
    listed = found.runs["undescribed"][..., :4] == [0x4000_0000, 0x4000_0004, 0x4000_000C, 0]
    assert np.all(listed.all(axis=2).sum(axis=0) >= 40)


@pytest.mark.parametrize(("label", "uses"), [("target", 100), ("unused", 0), ("same", 0)])
def test_run_falls_back_only_if_it_uses_changed_code(label, uses):
    found = all_skips(*overwrite_code(label))
    assert np.sum(fell_back(found) & (found.outputs[..., 0] == 8)) >= uses
    assert fell_back(found).any() == bool(uses)


def test_store_into_the_running_block_takes_effect_after_an_earlier_change():
    body = """la t0, work; li t1, 0x4521; store: sh t1, 300(t0); j 1f
        1: sh t1, 0(t0); target: c.li a0, 1; c.j 2f; .space 400; 2: sw a0, out, t0; ret"""
    image = assemble(NEORV32, body)  # 0x4521 is "c.li a0, 8".
    job = job_of(image)
    fault = setting(job, "t0", address_of(image, "target"), address_of(image, "store"))
    assert agreed(job, faults_of(fault), [stimulus_of(image)]).outputs[0, 0, 0] == 8


@pytest.mark.parametrize(
    ("rest", "end", "output"),
    [
        ("lh a0, 0(t0); sw a0, out, t0; ret", End.RETURN, 7),
        ("1: sh t1, 0(t0); j 1b", End.HANG, 0),
    ],
)
def test_changed_code_is_read_back_and_prevents_a_loop_proof(rest, end, output):
    body = f"""la t0, work; li t1, 7; store: sh t1, 0(t0); bgez t0, 2f; ret
        2: {rest}; nop; nop; data: .half 1"""
    image = assemble(NEORV32, body)
    job = job_of(image, budget=3000)
    fault = setting(job, "t0", address_of(image, "data"), address_of(image, "store"))
    found = agreed(job, faults_of(fault), [stimulus_of(image)])
    assert (found.runs[0, 0]["end"], found.outputs[0, 0, 0]) == (end, output)
    assert not found.runs[0, 0]["endless"]
