"""What a campaign file may say. `docs/campaigns.md` describes each key."""

from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...contracts.job import StartState
from .spelling import suggestion
from .values import MOST_SEED, Address, Count, Hex, Input, OneOrMore

Names = Annotated[list[str], OneOrMore]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:  # noqa: ANN401
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in cast(dict[str, object], table) if isinstance(table, dict) else ():
            if key not in known:
                raise ValueError(f'has the unknown key "{key}".{suggestion(key, known)}')
        return cast(Any, table)


class Firmware(_Table):
    elf: str | None = None
    builtin: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.elf is None) == (self.builtin is None):
            raise ValueError('needs either "elf" or "builtin"')
        return self


class Setup(_Table):
    function: str
    inputs: dict[str, Input] = {}


class Call(_Table):
    function: str
    outputs: Names = []
    starts: Annotated[list[StartState], Field(min_length=1), OneOrMore] = list(get_args(StartState))
    ends: dict[str, Literal["detected", "exploitable"]] = {}
    headroom: Count = 0
    budget: Annotated[int, Field(ge=1, le=2**31)] | None = None

    @model_validator(mode="after")
    def _observes_something(self) -> Self:
        if not self.outputs and not self.ends:
            raise ValueError('needs "outputs" or "ends", or no fault could show')
        for key, names in (("outputs", self.outputs), ("starts", list[str](self.starts))):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f'{key} lists "{repeated[0]}" twice')
        return self


class FaultSet(_Table):
    model: Literal["skip", "zero", "random"]
    registers: Names = Field(default=[], alias="register")
    variables: Names = Field(default=[], alias="variable")
    each: Literal["byte", "bit"] | None = None

    at: str | None = None
    within: str | None = None
    address: Annotated[list[Address], Field(min_length=1), OneOrMore] | None = None
    line: str | None = None
    steps: Annotated[list[Count], Field(min_length=2, max_length=2)] | None = None
    visit: int | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.model == "skip" and (self.registers or self.variables or self.each):
            raise ValueError('is a skip, which takes no "register", "variable" or "each"')
        if self.model != "skip" and not (self.registers or self.variables):
            raise ValueError(f'needs a "register" or a "variable" for the model "{self.model}"')
        if self.steps and self.steps[0] > self.steps[1]:
            raise ValueError("steps must be [first, last], and the first is after the last")
        if self.visit == 0:
            raise ValueError("visit counts from 1 for the first, or from -1 for the last")
        return self


class Oracle(_Table):
    exploitable: Annotated[dict[str, Hex], Field(min_length=1)]


class Attack(_Table):
    name: str


class Expect(_Table):
    exploitable: Count | None = None
    detected: Count | None = None
    crash: Count | None = None
    hang: Count | None = None
    corrupted: Count | None = None
    no_effect: Count | None = None
    recovered: bool | None = None

    @property
    def maxima(self) -> dict[str, int]:
        return self.model_dump(exclude={"recovered"}, exclude_none=True)


class Campaign(_Table):
    description: str = ""
    target: str
    seed: Annotated[int, Field(ge=0, le=MOST_SEED)] = 0
    firmware: Firmware
    setup: list[Setup] = []
    call: Call
    inputs: dict[str, Input] = {}
    faults: Annotated[list[FaultSet], Field(min_length=1)]
    oracle: Oracle | None = None
    attack: Attack | None = None
    expect: Expect = Expect()

    @property
    def decides_exploitable(self) -> bool:
        return self.oracle is not None or "exploitable" in self.call.ends.values()

    @model_validator(mode="after")
    def _can_break_its_expectations(self) -> Self:
        if self.expect.exploitable is not None and not self.decides_exploitable:
            raise ValueError(
                "[expect] exploitable could never fail, as nothing decides what is exploitable."
                " Add an [oracle], or an exploitable end to [call] ends"
            )
        if self.expect.detected is not None and "detected" not in self.call.ends.values():
            raise ValueError(
                "[expect] detected could never fail. Add a detected end to [call] ends"
            )
        if self.expect.recovered is not None and self.attack is None:
            raise ValueError("[expect] recovered needs an [attack]")
        return self
