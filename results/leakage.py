"""The parts of `summary.json` that are about leakage."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

LeakKind = Literal["branch", "operand", "address", "power"]


class _Result(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings", defer_build=True)


class Leak(_Result):
    """An instruction that leaks the secret, and the kind of leak."""

    kind: LeakKind
    function: str | None
    file: str | None
    line: int | None
    source: str | None
    address: int
    text: str
    count: int
    """How many times the instruction leaks in one run."""
    first_step: int
    seen: bool = True
    """False if the secret reaches the instruction, but no two compared runs differed there."""
    t: float | None = None
    order: int | None = None
    partner: int | None = None
    """For a second-order leak, the address of the other instruction in the strongest pair."""


class OrderResult(_Result):
    order: int
    t: float
    """The largest |t| that a sample reaches in both sets, with the same sign."""
    sample: int
    leaking: int
    """How many samples exceed the threshold."""


class TvlaResult(_Result):
    kind: Literal["timing", "power"]
    leaks: bool
    classes: tuple[str, str]
    traces: int
    samples: int
    threshold: float
    threshold_of_one_set: float
    orders: list[OrderResult]
    reach: int | None = None
    cycles: list[dict[int, int]] | None = None
    """For timing: how many runs of each class took each time."""
    instructions: list[dict[int, int]] | None = None
    """Instruction counts, which replace `cycles` on a core with no timing model."""
    pairs: int | None = None
    """For timing: how many pairs of runs were compared step by step."""
    findings: list[Leak] = []
    addresses: list[Leak] = []
    """Accesses whose address depends on the secret. They do not fail the test. On a core with a
    cache, such accesses are listed in `findings` instead."""
    notes: list[str] = []


class CpaResult(_Result):
    name: str
    traces: int
    samples: int
    ranks: dict[int, float]
    """For each number of traces, log2 of the product of the ranks of the secret's parts."""
    needed: int | None
    """The smallest number of traces in `ranks` from which every part of the secret ranks first."""
    notes: list[str] = []
