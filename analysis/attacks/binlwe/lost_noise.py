"""Attacks on a key generation or an encryption that a fault has left without its noise."""

from ....contracts.roles import View
from ...models.binlwe import PACKED, polynomial, reduced
from ...models.binlwe_solve import ONE, solve
from .schemes import Scheme, Variables


def key_from_lost_noise(public: Variables, view: View) -> bytes | None:
    """pk is -a·sk if r1 is lost, and (1 - a)·sk if r1 is sk."""
    factors = public["a"], reduced(polynomial(public["a"]) - ONE)
    keys = (
        solve(factor, response.outputs["pk"])
        for response in view.faulted()
        if response.outputs
        for factor in factors
    )
    return next((key for key in keys if key is not None and any(key)), None)


def message_from_lost_noise(scheme: Scheme, public: Variables, view: View) -> bytes | None:
    """If the faulted call makes pk, the ciphertext is an honest one under that key."""
    for response in view.faulted():
        if outputs := response.outputs:
            pk = outputs.get("pk") or public["pk"]
            if (message := scheme.open(public["a"], pk, outputs)) is not None:
                return message
    return None


def message_from_lost_pad(_: Variables, view: View) -> bytes | None:
    """c3 is the message wherever the pad is zero. Nothing public can confirm that.

    Each fault shows the bytes from the one that it is aimed at, until the next fault's.
    """
    message = bytearray(PACKED)
    for response in view.faulted():
        if response.outputs is None:
            return None
        first = (response.bit or 0) // 8
        message[first:] = response.outputs["c3"][first:]
    return bytes(message)
