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
    def headers(self) -> dict[str, str]:
        return {"ringlwe_tables.h": ringlwe_tables.header(self.degree, self.packed)}


_SHARED = ("scheme.c", "variables.c", "tables.c", "message.c", "knuth_yao.c")
_PLAIN = ("poly_plain.c", "noise_ordered.c")
_PORTABLE = ("portable/vector.c", "portable/sample.c", "portable/generator.c")

VARIANTS = {
    "ringlwe-c-256": Variant(256, (*_PLAIN, *_PORTABLE)),
    "ringlwe-c-512": Variant(512, (*_PLAIN, *_PORTABLE)),
}
