"""Key generation is exploitable if its public key has lost its noise, or much of that is stuck.

`a` is fixed, so no input makes it leak. Each control takes the noise out of the real outputs.
"""

from functools import partial

import numpy as np

from ....contracts.roles import Runs
from ...models import ringlwe_solve
from ...models.ringlwe import Polynomial
from ..draws import on_tape
from ..policy import ATTACKED_TAPES, ENOUGH_STUCK, LOST_NOISE, STUCK_VALUES
from ..probes import Probe, StagedOracle
from ..stages import Examination, Seen
from ..stuck import StuckBits, convict_stuck
from .samples import BARE_SLOTS, Device, bare, fair_bits


def _public_keys(device: Device, runs: Runs, control: bool) -> Polynomial:
    pk, sk = device.output(runs, "pk"), device.output(runs, "sk")
    if not control:
        return pk
    honest = ringlwe_solve.is_key(device.ring, device.a, pk, sk)
    return -device.a * sk if honest else pk


def _lost_noise(examination: Examination, control: bool = False) -> None:
    device = Device(examination.runs)
    ring, a = device.ring, device.a

    def is_weak(pk: Polynomial) -> bool:
        """With 1 - a for the factor, r1 is sk."""
        return ringlwe_solve.smallest_pairs(ring, -a, pk) is not None or any(
            ringlwe_solve.secret_of(ring, factor, pk) is not None for factor in (-a, 1 - a)
        )

    for tape in range(ATTACKED_TAPES):
        seen = examination.screen(on_tape(examination, {}, tape))
        keys, found = _public_keys(device, seen.runs, control), np.zeros(len(examination), np.bool_)
        for run in np.flatnonzero(seen.changed & seen.runs.finished):
            found[seen.rows[run]] = is_weak(keys[run])
        examination.convict(found)


def _bare_slots(examination: Examination, control: bool = False) -> None:
    device, found = Device(examination.runs), np.zeros(len(examination), np.bool_)
    seen = examination.screen(on_tape(examination, {}, 0))
    pk, sk = device.clean(seen.runs, "pk"), device.clean(seen.runs, "sk")
    terms = pk + device.a * sk, -device.a * sk, sk
    keys = _public_keys(device, seen.runs, control)
    found[seen.rows] = bare(device.ring, keys, *terms) & seen.runs.finished
    examination.convict(found)


def _stuck_values(examination: Examination, control: bool = False) -> None:
    """The control repeats one tape."""
    device = Device(examination.runs)
    ring, stuck = device.ring, StuckBits(len(examination), 2 * device.ring.n, ENOUGH_STUCK)

    def record(seen: Seen) -> None:
        pk, sk = device.output(seen.runs, "pk"), device.output(seen.runs, "sk")
        parts = ring.inverse_ntt(sk), ring.inverse_ntt(pk + device.a * sk)
        given = seen.changed & seen.runs.finished & ringlwe_solve.is_small(ring, np.hstack(parts))
        stuck.add(seen, fair_bits(ring, *parts), given)

    convict_stuck(
        examination, lambda tape: on_tape(examination, {}, 0 if control else tape), [stuck], record
    )


_TESTS = {LOST_NOISE: _lost_noise, BARE_SLOTS: _bare_slots, STUCK_VALUES: _stuck_values}
ORACLE = StagedOracle(
    ("pk",),
    tuple(Probe(name, test, partial(test, control=True)) for name, test in _TESTS.items()),
)
