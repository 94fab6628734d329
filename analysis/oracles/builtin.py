"""The oracles that `[oracle] name` can choose."""

from . import ringlwe
from .binlwe import decrypt, encrypt, keygen
from .binlwe.variants import VARIANTS
from .probes import StagedOracle

ORACLES: dict[str, StagedOracle] = {
    f"binlwe/{name}/{operation}": oracle
    for name, variant in VARIANTS.items()
    for operation, oracle in (
        ("keygen", keygen.oracle(variant)),
        ("encrypt", encrypt.oracle(variant)),
        ("decrypt", decrypt.oracle(variant)),
    )
} | ringlwe.ORACLES
