"""The test vector of the CCA2 Ring-BinLWE. A separate implementation gave its outputs."""

A = bytes(k * k % 251 for k in range(256))
R1, SK, V, MESSAGE = (bytes(range(first, first + 32)) for first in (0, 32, 64, 96))

FIRST_BYTES = {
    "pk": "30f6c477055fabc9",
    "c1": "cf90803727221d28",
    "c2": "67fd9f7a602e85a2",
    "c3": "0594b5766ab128b2",
    "c4": "630f89bfa1d5f59f",
}


def first_bytes(**values):
    return {name: value[:8].hex() for name, value in values.items()}
