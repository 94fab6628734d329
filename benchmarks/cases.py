"""Variations of the plain decryption case."""

import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from command import CASES

if TYPE_CHECKING:  # The folders have their package's name only once installed.
    from .. import targets
    from ..firmware.build import link_command
else:
    from faultlab import targets
    from faultlab.firmware.build import link_command

WORKLOADS = Path(__file__).parent / "workloads"
_CASE = CASES / "decrypt-stm32f071.toml"


def varied(
    path: Path,
    changes: dict[str, str],
    target: str = "stm32f071",
    source: Path | None = None,
) -> Path:
    """Writes the case with `changes` to its text. `source` replaces its ELF, built at -O2."""
    elf = path.with_suffix(".elf")
    if source:
        subprocess.run(
            [*link_command(targets.load(target), [source], elf), "-O2", "-g"], check=True
        )
    else:
        elf.write_bytes(_CASE.with_suffix(".elf").read_bytes())
    text = _CASE.read_text(encoding="utf-8")
    for old, new in {
        f"{_CASE.stem}.elf": elf.name,
        '"stm32f071"': f'"{target}"',
        **changes,
    }.items():
        assert old in text, old
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")
    return path
