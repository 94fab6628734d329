"""The `[oracle]` table."""

from typing import Annotated, Self, TypeAlias, cast

from pydantic import BeforeValidator, Field, model_validator

from .values import QUOTE_MEMBERS, Argument, Hex, Input, Positive, Table, one_or_more


class ValueTable(Table):
    hex: Hex | None = None
    number: int | None = None
    """For the return value."""
    clean: bool = False
    """The output with no fault."""
    source: str | None = Field(default=None, alias="from")
    """A variable, as the call finds it."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("hex", "number", "clean", "from")
        return self


def _value(value: object) -> object:
    if isinstance(value, dict):
        return cast(object, value)
    if isinstance(value, int):
        return {"number": int(value)}
    return {"clean": True} if value == "clean" else {"hex": value}


Value: TypeAlias = Annotated[ValueTable, BeforeValidator(_value, int | str | ValueTable)]


class ConditionTable(Table):
    _on_unknown_key = QUOTE_MEMBERS

    equals: Value | None = None
    differs: Value | None = None
    contains: Value | None = None
    length: Positive | None = None
    """So many consecutive bytes of what it contains are enough. The default is all."""
    ignores: str | None = None
    """A secret variable on which the output no longer depends."""

    @model_validator(mode="after")
    def _is_one_test(self) -> Self:
        self.require_one_of("equals", "differs", "contains", "ignores")
        if self.length and self.contains is None:
            raise ValueError('has "length", which needs "contains"')
        return self


def _condition(value: object) -> object:
    is_test = isinstance(value, dict) and "from" not in value
    return cast(object, value) if is_test else {"equals": cast(object, value)}


Condition: TypeAlias = Annotated[
    ConditionTable, BeforeValidator(_condition, Value | ConditionTable)
]
AllOf: TypeAlias = Annotated[dict[str, Condition], Field(min_length=1)]
AnyOf: TypeAlias = Annotated[list[AllOf], Field(min_length=1), one_or_more(AllOf)]


class Oracle(Table):
    exploitable: AnyOf | None = None
    """Conditions on outputs, all of which must hold. Of a list of such tables, one must."""
    detected: AnyOf | None = None
    """The same, for the firmware's own alarm."""
    finished: bool = False
    """Whether only runs that finish can be exploitable."""
    name: str | None = None
    """A built-in oracle."""
    budget: Positive | None = None
    """The most runs for its full tests. The default is no limit."""
    python: str | None = None
    """An oracle: FILE.py:FUNCTION."""
    control: dict[str, Input] | None = None
    """Inputs with which the run must be exploitable with no fault."""
    control_arguments: list[Argument] | None = None
    """The call's arguments for that run."""

    @model_validator(mode="after")
    def _can_spend_its_budget(self) -> Self:
        if self.budget and self.name is None:
            raise ValueError('has a "budget", which is for a built-in oracle: it needs "name"')
        return self

    @property
    def has_control(self) -> bool:
        return self.control is not None or self.control_arguments is not None
