"""Key generation is exploitable if its public key has lost its noise, or much of it is stuck."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ...models import binlwe
from ...models.binlwe import DEGREE
from ...models.binlwe_solve import open_ciphertext, solve
from ..attacked import convict_attacked
from ..draws import on_tape
from ..policy import ATTACKED_TAPES, ENOUGH_STUCK, LOST_NOISE, STUCK_VALUES
from ..probes import Probe, StagedOracle
from ..stages import Examination, Seen, Trial
from ..stuck import StuckBits, convict_stuck
from .draws import Draws
from .ring import ONE, polynomial
from .trapdoor import Trapdoor


def _lost_noise(examination: Examination, control: bool = False) -> None:
    """The control has a = 0, so that pk is r1."""
    for tape in range(ATTACKED_TAPES):
        draws = Draws.for_probe(examination).of(tape)
        a = bytes(DEGREE) if control else draws.data("a", DEGREE)
        trial = on_tape(examination, {"a": a}, tape)
        convict_attacked(examination, trial, partial(_is_weak, a, draws))


def _is_weak(a: bytes, draws: Draws, outputs: Mapping[str, bytes]) -> bool:
    """Whether pk gives a key, as it does for r1 = 0 and r1 = sk, or hides no message."""
    pk = outputs["pk"]
    if any(solve(factor, pk) is not None for factor in (a, (polynomial(a) - ONE).tobytes())):
        return True
    message, *noise = map(draws.data, ("message", "e1", "e2", "e3"))
    return message in open_ciphertext(a, pk, *binlwe.encrypt(a, pk, message, *noise))


def _stuck_values(examination: Examination, control: bool = False) -> None:
    """The control repeats one tape."""
    trapdoor = Trapdoor(Draws.for_probe(examination))
    stuck = StuckBits(len(examination), 2 * DEGREE, ENOUGH_STUCK)

    def trial(tape: int) -> Trial:
        # With the negative for a, pk = r1 - a·sk is a sample of the trapdoor.
        return on_tape(examination, {"a": (-trapdoor.factor).tobytes()}, 0 if control else tape)

    def record(seen: Seen) -> None:
        pk = trapdoor.split(seen.runs.output("pk"))
        given = seen.changed & seen.runs.finished & pk.binary
        stuck.add(seen, np.hstack([pk.secret, pk.noise]), given)

    convict_stuck(examination, trial, [stuck], record)


ORACLE = StagedOracle(
    ("pk",),
    (
        Probe(LOST_NOISE, _lost_noise, partial(_lost_noise, control=True)),
        Probe(STUCK_VALUES, _stuck_values, partial(_stuck_values, control=True)),
    ),
)
