"""Gives the DWARF readers an ELF file's code, and tells which functions the linker kept."""

import threading
from collections.abc import Generator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO

from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from ....contracts.errors import InputError
from ....contracts.job import Span
from ...arch import Architecture
from ..symbols import Symbols


class Program:
    def __init__(self, elf: ELFFile, name: str, arch: Architecture, *, code_at_zero: bool) -> None:
        self.arch = arch
        self._elf, self._name, self._code_at_zero = elf, name, code_at_zero
        self._lock = threading.RLock()

    @contextmanager
    def reading(self) -> Generator[None]:
        """Turn parsing errors into `InputError`. Parsing is lazy, so every query needs this.

        It also keeps other threads out, as campaigns share the parser and its position in the file.
        """
        try:
            with self._lock:
                yield
        except Exception as error:  # pyelftools raises nearly anything on a damaged file.
            raise InputError(
                f"{self._name} has damaged debug information ({error}). Build it again."
            ) from error

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the file, and nothing that has been parsed."""
        with self._lock:
            self._elf.stream.seek(0)
            return _reopened, (self._elf.stream.read(), self._name, self.arch, self._code_at_zero)

    @cached_property
    def dwarf(self) -> DWARFInfo | None:
        if self._elf.get_section_by_name(".debug_info") is None:
            return None
        return self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)

    def kept(self, function: Span) -> bool:
        """Return whether the linker kept a function. One at address 0 needs a matching symbol."""
        if function.address != 0:
            return True
        return self._code_at_zero and function.size in (self._sizes_at_zero or {function.size})

    def code(self, span: Span) -> bytes:
        for start, data in self._code:
            if 0 <= span.address - start < len(data):
                return data[span.address - start : span.address - start + span.size]
        return b""

    @cached_property
    def _sizes_at_zero(self) -> set[int]:
        places = Symbols(self._elf, self.arch.elf_data_offset).functions.values()
        return {size for spans in places for address, size in spans if address == 0 and size}

    @cached_property
    def _code(self) -> list[tuple[int, bytes]]:
        return [
            (section["sh_addr"], bytes(section.data()))
            for section in self._elf.iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR
        ]


def _reopened(contents: bytes, name: str, arch: Architecture, code_at_zero: bool) -> Program:
    return Program(ELFFile(BytesIO(contents)), name, arch, code_at_zero=code_at_zero)
