"""Holds results against a campaign's expectations."""

from collections.abc import Mapping

from .summary import Recovery


def broken_expectations(
    maxima: Mapping[str, int],
    recovered: bool | None,
    outcomes: Mapping[str, int],
    recovery: Recovery | None,
) -> list[str]:
    broken = [
        f"{outcome}: {outcomes[outcome]:,} found, at most {most:,} expected"
        for outcome, most in maxima.items()
        if outcomes[outcome] > most
    ]
    succeeded = recovery is not None and recovery.value is not None
    if recovered is not None and succeeded != recovered:
        broken.append(
            "the attack was expected to succeed" if recovered else "the attack was expected to fail"
        )
    return broken
