"""Switches off the work of libraries that would cost more than a small campaign."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

_LIBRARY_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # Idle BLAS threads spin, and would exceed --jobs.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # The search for plugins reads every installed package.
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own allocator clears megabytes at its start.
}
_RARELY_USED = {
    "numpy": ("numpy.ctypeslib", "numpy.fft", "numpy.ma", "numpy.polynomial"),
    "elftools.construct": ("pdb",),
}
"""For each library, the modules that it imports although a sweep does not use them."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


class _Deferred(ModuleType):
    """Stands for a module, and imports it when one of its attributes is first needed."""

    def __getattr__(self, name: str) -> object:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def start_quickly() -> None:
    """Prepare the process for a command. Call this before any thread is started."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for name, value in _LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
    _keep_freed_memory()
    for library, modules in _RARELY_USED.items():
        import_without(library, modules)


def _keep_freed_memory() -> None:
    """Let glibc reuse the arrays of one shard for the next, so that the kernel clears fewer pages.

    Larger arrays are still returned to the system as soon as they are freed.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def import_without(library: str, modules: Sequence[str]) -> None:
    """Import a library, but import each of `modules` only when it is used.

    Only the library itself keeps the stand-ins. Any later `import` gets the real module.
    """
    stand_ins = {name: _Deferred(name) for name in modules if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        import_module(library)
    finally:
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name) is stand_in:
                del sys.modules[name]
