"""Maps the name of each built-in campaign to its file."""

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
    """The campaign keys that the firmware variant adds to the keys of the file."""


@cache
def builtins() -> dict[str, Builtin]:
    """Return the built-in campaigns by name.

    A file whose name begins with an underscore is only included by other files, and is left out.
    """
    return dict(sorted(each for path in _ROOT.rglob("[!_]*.toml") for each in _named(path)))


def is_builtin(name: str, path: Path) -> bool:
    # The first test saves the listing of all built-in campaigns.
    return path.is_relative_to(_ROOT) and name in builtins() and builtins()[name].path == path


def _named(path: Path) -> Iterator[tuple[str, Builtin]]:
    """Yield each campaign that a file defines, with its name.

    A file below a folder named VARIANT defines one campaign for each table of the `_variants.toml`
    beside that folder. Each table holds campaign keys, and its `without` lists name patterns of the
    campaigns that the variant does not have.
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
