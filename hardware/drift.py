"""Where a step falls on silicon, whose instructions do not cost what our table says."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..emulator.fast.live import Kind
from .twin import Rehearsal

_NONE = Kind(0)
_FEATURES = {
    "any": (_NONE, _NONE),
    "load": (_NONE, Kind.LOAD),
    "store": (_NONE, Kind.STORE),
    "jump": (_NONE, Kind.JUMP),
    "multiplication": (_NONE, Kind.MULTIPLY),
    "load after a load": (Kind.LOAD, Kind.LOAD),
    "store after a load": (Kind.LOAD, Kind.STORE),
    "store after a store": (Kind.STORE, Kind.STORE),
}
"""What the instruction before did, and what this one does."""
_WHOLE = 0.05
"""A cost so near to a whole number is taken as that."""
_LEAST_SPREAD = 4


def _features(rehearsal: Rehearsal) -> NDArray[np.bool_]:
    """Feature by step, while the trigger is high."""
    high, kinds = rehearsal.high, rehearsal.steps["kind"]
    before, own = kinds[high.start - 1 : high.stop - 1], kinds[high.start : high.stop]
    return np.array(
        [(before & int(was) == was) & (own & int(now) == now) for was, now in _FEATURES.values()]
    )


def table_cycles(rehearsal: Rehearsal) -> NDArray[np.int64]:
    """When each of those steps begins by our table, and then when the last one ends."""
    cycles = rehearsal.steps["cycle"][rehearsal.high.start : rehearsal.high.stop + 1]
    return (cycles - cycles[0]).astype(np.int64)


def fit_costs(measured: Sequence[tuple[Rehearsal, int]]) -> dict[str, float]:
    """The cycles that each feature adds, from runs and how long their triggers were high."""
    counts = np.array([_features(rehearsal).sum(axis=1) for rehearsal, _ in measured], float)
    excess = np.array(
        [cycles - table_cycles(rehearsal)[-1] for rehearsal, cycles in measured], float
    )
    costs: list[float] = np.linalg.lstsq(counts, excess, rcond=None)[0].tolist()
    rounded = (round(c) if abs(c - round(c)) < _WHOLE else round(c, 3) for c in costs)
    return dict(zip(_FEATURES, rounded, strict=True))


class Schedule:
    """The costs give each step's cycle. What they leave of the measured total is spread evenly."""

    def __init__(self, rehearsal: Rehearsal, costs: Mapping[str, float], measured: int) -> None:
        self.table = table_cycles(rehearsal)
        extra = np.zeros(len(self.table))
        for name, present in zip(_FEATURES, _features(rehearsal), strict=True):
            extra[1:][present] += costs.get(name, 0)
        modelled: NDArray[np.float64] = self.table + np.cumsum(extra)
        self.unexplained = round(measured - float(modelled[-1]))
        scaled = modelled * (measured / float(modelled[-1]))
        self.cycles: NDArray[np.int64] = np.rint(scaled).astype(np.int64)
        """As `table`, but on the bench."""

    @property
    def widest_spread(self) -> int:
        return _LEAST_SPREAD + round(abs(self.unexplained) / 2)

    def spread(self, step: int) -> int:
        """By how many cycles it may be off: most in the middle, as both ends are known."""
        share = self.cycles[step] / self.cycles[-1]
        return _LEAST_SPREAD + round(abs(self.unexplained) * float(min(share, 1 - share)))
