"""Completes a plan with what only a run can tell."""

from dataclasses import replace

from ...contracts.errors import CleanRunError
from ...contracts.job import Device, Function, Job, Stimulus, Stop
from ...contracts.observations import End
from .clean_run import register_at
from .engines import plain_executor
from .plan.image import can_be_peripheral
from .plan.plan import Plan

_PANIC_STEPS = 100_000
_MOST_REGISTERS = 64


def settle(plan: Plan) -> Plan:
    job = _with_hardware_of_inlined_stubs(plan) if plan.stubs.inlined else plan.job
    detected = {name for name, outcome in plan.campaign.call.ends.items() if outcome == "detected"}
    ends = (end._replace(loops=end.name in detected and _loops(job, end)) for end in job.ends)
    return replace(plan, job=replace(job, ends=tuple(ends)))


def _loops(job: Job, end: Stop) -> bool:
    """Whether the code at an end never comes back, as a panic loop does."""
    alone = replace(
        job, setup=(), entry=Function(end.name, end.address), ends=(), budget=_PANIC_STEPS
    )
    try:
        return (
            plain_executor(alone).golden([Stimulus("zero", 0, ())]).runs["end"].item() == End.LOOP
        )
    except CleanRunError as error:
        return error.run["end"] == End.HANG


def _with_hardware_of_inlined_stubs(plan: Plan) -> Job:
    job, ranges = plan.job, [span for spans in plan.stubs.inlined.values() for span in spans]
    for _ in range(_MOST_REGISTERS):
        try:
            plain_executor(job).golden(plan.stimuli)
            break
        except CleanRunError as error:
            register = register_at(plan.image, int(error.run["accessed"]))
            inside = any(0 <= int(error.run["address"]) - start < size for start, size in ranges)
            unmapped = error.run["end"] in (End.READ, End.WRITE)
            if not (inside and unmapped and can_be_peripheral(plan.image, register)):
                break
            devices = (*job.chip.devices, Device(register, None))
            job = replace(job, chip=replace(job.chip, devices=devices))
    return job
