"""The parts that plug into one another: executors, oracles and attacks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .faults import Faults
from .job import Span, Stimulus
from .observations import Observations


class Executor(Protocol):
    """Runs one job."""

    def golden(self, stimuli: Sequence[Stimulus]) -> Observations:
        """The fault-free runs, in the shape of one fault."""
        ...

    def trace(self, stimulus: Stimulus) -> NDArray[np.uint32]:
        """The address of each step of the fault-free run."""
        ...

    def read(self, stimulus: Stimulus, span: Span) -> bytes:
        """RAM as the call finds it, after the set-up calls."""
        ...

    def run(self, faults: Faults, stimuli: Sequence[Stimulus]) -> Observations: ...


class Oracle(Protocol):
    def judge(self, observations: Observations) -> NDArray[np.bool_]:
        """Which runs are exploitable: fault by stimulus."""
        ...


@dataclass(frozen=True)
class Response:
    """What the device gave for one fault, and what the attacker aimed at."""

    model: str
    target: str | None
    bit: int | None
    outputs: bytes | None
    """None if the device stayed mute."""


class View(Protocol):
    """The device as an attacker has it. Every run is counted."""

    def clean(self) -> bytes | None:
        """The outputs with no fault."""
        ...

    def faulted(self) -> Iterator[Response]:
        """A run for each of the campaign's faults."""
        ...


class Attack(Protocol):
    @property
    def public(self) -> Mapping[str, int]:
        """The variables that are public, with their sizes."""
        ...

    def recover(self, public: Mapping[str, bytes], view: View) -> bytes | None:
        """The secret, if it was found and public data confirms it."""
        ...
