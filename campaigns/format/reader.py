"""Finds campaigns by path or built-in name, and reads them."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ...contracts.errors import InputError
from .schema import Campaign
from .spelling import suggestion

_BUILTIN = Path(__file__).parent.parent / "builtin"
_PLAIN_KEYS = ("description", "target", "seed")
_KINDS = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list. A table that can repeat has double brackets, as in [[faults]]",
    "dict_type": "a table",
    "model_type": "a table",
}


@dataclass(frozen=True)
class CampaignFile:
    name: str
    path: Path
    campaign: Campaign


def builtin_names() -> list[str]:
    paths = _BUILTIN.rglob("*.toml")
    return sorted(path.relative_to(_BUILTIN).with_suffix("").as_posix() for path in paths)


def find(wanted: str) -> list[CampaignFile]:
    """A file, a built-in campaign, or all built-in campaigns below a name such as `binlwe`."""
    path = Path(wanted)
    if path.is_file():
        return [_read(path.stem, path)]
    group = wanted.rstrip("/") + "/"
    if names := [name for name in builtin_names() if f"{name}/".startswith(group)]:
        return [_read(name, _BUILTIN / f"{name}.toml") for name in names]
    nearby = [*builtin_names(), *map(str, path.parent.glob("*.toml"))]
    advice = suggestion(wanted, nearby)
    raise InputError(f'"{wanted}" is neither a campaign file nor a built-in campaign.{advice}')


def _read(name: str, path: Path) -> CampaignFile:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return CampaignFile(name, path, Campaign.model_validate(document))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path.name} is not UTF-8 text, as a campaign in TOML must be."
        ) from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from error
    except ValidationError as error:
        problems = (f"{path.name}: {_describe(details)}" for details in error.errors())
        raise InputError("\n".join(problems)) from error


def _describe(details: ErrorDetails) -> str:
    kind, context = details["type"], details.get("ctx", {})
    if kind == "value_error":
        problem = str(context["error"])
    elif kind == "missing":
        problem = "is missing"
    elif kind == "literal_error":
        choices = re.findall("'([^']*)'", context["expected"])
        problem = f'cannot be "{details["input"]}".{suggestion(str(details["input"]), choices)}'
    elif kind in _KINDS:
        problem = f"must be {_KINDS[kind]}"
    elif kind == "too_short" and context["min_length"] == 1:
        problem = "is empty"
    else:
        problem = "is wrong: " + details["msg"].lower()
    place = _place(details["loc"])
    sentence = f"{place} {problem}" if place else problem
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."


def _place(location: tuple[int | str, ...]) -> str:
    """As the file shows it: `[call] function`, or `[[faults]] 2 model` in the second such table."""
    if not location or location[0] in _PLAIN_KEYS:
        return "".join(map(str, location))
    table, *rest = location
    if rest and isinstance(number := rest[0], int):
        head, rest = f"[[{table}]] {number + 1}", rest[1:]
    else:
        head = f"[{table}]"
    return " ".join([head, *(part for part in rest if isinstance(part, str))])
