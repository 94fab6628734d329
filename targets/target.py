"""The form of a chip file."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

_CHIPS = Path(__file__).parent / "chips"


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Memory(_Table):
    start: int
    size: int


class Flash(Memory):
    aliases: tuple[int, ...] = ()
    """Further addresses at which it appears."""


class Compiler(_Table):
    command: str
    package: str
    """The Debian packages that provide it."""
    flags: tuple[str, ...]
    linker_script: str | None = None


class Target(_Table):
    name: str
    description: str
    core: Literal["cortex-m0", "cortex-m4", "avr", "xmega"]
    flash: Flash
    ram: tuple[Memory, ...]
    io: tuple[Memory, ...] = ()
    compiler: Compiler

    @property
    def linker_script(self) -> Path | None:
        return _CHIPS / script if (script := self.compiler.linker_script) else None


def names() -> list[str]:
    return sorted(path.stem for path in _CHIPS.glob("*.toml"))


def load(name: str) -> Target:
    """Needs one of `names()`."""
    text = (_CHIPS / f"{name}.toml").read_text(encoding="utf-8")
    return Target.model_validate({"name": name, **tomllib.loads(text)})
