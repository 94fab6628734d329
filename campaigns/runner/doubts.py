"""What may make a clean verdict worth less than it seems, as notes for the summary."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ...contracts.errors import CleanRunError
from ...contracts.job import Span, Variable
from ...contracts.observations import End, Observations
from ...contracts.roles import RETURN
from ...emulator.image.start import initial_ram
from .engines import plain_executor
from .plan import names
from .plan.plan import Plan

_GUARD = 32


def doubts(plan: Plan, golden: Observations, outcomes: Mapping[str, int]) -> Iterator[str]:
    yield from _about_the_clean_run(plan, golden)
    yield from _about_the_stack(plan)
    yield from _about_stubs(plan)
    yield from _about_inlining(plan)
    oracle = plan.campaign.oracle
    is_simple = oracle.exploitable or "exploitable" in plan.campaign.call.ends.values()
    if is_simple and not oracle.has_control and not outcomes["exploitable"]:
        yield (
            "Nothing has shown that this campaign can find anything: a run that succeeds may need"
            " more steps than the budget, or a peripheral that is not mapped. Add [oracle] control."
        )
        yield from _about_end_addresses(plan)
        yield from _about_byte_order(plan)


def _about_the_clean_run(plan: Plan, golden: Observations) -> Iterator[str]:
    run = golden.runs[0, 0]
    if run["end"] != End.RETURN:
        how = "in a loop" if run["end"] == End.LOOP else "at one of the ends"
        place = names.describe(plan.image, int(run["address"]))
        yield f"The fault-free run stops {how}, at {place}."


def _about_the_stack(plan: Plan) -> Iterator[str]:
    """Buffers take RAM from the stack that the real firmware has."""
    job, (start, size) = plan.job, plan.job.chip.ram[0]
    ends = [sum(span) for span in job.variables if 0 <= span.address - start < size - job.headroom]
    if not (plan.campaign.buffers and ends):
        return
    guard = Span(min(max(ends), start + size - _GUARD), _GUARD)
    stimulus = replace(plan.stimuli[0], start="random")
    with suppress(CleanRunError):
        executor = plain_executor(replace(job, outputs=(Variable("guard", guard),)))
        after = executor.golden([stimulus]).outputs.tobytes()
        if not after.startswith(initial_ram(job, stimulus).read(guard)):
            yield (
                "With no fault, the RAM just above the variables is written. Unless that is a heap,"
                " the stack may have run into them: use smaller [buffers], or a larger chip."
            )


def _about_stubs(plan: Plan) -> Iterator[str]:
    for stub in plan.job.stubs:
        signature = plan.image.debug.signature(stub.address)
        if signature and signature.result_size and not stub.result.size:
            yield (
                f'The stub "{names.function_at(plan.image, stub.address)}" has no "returns", so'
                " its result is whatever the register held."
            )


def _about_inlining(plan: Plan) -> Iterator[str]:
    campaign, image = plan.campaign, plan.image
    points = (
        name
        for form in campaign.faults
        for name in (*(form.at or ()), form.call_of, form.return_of, form.within)
    )
    for name in dict.fromkeys([*campaign.call.ends, *campaign.stubs, *points]):
        if name and name not in campaign.symbols and names.may_hide_copies(image, name):
            yield (
                f'There is no DWARF for "{name}", so any inlined copies of it were not found.'
                " Build with -gdwarf-4."
            )


def _about_end_addresses(plan: Plan) -> Iterator[str]:
    for end in plan.job.ends:
        if not plan.image.is_code(end.address):
            yield f'The end "{end.name}" is not in the code of {plan.image.name}. Is it right?'


def _about_byte_order(plan: Plan) -> Iterator[str]:
    for table in plan.campaign.oracle.exploitable or ():
        for name, condition in table.items():
            text = condition.equals.hex if condition.equals else None
            value, declared = bytes.fromhex(text or ""), plan.image.debug.type_of(name)
            is_number = name == RETURN or (declared and declared.kind == "integer")
            if is_number and value != value[::-1]:
                yield (
                    f'Bytes go in the order of their addresses, so the oracle\'s {name} = "{text}"'
                    f" is the number {int.from_bytes(value, 'little'):#x}."
                )
