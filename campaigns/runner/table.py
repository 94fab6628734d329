"""Builds a shard's rows: for each fault, the run of the stimulus with the gravest outcome."""

# pyarrow's stubs leave some parameters untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...contracts.faults import Effect, Space
from ...contracts.observations import End, Observations, Outcome
from ...results import rows
from .effects import Action
from .fault_list import Batch
from .plan import Plan

_Indices = NDArray[np.integer[Any]]


def _words(words: Sequence[str | None], indices: _Indices) -> "pa.Array[Any]":
    return cast("pa.Array[Any]", pa.array(words, pa.string()).dictionary_encode()).take(indices)


def _numbers(numbers: Sequence[int | None], indices: _Indices) -> "pa.Array[Any]":
    return pa.array(numbers, pa.int32()).take(indices)


def make_table(
    plan: Plan,
    actions: Sequence[Action],
    batch: Batch,
    observations: Observations,
    outcomes: NDArray[np.uint8],
) -> pa.Table:
    gravest = np.arange(len(outcomes)), np.argmin(outcomes, axis=1)
    runs, outputs, strikes = (
        observations.runs[gravest],
        observations.outputs[gravest],
        batch.faults[:, 0],
    )
    columns: dict[str, Any] = {
        "fault": np.arange(batch.numbers.start, batch.numbers.stop),
        "step": batch.steps,
        "address": strikes["address"],
        "visit": strikes["visit"],
        "model": _words([action.effect.name.lower() for action in actions], batch.actions),
        "target": _words([action.target for action in actions], batch.actions),
        "bit": _numbers([action.bit for action in actions], batch.actions),
        "width": _numbers([action.width for action in actions], batch.actions),
        "value": _values(strikes),
        "outcome": _words([outcome.name.lower() for outcome in Outcome], outcomes[gravest]),
        **_endings(plan, runs),
        "stimulus": _words([stimulus.start for stimulus in plan.stimuli], gravest[1]),
        "steps": runs["steps"],
        "cycles": runs["cycles"],
        **_places(plan, strikes["address"]),
    }
    for name, (_, size) in plan.job.outputs:
        data, outputs = pa.py_buffer(outputs[:, :size].tobytes()), outputs[:, size:]
        columns[rows.OUTPUT_PREFIX + name] = pa.Array.from_buffers(
            pa.binary(size), len(runs), [None, data]
        )
    return pa.table(columns, rows.schema(plan.job.outputs))


def _values(strikes: NDArray[np.void]) -> "pa.Array[Any]":
    """The random bits, in their places in the register or in the first eight struck bytes."""
    ones_in_bytes = np.array([int("01" * length or "0", 16) for length in range(9)], np.uint64)
    spread = np.where(strikes["space"] == Space.MEMORY, np.minimum(strikes["length"], 8), 1)
    values = strikes["noise"] & strikes["mask"] * ones_in_bytes[spread]
    return pa.array(values, mask=strikes["effect"] != Effect.RANDOM)


def _endings(plan: Plan, runs: NDArray[np.void]) -> dict[str, Any]:
    ends = [end.name.lower() if end <= End.HANG else "crash" for end in End]
    causes = [end.name.lower() if end > End.HANG else None for end in End]
    cause = runs["end"].astype(np.intp)
    for name, address in plan.job.ends:
        cause[(runs["end"] == End.REACHED) & (runs["address"] == address)] = len(causes)
        causes.append(name)
    return {"end": _words(ends, runs["end"]), "cause": _words(causes, cause)}


def _places(plan: Plan, addresses: NDArray[np.uint32]) -> dict[str, Any]:
    distinct, indices = np.unique(addresses, return_inverse=True)
    lines = [plan.image.lines.at(address) for address in distinct.tolist()]
    functions = [plan.image.symbols.function_at(address) for address in distinct.tolist()]
    return {
        "function": _words(functions, indices),
        "file": _words([line.path if line else None for line in lines], indices),
        "line": _numbers([line.number if line else None for line in lines], indices),
    }
