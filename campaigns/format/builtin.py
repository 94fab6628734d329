"""The names of the built-in campaigns, and the file behind each."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from .toml_file import parse_toml

_ROOT = Path(__file__).parent.parent / "builtin"
_VARIANT = "VARIANT"


class Builtin(NamedTuple):
    path: Path
    keys: Mapping[str, object]
    """Those that its variant adds to the file's."""


@cache
def builtins() -> dict[str, Builtin]:
    """A file whose name begins with an underscore is a part that others include."""
    return dict(sorted(each for path in _ROOT.rglob("[!_]*.toml") for each in _named(path)))


def _named(path: Path) -> Iterator[tuple[str, Builtin]]:
    """A folder VARIANT stands for each table of the `_variants.toml` beside it.

    A table has keys of a campaign. Its `without` lists patterns of the names that it lacks.
    """
    name = path.relative_to(_ROOT).with_suffix("").as_posix()
    scheme, varies, rest = name.partition(f"/{_VARIANT}/")
    if not varies:
        yield name, Builtin(path, {})
        return
    tables = cast(dict[str, dict[str, Any]], parse_toml(_ROOT / scheme / "_variants.toml"))
    for variant, keys in tables.items():
        if not any(fnmatchcase(rest, pattern) for pattern in keys.pop("without", ())):
            yield f"{scheme}/{variant}/{rest}", Builtin(path, keys)
