"""Settings that keep RSS near what is really held. They last for the whole process."""

import ctypes
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def share_one_heap() -> None:
    """Have Arrow use malloc, as numpy and Python do, if it is not loaded yet. Its own pool keeps 100 MB for itself."""
    if "pyarrow" not in sys.modules:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def tune_malloc() -> None:
    """One arena, so that a block freed on one thread serves the next; and blocks are reused, not mapped afresh."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 8 << 20), (_TRIM_THRESHOLD, 64 << 20)):
            mallopt(setting, value)


def keep_pandas_out() -> None:
    """pyarrow imports pandas, if it is installed, to see whether a list is a Series. That costs 0.3 s and 50 MB."""
    if "pandas" not in sys.modules:
        import pyarrow

        # Compiled code takes a None in sys.modules for the module, so the import is made to find nothing instead.
        path, sys.path = sys.path, []
        try:
            pyarrow.array([])  # It looks once, and remembers.
        finally:
            sys.path = path


def claim_process() -> None:
    """For a process that does nothing but reducer's work."""
    # No work here uses BLAS, whose thread pool costs start-up time and memory for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    share_one_heap()
    tune_malloc()
    keep_pandas_out()
