"""Inputs that are random, and the same for the same seed."""

import hashlib


def random_input(seed: int, call: str, variable: str, size: int) -> bytes:
    """Each variable of each call gets bytes of its own."""
    return hashlib.shake_128(f"input {seed} {call} {variable}".encode()).digest(size)
