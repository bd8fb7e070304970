"""Settings that keep RSS near what is really held. They last for the whole process. Imports nothing slow."""

import os
import sys

# Arrow's aligned blocks fragment glibc's heap without bound while its per-thread cache is on: 200 columns took 450 MB,
# against 175 MB. One arena lets a block freed on one thread serve the next, and the thresholds have blocks reused
# instead of mapped afresh.
_MALLOC = {"tcache_count": 0, "arena_max": 1, "mmap_threshold": 8 << 20, "trim_threshold": 64 << 20}


def restart_with_lean_malloc() -> None:
    """glibc reads its settings only as a program starts, so start again with them, unless it has some already."""
    given = os.environ.get("GLIBC_TUNABLES", "")
    if sys.platform == "linux" and "glibc.malloc." not in given and sys.executable:
        settings = [f"glibc.malloc.{name}={value}" for name, value in _MALLOC.items()]
        os.environ["GLIBC_TUNABLES"] = ":".join(filter(None, [given, *settings]))
        flags = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
        if flags and flags[-1].endswith("reducer"):  # Not when another program has called this one's main.
            os.execv(sys.executable, [sys.executable, *flags, *sys.argv[1:]])


def share_one_heap() -> None:
    """Have Arrow use malloc, as numpy and Python do, if it is not loaded yet. Its own pool keeps 100 MB for itself."""
    if "pyarrow" not in sys.modules:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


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
    keep_pandas_out()
