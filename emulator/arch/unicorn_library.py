"""Finds the Unicorn library, which the reference engine uses for ARM and RISC-V."""

from importlib.util import find_spec
from pathlib import Path


def unicorn_flags() -> list[str]:
    """Link Unicorn by path, because its wheel has no pkg-config file or unversioned library."""
    if not (package := find_spec("unicorn")) or not package.origin:
        raise ModuleNotFoundError("the reference engine needs the Python package unicorn")
    root = Path(package.origin).parent
    library = next((root / "lib").glob("libunicorn.*2*"))
    rpath = ["-Xlinker", "-rpath", "-Xlinker", str(library.parent)]
    return ["-isystem", str(root / "include"), str(library), *rpath]
