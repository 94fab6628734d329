"""Switches off the work of libraries that would cost more than a small campaign."""

import atexit
import ctypes
import gc
import os
import sys

_LIBRARY_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # Idle BLAS threads spin, and would exceed --jobs.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # The search for plugins reads every installed package.
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own allocator clears megabytes at its start.
}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def start_quickly() -> None:
    """Prepare the process for a command. Call this before any thread is started."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for name, value in _LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """Let glibc reuse the arrays of one shard for the next, so that the kernel clears fewer pages.

    Larger arrays are still returned to the system as soon as they are freed.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
