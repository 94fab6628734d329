"""The chips, as data: one TOML file each."""

from .target import Compiler, Memory, Target, load, names

__all__ = ["Compiler", "Memory", "Target", "load", "names"]
