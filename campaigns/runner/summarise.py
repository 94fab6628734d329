"""Puts a finished run into a summary."""

from functools import partial

from ...contracts.faults import Effect
from ...contracts.observations import Observations
from ...emulator.image.cores import CORES
from ...emulator.image.disassembly import disassemble
from ...results.gate import acceptances, broken_by_leakage, broken_expectations, unproven
from ...results.stages import stages_of
from ...results.summary import Coverage, Golden, Recovery, Summary
from ...results.tally import Tally
from ..format.reader import CampaignFile
from .doubts import doubts
from .leakage.study import Studied
from .plan.plan import Plan
from .prepare import Prepared
from .sources import Sources

_INLINED_STUB = (
    'The stub "{}" has inlined copies, with no call to replace. They ran as they are, and the'
    " unmapped registers that they read were random."
)


def summarise(
    file: CampaignFile, ready: Prepared, tally: Tally, recovery: Recovery | None, studied: Studied
) -> Summary:
    plan, faults = ready.plan, ready.faults
    expect, recovery = file.campaign.expect, recovery or studied.recovery
    oracle, fired = file.campaign.oracle, ready.judge.broken_with_no_fault
    stages = stages_of(tally.counts, tally.oracle, oracle.budget) if oracle.name else None
    findings = tally.findings(partial(disassemble, plan.image), Sources(file.path.parent).text)
    accepted = acceptances(((a.function, a.count, a.reason) for a in expect.accepted), findings)
    excused: dict[str, int] = {tally.findings_are: sum(min(a.count, a.found) for a in accepted)}
    return Summary(
        campaign=file.name,
        description=file.campaign.description,
        target=plan.target,
        firmware=plan.image.name,
        function=plan.job.entry.name,
        seed=plan.seed,
        engine=ready.engines.name,
        golden=_golden(plan, ready.judge.golden),
        faults=tally.outcomes.total(),
        coverage=Coverage(
            possible=faults.possible,
            left_out=tally.counts["left_out"],
            stimuli=[stimulus.start for stimulus in plan.stimuli],
            random_values=any(action.effect == Effect.RANDOM for action in faults.actions),
        ),
        stages=stages,
        broken_with_no_fault=fired,
        cross_checked=tally.counts["cross_checked"] + studied.cross_checked,
        fallbacks=tally.counts["fallbacks"],
        outcomes=tally.outcomes,
        findings_are=tally.findings_are,
        findings=findings,
        accepted=accepted,
        recovery=recovery,
        tvla=studied.tvla,
        cpa=studied.cpa,
        expectations=len(expect.model_fields_set - {"accepted"}),
        broken=unproven(expect.maxima, fired, stages)
        + broken_expectations(expect.maxima, expect.recovered, tally.outcomes, recovery, excused)
        + broken_by_leakage(expect.leaks, studied.tvla),
        notes=[
            *faults.notes,
            *map(_INLINED_STUB.format, plan.stubs.inlined),
            *doubts(plan, ready.judge.golden, tally.outcomes),
        ],
    )


def _golden(plan: Plan, golden: Observations) -> Golden:
    outputs = plan.outputs.split(golden.outputs[0, 0].tobytes())
    return Golden(
        steps=int(golden.runs["steps"][0, 0]),
        cycles=int(golden.runs["cycles"][0, 0]) if CORES[plan.job.chip.core].has_cycles else None,
        cycles_are_exact=CORES[plan.job.chip.core].cycles_are_exact,
        outputs={name: value.hex() for name, value in outputs.items()},
    )
