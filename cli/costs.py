"""Prints what `faultlab cycles` has measured."""

import json
from collections.abc import Mapping

from ..campaigns.runner.costs import Cost
from .terminal import say

_SIZES = ("stack", "ram", "flash")


def print_json(costs: Mapping[str, Cost]) -> None:
    cycles = {name: cost.cycles for name, cost in costs.items()}
    sizes = {size: {name: getattr(cost, size) for name, cost in costs.items()} for size in _SIZES}
    exact = all(cost.cycles_are_exact for cost in costs.values())
    print(json.dumps({**cycles, **sizes, "cycles_are_exact": exact}, indent=2))


def print_table(costs: Mapping[str, Cost]) -> None:
    say(f"{'':10}{'cycles':>12}{'stack':>8}{'RAM':>8}{'flash':>8}", "bold")
    for name, cost in costs.items():
        say(f"{name:10}{cost.cycles:12,}{cost.stack:8,}{cost.ram:8,}{cost.flash:8,}")
    exact = all(cost.cycles_are_exact for cost in costs.values())
    say("Emulated; sizes are in bytes." + ("" if exact else " This core's cycles are an estimate."))
