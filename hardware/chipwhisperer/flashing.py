"""Writes an image to a board, once the chip is known to be the right one."""

import importlib
import io
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ...contracts.errors import InputError
from ..firmware import Firmware
from .library import library

_IDS = {"atxmega128d4": 0x1E9747, "stm32f071": 0x448, "stm32f303": 0x422}


def flash(scope: Any, firmware: Firmware) -> None:  # noqa: ANN401
    """`program_target` would go on with any chip, even an unknown one."""
    programmers, xmega = library().programmers, firmware.chip.core == "xmega"
    programmer = programmers.XMEGAProgrammer() if xmega else programmers.STM32FProgrammer()
    programmer.scope = scope
    refusal = importlib.import_module("chipwhisperer.hardware.naeusb.programmer_stm32fserial")
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        try:
            programmer.open()
            programmer.find()
            if xmega:
                found = int.from_bytes(programmer.xmegaprog().find()[0], "big")
            else:
                found = programmer.stm32prog().cmdGetID()
            if found == _IDS[firmware.board]:
                programmer.erase()
                programmer.program(_hex_file(Path(folder), firmware), verify=True)
            programmer.close()
        except (OSError, refusal.CmdException) as error:
            raise InputError(
                f"cannot flash the {firmware.board} ({str(error).splitlines()[0]}). Check that this"
                " is the board on the bench, and its cable, jumpers and power."
            ) from error
    if found != _IDS[firmware.board]:
        name = next((name for name, known in _IDS.items() if known == found), f"chip {found:#x}")
        raise InputError(
            f"the board has the {name}, not the {firmware.board}, so it was not flashed. Give its"
            " chip with --target."
        )


def _hex_file(folder: Path, firmware: Firmware) -> str:
    """The library has a copy of this package, which cannot write."""
    image = importlib.import_module("intelhex").IntelHex()
    image.frombytes(firmware.flash.rstrip(b"\xff"), firmware.chip.flash_starts[0])
    image.write_hex_file(path := str(folder / "image.hex"))
    return path
