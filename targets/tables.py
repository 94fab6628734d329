"""Building blocks that chip files, core profiles and board files share."""

import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticKnownError

Address = Annotated[int, Field(ge=0, lt=2**32)]


class DataTable(BaseModel):
    """A TOML table that is immutable and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Region(DataTable):
    start: Address
    size: Annotated[int, Field(gt=0, lt=2**32)]

    @property
    def end(self) -> int:
        return self.start + self.size


def file_names(folder: Path) -> list[str]:
    """Return the names of a folder's TOML files, sorted and without the suffix."""
    return sorted(path.stem for path in folder.glob("*.toml"))


def read_file(folder: Path, name: str) -> dict[str, Any]:
    """Return the keys of `name`.toml, with the name added under "name"."""
    return {"name": name, **tomllib.loads((folder / f"{name}.toml").read_text(encoding="utf-8"))}


def one_of(choices: Callable[[], Sequence[str]]) -> BeforeValidator:
    """Return a validator that acts like a `Literal` whose values are only known at run time."""

    def check(value: object) -> object:
        if value not in choices():
            raise PydanticKnownError("literal_error", {"expected": ", ".join(map(repr, choices()))})
        return value

    return BeforeValidator(check)
