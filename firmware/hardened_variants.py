"""The files of the hardened Ring-BinLWE, and of the builds that each lack one of its defences."""

_FOLDER = "binlwe/hardened"
_COMMON = (
    *("variables.S", "operations.S", "lanes.S", "scheme.S"),
    *("draw.S", "reject.S", "release.S", "fetch.S"),
)
_KERNELS = ("vector.S", "multiply.S", "aes.S")

WEAKENED = {
    "one-lane": ("lanes.S",),
    "shared-buffer": ("fetch.S",),
    "one-draw": ("draw.S",),
    "explicit-rejection": ("reject.S", "release.S"),
    "branching-vote": ("release.S",),
}
"""The files that each replaces with its own."""


def kernels(instruction_set: str) -> dict[str, str]:
    """The file for each part that depends on the core."""
    return {f"hardened {file}": f"{_FOLDER}/{instruction_set}/{file}" for file in _KERNELS}


def _sources(replaced: tuple[str, ...] = (), *own: str) -> tuple[str, ...]:
    files = [*(file for file in _COMMON if file not in replaced), *own]
    return (*(f"{_FOLDER}/{file}" for file in files), *(f"hardened {file}" for file in _KERNELS))


SOURCES = {"binlwe-hardened": _sources()} | {
    f"binlwe-hardened-{name}": _sources(replaced, f"weakened/{name.replace('-', '_')}.S")
    for name, replaced in WEAKENED.items()
}
