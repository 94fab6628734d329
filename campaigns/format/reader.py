"""Finds campaigns by path or built-in name, and reads them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ...contracts.errors import InputError
from .include import with_includes
from .schema import Campaign, Firmware
from .spelling import suggestion
from .toml_file import validated

_BUILTIN = Path(__file__).parent.parent / "builtin"


@dataclass(frozen=True)
class CampaignFile:
    name: str
    path: Path
    campaign: Campaign

    def with_firmware(self, elf: Path) -> Self:
        firmware = Firmware(elf=str(elf.absolute()))
        return replace(self, campaign=self.campaign.model_copy(update={"firmware": firmware}))


def _read(name: str, path: Path) -> CampaignFile:
    return CampaignFile(name, path, validated(path, Campaign, with_includes(path)))


def builtin_names() -> list[str]:
    """A file whose name begins with an underscore is a part that others include."""
    paths = _BUILTIN.rglob("[!_]*.toml")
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
