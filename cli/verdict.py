"""A summary in words: the verdict, the coverage, the findings, and what was recovered."""

from pathlib import Path, PurePosixPath

from ..results import wording
from ..results.summary import Acceptance, Finding, Recovery, Stages, Summary
from .bench import print_bench, print_origin
from .leakage import print_cpa, print_leaks, print_tvla
from .terminal import counted, say

_MOST_LINES, _MOST_INSTRUCTIONS, _MOST_FAULTS = 20, 8, 4


def print_summary(summary: Summary, folder: Path) -> None:
    golden = summary.golden
    subject = f"{summary.function} of {summary.firmware}, {summary.origin} on {summary.target}"
    say(f"{summary.campaign}: {subject}", "bold")
    print_origin(summary.origin)
    if summary.coverage.possible or summary.recovery:
        _print_verdict(summary)
    if summary.coverage.possible:
        _print_coverage(summary)
        outcomes = (f"{count:,} {name}" for name, count in summary.outcomes.items() if count)
        say(f"Outcomes: {', '.join(outcomes)}.")
    if summary.tvla:
        print_tvla(summary.tvla)
    if summary.cpa:
        print_cpa(summary.cpa)
    if golden.cycles is None:
        say(f"With no fault: {golden.steps:,} instructions. This core's timing is not modelled.")
    else:
        about = "" if golden.cycles_are_exact else "about "
        say(f"With no fault: {golden.steps:,} steps, {about}{golden.cycles:,} cycles.")
    checked = f", with {counted(summary.cross_checked, 'run')} repeated on the reference engine"
    if summary.bench:
        print_bench(summary.bench)
    else:
        say(f"Engine: {summary.engine}{checked if summary.cross_checked else ''}.")
    if summary.fallbacks:
        fallbacks = counted(summary.fallbacks, "fault")
        say(f"{fallbacks} ran on the reference engine, for instructions that the fast one lacks.")
    for note in summary.notes:
        say(note, "yellow")
    _print_findings(summary)
    if summary.tvla:
        print_leaks(summary.tvla)
    say()
    say(f"Results: {folder}")
    for accepted in summary.accepted:
        _print_acceptance(accepted)
    for expectation in summary.broken:
        say(f"Expectation broken: {expectation}.", "bold red")
    if summary.expectations and not summary.broken:
        say("Every expectation is met.", "green")
    if summary.recovery:
        print_recovery(summary.recovery)


def _print_verdict(summary: Summary) -> None:
    found, stages = summary.outcomes[summary.findings_are], summary.stages
    share = f"{found:,} of {counted(summary.faults, 'fault')}"
    basis = f", judged on {counted(stages.stimuli, 'stimulus', 'stimuli')}" if stages else ""
    if fired := "; ".join(summary.broken_with_no_fault):
        say(f"Verdict: BROKEN WITH NO FAULT, by {fired}.", "bold red")
        if stages:
            say(f"Exploitable by the probes that stay quiet: {share}{basis}.", "bold")
    elif summary.recovery and summary.recovery.value:
        what = "recovered the secret" if summary.recovery.secret else "gave an unchecked result"
        say(f"Verdict: BROKEN. The attack {what}.", "bold red")
    elif not summary.coverage.possible:
        say("Verdict: none. The attack failed, and the campaign has no faults.", "bold yellow")
    elif summary.findings_are == "corrupted":
        say(
            f"Verdict: none, as the campaign has no oracle. Outputs corrupted by {share}.",
            "bold yellow",
        )
    elif found:
        say(f"Verdict: EXPLOITABLE, by {share}{basis}.", "bold red")
    elif stages and stages.undecided:
        undecided = counted(stages.undecided, "suspect")
        say(f"Verdict: UNDECIDED. The budget ran out with {undecided} left{basis}.", "bold yellow")
    else:
        tried = f"{summary.faults:,} tried{basis}"
        say(f"Verdict: no exploitable fault among the {tried}.", "bold green")


def _print_coverage(summary: Summary) -> None:
    coverage = summary.coverage
    starts = ", ".join(coverage.stimuli)
    stimuli = f"{counted(len(coverage.stimuli), 'stimulus', 'stimuli')} (start: {starts})"
    say(f"Coverage: {summary.faults:,} of {coverage.possible:,} possible faults, on {stimuli}.")
    if summary.stages:
        _print_stages(summary.stages)
    if coverage.left_out:
        left_out = counted(coverage.left_out, "combination")
        say(f"Left out: {left_out} in which one fault is enough alone, or never strikes.")
    if summary.faults + coverage.left_out < coverage.possible:
        say("These faults are a sample, not a proof.", "yellow")
    if coverage.random_values:
        values = "one value on each tape" if summary.stages else "one value"
        say(f"Each random fault tried {values}: a sample, not a proof.", "yellow")


def _print_stages(stages: Stages) -> None:
    say(wording.stages(stages), "yellow" if stages.undecided else "")
    if stages.exploitable:
        probes = "; ".join(f"{count:,} by {name}" for name, count in stages.exploitable.items())
        say(f"Exploitable, which is not the same as recovered: {probes}.")


def _print_findings(summary: Summary) -> None:
    if summary.findings:
        say()
        say(f"Findings ({summary.findings_are}), by source line", "bold")
    for finding in summary.findings[:_MOST_LINES]:
        _print_finding(finding)
    if more := summary.findings[_MOST_LINES:]:
        say(f"and {counted(len(more), 'more line')}, which summary.json lists")


def _print_finding(finding: Finding) -> None:
    place = (
        f"{PurePosixPath(finding.file).name}:{finding.line}" if finding.file else "no source line"
    )
    say(
        f"{place} in {finding.function or 'no function'}: {counted(finding.count, 'fault')}", "cyan"
    )
    if finding.source:
        say(f"  | {finding.source.expandtabs(4)}")
    for instruction in finding.instructions[:_MOST_INSTRUCTIONS]:
        faults = instruction.faults[:_MOST_FAULTS] + ["..."] * (
            len(instruction.faults) > _MOST_FAULTS
        )
        say(
            f"  {instruction.address:#010x}  {instruction.text:26} {instruction.count:>7,}"
            f"  {' | '.join(faults)}; first at step {instruction.first_step}"
        )
    if more := finding.instructions[_MOST_INSTRUCTIONS:]:
        say(f"  and {counted(len(more), 'more instruction')}")


def _print_acceptance(accepted: Acceptance) -> None:
    name, found = accepted.function, accepted.found
    if found:
        say(f"Accepted in {name}: {min(found, accepted.count):,} of {found:,}. {accepted.reason}")
    if stale := wording.stale(accepted):
        say(stale, "yellow")


def print_recovery(recovery: Recovery) -> None:
    runs = counted(recovery.runs, "run")
    if recovery.value is None:
        say(f"The attack recovered nothing in {runs}.", "bold")
    else:
        checked = (
            f'"{recovery.secret}"' if recovery.secret else "this value, which nothing has checked,"
        )
        say(f"The attack recovered {checked} in {runs}:", "bold")
        say(recovery.value)
