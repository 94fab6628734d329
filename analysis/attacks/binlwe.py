"""Attacks on Ring-BinLWE."""

from collections.abc import Mapping

from ...contracts.roles import View
from ..models import binlwe


def key_from_zeroed_bits(public: Mapping[str, bytes], view: View) -> bytes | None:
    """Zeroing a key bit changes a decryption exactly if the bit was 1.

    It then takes a rotation of the uniform c1 out of c1·sk + c2, which flips about half of the
    message. A bit that was 0 changes nothing. The public key confirms the result.
    """
    a, pk = public["a"], public["pk"]
    clean = view.clean()
    changed = {
        response.bit
        for response in view.faulted()
        if response.model == "zero" and response.outputs != clean
    }
    key = sum(1 << bit for bit in range(binlwe.DEGREE) if bit in changed)
    candidate = key.to_bytes(binlwe.PACKED, "little")
    return candidate if binlwe.is_secret_key(a, pk, candidate) else None
