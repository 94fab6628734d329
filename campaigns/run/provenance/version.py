"""Identifies the installed code, so that results of different code are never mixed."""

import hashlib
import importlib.metadata
import os
from collections.abc import Iterator
from pathlib import Path

from ....emulator.fast import _core  # pyright: ignore[reportMissingModuleSource]

_PACKAGES = (
    *("analysis", "api", "campaigns", "cli", "contracts"),
    *("emulator", "firmware", "hardware", "report", "results", "targets"),
)
_SUFFIXES = (".py", ".c", ".h", ".S", ".ld", ".toml")


def code_digest(root: Path, engine_digest: str) -> str:
    """Hash the source and data files of the packages in `root`, with the compiled engine's digest.

    The result depends on no path, time or compiler, so a checkout and its wheel give the same one.
    """
    digest = hashlib.sha256(engine_digest.encode())
    for name in sorted(_source_files(root)):
        with open(f"{root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slow.)
            contents = file.read()
        digest.update(f"{name}\0{len(contents)}\0".encode() + contents)
    return digest.hexdigest()[:16]


def _source_files(root: Path) -> Iterator[str]:
    for package in _PACKAGES:
        top = str(root / package)
        for folder, subfolders, files in os.walk(top):
            # The Rust source is not installed, and counts only once it is compiled.
            if "Cargo.toml" in files or folder.endswith("/faultlab-results"):
                subfolders.clear()
                continue
            subfolders[:] = (name for name in subfolders if name != "__pycache__")
            prefix = package + folder.removeprefix(top)
            yield from (f"{prefix}/{f}" for f in files if f.endswith(_SUFFIXES) and f[0] != ".")


_DIGEST = code_digest(Path(__file__).parents[3], _core.SOURCE_DIGEST)
VERSION = f"{importlib.metadata.version('faultlab')}+{_DIGEST}"
"""The release and a digest of its code. It is computed on import, so that a process that outlives
an upgrade still reports the code that it runs."""
