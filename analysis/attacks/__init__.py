"""Attacks, which get public data and the device's outputs, and nothing else."""

from ...contracts.roles import Attack
from .binlwe import KeyFromZeroedBits

ATTACKS: dict[str, Attack] = {"binlwe/key-from-zeroed-bits": KeyFromZeroedBits()}
