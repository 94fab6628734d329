"""Imports the library when it is needed, and undoes what that import does to the process."""

import atexit
import importlib
import logging
import shutil
import warnings
from functools import cache
from types import ModuleType

from ...contracts.errors import InputError

_INSTALL = 'Install faultlab with its extra: pip install "faultlab[hardware]"'


@cache
def library() -> ModuleType:
    handlers = logging.root.handlers[:]
    try:
        with warnings.catch_warnings(action="ignore"):
            module = importlib.import_module("chipwhisperer")
            for name in ("intelhex", "pkg_resources"):  # Or flashing, or a Husky, would fail later.
                importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            f"a bench needs the chipwhisperer library ({error}). {_INSTALL}"
        ) from error
    if int(module.__version__.partition(".")[0]) < 6:
        raise InputError(f"chipwhisperer {module.__version__} is too old. {_INSTALL}")
    # With no handler there, its next warning would add one again.
    logging.root.handlers[:] = handlers or [logging.NullHandler()]
    atexit.register(shutil.rmtree, module.log_dir, ignore_errors=True)
    # It warns of each missed trigger, which the driver counts and repeats.
    module.set_all_log_levels(logging.ERROR)
    return module


def usb() -> ModuleType:
    """The library's way to libusb."""
    library()
    return importlib.import_module("usb1")
