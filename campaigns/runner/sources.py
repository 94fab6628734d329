"""The text of source lines."""

from functools import cache
from pathlib import Path


class Sources:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lines = folder, cache(_read_lines)

    def text(self, source: str, number: int) -> str | None:
        lines = self._lines(self._folder / source)
        return next((text.strip() for text in lines[number - 1 : number]), None)


def _read_lines(path: Path) -> list[str]:
    """The firmware may have been built elsewhere, so its sources need not be here."""
    try:
        return path.read_text("utf-8-sig", "replace").split("\n") if path.is_file() else []
    except OSError:
        return []
