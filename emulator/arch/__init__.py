"""Everything that differs between instruction set families, behind one `Architecture` interface.

No code outside this package may compare a family or a core by name.
"""

from functools import cache
from importlib import import_module

from ...targets import load_profile
from .base import Architecture

__all__ = ["Architecture", "architecture_of"]

_FAMILIES = {"arm": "arm_architecture", "avr": "Avr", "riscv": "RiscV"}
"""For the package of each family, the name of its constructor. It is imported on first use."""


@cache
def architecture_of(core: str) -> Architecture:
    """Return the architecture of the core with that name in `targets/cores/`."""
    profile = load_profile(core)
    if profile.family not in _FAMILIES:
        raise NotImplementedError(
            f'{core}.toml has the family "{profile.family}", which emulator/arch/ does not have.'
        )
    package = import_module(f".{profile.family}", __package__)
    return getattr(package, _FAMILIES[profile.family])(profile)
