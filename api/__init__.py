"""All of faultlab's public Python. Every other module is private, and may change."""

from ..contracts.errors import EngineError, InputError
from ..contracts.roles import Response, Runs, View
from ._run import Results, run

__all__ = ["EngineError", "InputError", "Response", "Results", "Runs", "View", "run"]
