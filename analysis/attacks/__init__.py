"""Attacks, which get public data and the device's outputs, and nothing else."""

from ...contracts.roles import Attack
from . import binlwe

ATTACKS: dict[str, Attack] = {"binlwe/key-from-zeroed-bits": binlwe.key_from_zeroed_bits}
