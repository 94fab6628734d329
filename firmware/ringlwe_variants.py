"""What each Gaussian Ring-LWE firmware links, and where it runs."""

from typing import NamedTuple

from . import ringlwe_tables


class Variant(NamedTuple):
    degree: int
    files: tuple[str, ...]
    """Under `ringlwe/`, beside those that all variants link."""
    packed: bool = False

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(f"ringlwe/{file}" for file in (*_SHARED, *self.files))

    @property
    def needs_accelerator(self) -> bool:
        return "xmega/generator.S" in self.files

    @property
    def needs_neon(self) -> bool:
        return "neon/vector.S" in self.files

    @property
    def headers(self) -> dict[str, str]:
        return {"ringlwe_tables.h": ringlwe_tables.header(self.degree, self.packed)}


_SHARED = ("scheme.c", "variables.c", "tables.c", "message.c", "knuth_yao.c")
_PLAIN = ("poly_plain.c", "noise_ordered.c")
_PORTABLE = ("portable/vector.c", "portable/sample.c", "portable/generator.c")
_XMEGA = ("xmega/sample.S", "xmega/generator.S")
_SAMS2_256 = (*_XMEGA, "xmega/vector_lazy.S", "xmega/mulmod_sams2_7681.S")
_SAMS2_512 = (*_XMEGA, "xmega/vector_lazy.S", "xmega/mulmod_sams2_12289.S")
_PACKED = ("poly_packed.c", "xmega/packing.S")
_TABLES = ("poly_plain.c", "noise_shuffled.c", *_XMEGA, "xmega/shuffle.S", "xmega/vector_masked.S")
_NEON = ("vector.S", "sample.S", "generator.c", "lea.S", "lea_schedule.c")

VARIANTS = {
    "ringlwe-c-256": Variant(256, (*_PLAIN, *_PORTABLE)),
    "ringlwe-c-512": Variant(512, (*_PLAIN, *_PORTABLE)),
    "ringlwe-hs-256": Variant(256, (*_PLAIN, *_SAMS2_256)),
    "ringlwe-hs-512": Variant(512, (*_PLAIN, *_SAMS2_512)),
    "ringlwe-me-256": Variant(256, (*_PACKED, *_SAMS2_256), packed=True),
    "ringlwe-me-512": Variant(512, (*_PACKED, *_SAMS2_512), packed=True),
    "ringlwe-lut-256": Variant(256, (*_TABLES, "xmega/mulmod_small_tables.S")),
    "ringlwe-lut-512": Variant(512, (*_TABLES, "xmega/mulmod_small_tables.S")),
    "ringlwe-clut-512": Variant(512, (*_TABLES, "xmega/mulmod_combined_tables.S")),
    "ringlwe-neon-256": Variant(256, (*_PLAIN, *(f"neon/{file}" for file in _NEON))),
}
