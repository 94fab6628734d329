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
from .ring import ONE, packed, polynomial, unpacked
from .trapdoor import Trapdoor
from .variants import Plain, Variant


def oracle(variant: Variant) -> StagedOracle:
    probes = (
        Probe(name, partial(test, variant), partial(test, variant, control=True))
        for name, test in ((LOST_NOISE, _lost_noise), (STUCK_VALUES, _stuck_values))
    )
    return StagedOracle(("pk",), tuple(probes), variant.key_copies)


def _lost_noise(variant: Variant, examination: Examination, control: bool = False) -> None:
    """The control has a = 0, so that pk is r1, and a sender who refuses no key."""
    sender = Plain() if control else variant
    for tape in range(ATTACKED_TAPES):
        draws = Draws.for_probe(examination).of(tape)
        a = bytes(DEGREE) if control else draws.data("a", DEGREE)
        trial = on_tape(examination, variant.stored(a=a), tape, variant.seeds)
        is_weak = partial(_is_weak, sender, a, draws)
        convict_attacked(examination, trial, is_weak, variant.key_copies)


def _is_weak(variant: Variant, a: bytes, draws: Draws, outputs: Mapping[str, bytes]) -> bool:
    """Whether pk gives a key, as it does for r1 = 0 and r1 = sk, or hides no message.

    Nothing is sent under a pk that is refused, so that one counts only if it gives the stored key.
    """
    pk = outputs["pk"]
    keys = (solve(factor, pk) for factor in (a, (polynomial(a) - ONE).tobytes()))
    if variant.refuses(pk):
        copies = unpacked(np.stack([polynomial(outputs[name]) for name in variant.key_copies]))
        return packed(np.median(copies, axis=0).astype(np.uint8)) in keys
    if any(key is not None for key in keys):
        return True
    message, *noise = map(draws.data, ("message", "e1", "e2", "e3"))
    return message in open_ciphertext(a, pk, *binlwe.encrypt(a, pk, message, *noise))


def _stuck_values(variant: Variant, examination: Examination, control: bool = False) -> None:
    """The control repeats one tape."""
    trapdoor = Trapdoor(Draws.for_probe(examination))
    stuck = StuckBits(len(examination), 2 * DEGREE, ENOUGH_STUCK)
    # With the negative for a, pk = r1 - a·sk is a sample of the trapdoor.
    key = variant.stored(a=(-trapdoor.factor).tobytes())

    def trial(tape: int) -> Trial:
        return on_tape(examination, key, 0 if control else tape, variant.seeds)

    def record(seen: Seen) -> None:
        sent = seen.runs.output("pk")
        pk = trapdoor.split(sent)
        given = seen.changed & seen.runs.finished & pk.binary
        given[given] = [not variant.refuses(row.tobytes()) for row in sent[given]]
        stuck.add(seen, np.hstack([pk.secret, pk.noise]), given)

    convict_stuck(examination, trial, [stuck], record)
