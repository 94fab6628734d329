"""Builds a firmware for a target on first use, into the user's cache."""

import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from ..targets import Target

_ROOT = Path(__file__).parent
_FLAGS = ("-std=c11", "-O2", "-Wall", "-Wextra", "-Werror", "-gdwarf-4", "-fno-common")

SOURCES = {
    "binlwe-plain": ("binlwe/poly.c", "binlwe/multiply_branching.c", "binlwe/plain.c"),
}
"""The files that each firmware links."""


class BuildError(Exception):
    """A compiler is missing or has failed."""


def link_command(target: Target, sources: Sequence[Path], output: Path) -> list[str]:
    """For a program whose functions are called directly, so that it needs no start-up code."""
    command = [target.compiler.command, *target.compiler.flags, "-nostartfiles", "-Wl,--entry=0"]
    if target.linker_script:
        for name, memory in (("flash", target.flash), ("ram", target.ram[0])):
            command.append(f"-Wl,--defsym=__{name}_start={memory.start:#x}")
            command.append(f"-Wl,--defsym=__{name}_size={memory.size:#x}")
        command += ["-T", str(target.linker_script)]
    return [*command, "-o", str(output), *map(str, sources)]


def build(name: str, target: Target) -> Path:
    """The ELF file of one of `SOURCES`."""
    compiler = target.compiler.command
    if shutil.which(compiler) is None:
        raise BuildError(
            f'building {name} for {target.name} needs the compiler "{compiler}", which is not on'
            f" PATH. On Debian: apt install {target.compiler.package}"
        )
    sources = [_ROOT / source for source in SOURCES[name]]
    file_name = Path(f"{name}-{target.name}.elf")
    key = hashlib.sha256(repr((_FLAGS, link_command(target, sources, file_name))).encode())
    key.update(_run([compiler, "--version"], target).encode())
    for path in (*sources, *sorted(_ROOT.rglob("*.h")), *filter(None, [target.linker_script])):
        key.update(path.read_bytes())
    folder = platformdirs.user_cache_path("faultlab") / "firmware" / key.hexdigest()[:24]
    if not (folder / file_name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _run([*link_command(target, sources, scratch / file_name), *_FLAGS], target)
            (scratch / file_name).replace(folder / file_name)
    return folder / file_name


def _run(command: Sequence[str], target: Target) -> str:
    # The working folder goes into the debug data, so a fixed one makes builds repeatable.
    result = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise BuildError(
            f"{command[0]} failed. On Debian it needs: apt install {target.compiler.package}\n"
            f"{result.stderr}"
        )
    return result.stdout
