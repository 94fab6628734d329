"""All of faultlab's public Python. Every other module is private, and may change."""

from ..contracts.errors import EngineError, InputError
from ._run import Results, run

__all__ = ["EngineError", "InputError", "Results", "run"]
