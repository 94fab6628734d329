"""Leakage results in words."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from ..results.leakage import Cpa, Leak, Tvla
from ..results.wording import leak_detail, leaks_by_line
from .terminal import counted, say

_MOST_LINES, _MOST_INSTRUCTIONS, _MOST_ADDRESS_LINES = 12, 4, 4


def _place(leak: Leak) -> str:
    line = f"{PurePosixPath(leak.file).name}:{leak.line}" if leak.file else f"{leak.address:#x}"
    return f"{line} in {leak.function or 'no function'}"


def print_tvla(tvla: Tvla) -> None:
    traces = counted(tvla.traces, "run" if tvla.kind == "timing" else "trace")
    if tvla.leaks:
        say(f"Verdict: LEAKS, by its {'time' if tvla.kind == 'timing' else 'power'}.", "bold red")
    else:
        say(f"Verdict: no {tvla.kind} leak in these {traces}.", "bold green")
    length = f" of {counted(tvla.samples, 'sample')}" if tvla.kind == "power" else ""
    say(f"Coverage: {traces}{length}, {' against '.join(tvla.classes)}, in two sets.")
    if tvla.pairs:
        say(f"Compared step by step: {counted(tvla.pairs, 'pair')} of runs.")
    unit = "Cycles" if tvla.cycles else "Instructions"
    for name, counts in zip(tvla.classes, tvla.cycles or tvla.instructions or (), strict=False):
        say(f"{unit}, {name}: {' to '.join(f'{n:,}' for n in sorted({min(counts), max(counts)}))}.")
    for each in tvla.orders:
        found = f"|t| reaches {each.t:.1f} in both sets"
        if tvla.kind == "power":
            pairs = f", on pairs up to {tvla.reach:,} apart" if each.order == 2 else ""
            found += f" at sample {each.sample:,}; {each.leaking:,} of the samples leak"
            found = f"Order {each.order}{pairs}: {found}"
        say(f"{found}.")
    say(f"Threshold: {tvla.threshold:.2f} in both sets ({tvla.threshold_of_one_set:.2f} for one).")
    for leak in tvla.findings[:1]:
        if leak.kind == "branch" and leak.seen:
            say(f"Two runs first part at step {leak.first_step:,}: {leak.text}, {_place(leak)}.")
    for note in tvla.notes:
        say(note, "yellow")


def print_leaks(tvla: Tvla) -> None:
    _print_lines("Leaks, by source line", tvla.findings, _MOST_LINES)
    title = "Secret-dependent addresses, which matter only with a cache"
    _print_lines(title, tvla.addresses, _MOST_ADDRESS_LINES)


def _print_lines(title: str, leaks: Sequence[Leak], most: int) -> None:
    if lines := leaks_by_line(leaks):
        say()
        say(title, "bold")
    for line in lines[:most]:
        say(_place(line[0]), "cyan")
        if line[0].source:
            say(f"  | {line[0].source.expandtabs(4)}")
        for leak in line[:_MOST_INSTRUCTIONS]:
            say(f"  {leak.address:#010x}  {leak.text:26} {leak_detail(leak)}")
        if more := line[_MOST_INSTRUCTIONS:]:
            say(f"  and {counted(len(more), 'more instruction')}")
    if rest := lines[most:]:
        say(f"and {counted(len(rest), 'more line')}, which summary.json lists")


def print_cpa(cpa: Cpa) -> None:
    say(f"CPA ({cpa.name}): {counted(cpa.traces, 'trace')} of {counted(cpa.samples, 'sample')}.")
    if cpa.needed:
        say(f"Every part of the key ranks first from {cpa.needed:,} traces on.")
    elif cpa.ranks:
        say(f"The key's rank is still about 2^{cpa.ranks[cpa.traces]:.0f}.")
    for note in cpa.notes:
        say(note, "yellow")
