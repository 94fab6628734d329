"""The chips, as data: one TOML file each."""

from .target import Memory, Target, load, names

__all__ = ["Memory", "Target", "load", "names"]
