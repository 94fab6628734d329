"""Encryption is exploitable if it has lost its noise, or if what hides the message is stuck."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ....contracts.roles import Runs
from ...models import binlwe
from ...models.binlwe import DEGREE, PACKED
from ...models.binlwe_solve import open_ciphertext
from ..attacked import convict_attacked
from ..draws import on_tape
from ..ledger import Mask
from ..policy import ATTACKED_TAPES, ENOUGH_STUCK, LOST_NOISE, STUCK_VALUES
from ..probes import Probe, StagedOracle
from ..stages import Examination, Seen, Trial
from ..stuck import StuckBits, convict_stuck
from .draws import Draws
from .ring import Polynomials, packed, polynomial, unpacked
from .trapdoor import Trapdoor
from .variants import Variant

_SMALL_KEY = b"\xff" * DEGREE
_MOST_OF_A_MESSAGE = 3 * DEGREE // 4
"""So many bits of another message agree with it less than once in 2^48."""


def oracle(variant: Variant) -> StagedOracle:
    probes = (
        Probe(name, partial(test, variant), partial(test, variant, control=True))
        for name, test in ((LOST_NOISE, _lost_noise), (STUCK_VALUES, _stuck_values))
    )
    return StagedOracle(variant.ciphertext, tuple(probes))


def _lost_noise(variant: Variant, examination: Examination, control: bool = False) -> None:
    """The control has -1 in each coefficient of pk: a small key that no variant refuses."""
    for tape in range(ATTACKED_TAPES):
        draws = Draws.for_probe(examination).of(tape)
        a, message = draws.data("a", DEGREE), draws.data("message")
        pk = _SMALL_KEY if control else binlwe.public_key(a, draws.data("r1"), draws.data("sk"))
        inputs = variant.stored(a=a, pk=pk) | {"message": message}
        trial = on_tape(examination, inputs, tape, variant.seeds)
        convict_attacked(examination, trial, partial(_opens, variant, a, pk, message))


def _opens(
    variant: Variant, a: bytes, pk: bytes, message: bytes, ciphertext: Mapping[str, bytes]
) -> bool:
    """c4 is not asked to confirm a guess: a fault that spoils it has not hidden the message."""
    values = bytes(PACKED), *open_ciphertext(a, pk, ciphertext["c1"], ciphertext["c2"])
    guesses = (variant.message(value, ciphertext) for value in values)
    return message in guesses or message in variant.giveaways(ciphertext)


def _stuck_values(variant: Variant, examination: Examination, control: bool = False) -> None:
    """The control repeats one tape."""
    draws, faults = Draws.for_probe(examination), len(examination)
    a, pk = Trapdoor(draws.of("a")), Trapdoor(draws.of("pk"))
    key = variant.stored(a=a.factor.tobytes(), pk=pk.factor.tobytes())
    # c2 can be weak by itself, whatever has become of c1.
    both, second = (StuckBits(faults, parts * DEGREE, ENOUGH_STUCK) for parts in (4, 3))
    # `ending` is stuck where a bit of the message decides whether the run finishes.
    cover, ending = StuckBits(faults, DEGREE, 1), StuckBits(faults, DEGREE, 1)

    def trial(tape: int) -> Trial:
        # Every other message is the complement of the one before, so each bit takes both values.
        message = polynomial(draws.of("pair", tape // 2).data("message"))
        inputs = key | {"message": (~message if tape % 2 else message).tobytes()}
        return on_tape(examination, inputs, 0 if control else tape, variant.seeds)

    def record(seen: Seen) -> None:
        runs, finished = seen.runs, seen.runs.finished
        message, sent = unpacked(polynomial(runs.read("message"))), finished & seen.changed
        c1, c2 = a.split(runs.output("c1")), pk.split(runs.output("c2"))
        carried = _carry_the_message(variant, runs, c2.top, sent & c2.binary)
        in_c2 = np.hstack([c2.secret, c2.noise, c2.top])
        second.add(seen, in_c2, carried)
        one_e1 = c1.binary & np.all(c1.secret == c2.secret, axis=1)
        both.add(seen, np.hstack([in_c2, c1.noise]), carried & one_e1)
        cover.add(seen, variant.covered_message(runs) ^ message, sent)
        ending.add(seen, finished[:, None].astype(np.uint8) ^ message, np.ones_like(finished))

    convict_stuck(examination, trial, [both, second, cover, ending], record)


def _carry_the_message(variant: Variant, runs: Runs, values: Polynomials, among: Mask) -> Mask:
    """A ciphertext that does not, such as one of zeros, has nothing to give away by its noise."""
    message, found = polynomial(runs.read("message")), np.zeros(len(runs), np.bool_)
    outputs = {name: runs.output(name) for name in variant.ciphertext}
    for run in np.flatnonzero(among):
        ciphertext = {name: rows[run].tobytes() for name, rows in outputs.items()}
        opened = polynomial(variant.message(packed(values[run]), ciphertext))
        found[run] = unpacked(~(opened ^ message)).sum() >= _MOST_OF_A_MESSAGE
    return found
