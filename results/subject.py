"""`subject.zip`: what a run has examined, so that its folder is enough to explain and report it."""

import hashlib
from io import BytesIO
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel

from ..contracts.errors import InputError
from .store import SUBJECT, Store, write_files

_RECORD, _FIRMWARE = "record.json", "firmware.elf"


class Record(BaseModel):
    identity: dict[str, str]
    """As in the manifest."""
    command: list[str]
    versions: dict[str, str]
    """Of Python and of the libraries that can decide a result."""
    campaign: dict[str, Any]
    """The keys of its file and of those that it includes, with each input maker's bytes."""
    chip: dict[str, Any]
    """The keys of a chip file."""
    sources: dict[str, dict[int, str]]
    """By file and number, the lines that have code and those around them."""
    edited: list[str]
    """The files among those that were newer than the firmware."""


class Subject(NamedTuple):
    record: Record
    firmware: bytes


def write_subject(store: Store, subject: Subject) -> None:
    file = BytesIO()
    with ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(_RECORD), subject.record.model_dump_json())
        archive.writestr(ZipInfo(_FIRMWARE), subject.firmware)
    write_files(store.folder, {SUBJECT: file.getvalue()})


def read_subject(store: Store) -> Subject:
    if (subject := find_subject(store)) is None:
        raise InputError(
            f"{store.folder / SUBJECT} is missing or damaged. Run the same command again, with the"
            " same firmware, to mend it."
        )
    return subject


def find_subject(store: Store) -> Subject | None:
    """None if it is missing, damaged or of another run."""
    try:
        with ZipFile(store.folder / SUBJECT) as archive:
            record = Record.model_validate_json(archive.read(_RECORD))
            firmware = archive.read(_FIRMWARE)
    except (OSError, BadZipFile, KeyError, ValueError, EOFError, RuntimeError):
        return None
    identity = store.manifest.identity
    if (record.identity, hashlib.sha256(firmware).hexdigest()) != (identity, identity["firmware"]):
        return None
    return Subject(record, firmware)
