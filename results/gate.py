"""Holds results against a campaign's expectations."""

from collections.abc import Iterable, Mapping, Sequence

from .leakage import Tvla
from .summary import Acceptance, Finding, Recovery, Stages


def plain_name(function: str | None) -> str | None:
    """Without the suffix of a clone, so that it is the same in the next build."""
    return function and function.partition(".")[0]


def acceptances(
    wanted: Iterable[tuple[str, int, str]], findings: Sequence[Finding]
) -> list[Acceptance]:
    """Each of `wanted` is a function, a count and a reason."""
    return [
        Acceptance(
            function=function,
            count=count,
            reason=reason,
            found=sum(
                finding.count for finding in findings if plain_name(finding.function) == function
            ),
        )
        for function, count, reason in wanted
    ]


def acceptance_of(finding: Finding, accepted: Iterable[Acceptance]) -> Acceptance | None:
    """None if its function has more findings than are accepted: any of them may be the new one."""
    fitting = (
        each
        for each in accepted
        if each.function == plain_name(finding.function) and each.found <= each.count
    )
    return next(fitting, None)


def broken_expectations(
    maxima: Mapping[str, int],
    recovered: bool | None,
    outcomes: Mapping[str, int],
    recovery: Recovery | None,
    accepted: Mapping[str, int],
) -> list[str]:
    """`accepted` has how many of each outcome do not count."""
    broken = [
        f"{outcome}: {outcomes[outcome]:,} found"
        + (f", {accepted[outcome]:,} accepted" if accepted.get(outcome) else "")
        + f", at most {most:,} {'more ' if accepted.get(outcome) else ''}expected"
        for outcome, most in maxima.items()
        if outcomes[outcome] - accepted.get(outcome, 0) > most
    ]
    succeeded = recovery is not None and recovery.value is not None
    if recovered is not None and succeeded != recovered:
        broken.append(
            "the attack was expected to succeed" if recovered else "the attack was expected to fail"
        )
    return broken


def broken_by_leakage(leaks: bool | None, tvla: Tvla | None) -> list[str]:
    if tvla is None or leaks in (None, tvla.leaks):
        return []
    return [f"the {tvla.kind} test was expected to find {'a' if leaks else 'no'} leak"]


def unproven(maxima: Mapping[str, int], fired: Sequence[str], stages: Stages | None) -> list[str]:
    """Why no limit on exploitable faults can be met, whatever their count."""
    broken: list[str] = []
    if "exploitable" in maxima and fired:
        broken.append(f"exploitable: broken with no fault, by {'; '.join(fired)}")
    if "exploitable" in maxima and stages and stages.undecided:
        broken.append(f"exploitable: {stages.undecided:,} undecided, and not known to be safe")
    return broken
