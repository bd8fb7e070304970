"""How much memory and how many threads a run may use, from its options and its container."""

import math
import os
from pathlib import Path
from typing import NamedTuple

from reducer.errors import ReducerError, UsageError
from reducer.quantities import readable_size

MB = 10**6
DEFAULT_MEMORY = 256 * MB
DEDUP_MEMORY = 512 * MB
LEAST_MEMORY = 150 * MB
LEAST_DEDUP_MEMORY = 250 * MB
# The interpreter with its libraries, and what one thread holds while it encodes a row group.
BASE_BYTES = 100 * MB
THREAD_BYTES = 70 * MB


class Limits(NamedTuple):
    memory_bytes: int
    threads: int

    @property
    def record_bytes(self) -> int:
        """The longest record. One is held several times over while it is parsed and encoded."""
        return min(self.memory_bytes // 8, 1000 * MB)

    @property
    def spare_bytes(self) -> int:
        return self.memory_bytes - BASE_BYTES


def limits_for(memory: int | None, threads: int | None, deduplicates: bool = False, root: Path = Path("/")) -> Limits:
    """Threads follow memory, so that a host with many cores does not raise the peak."""
    usual, least = (DEDUP_MEMORY, LEAST_DEDUP_MEMORY) if deduplicates else (DEFAULT_MEMORY, LEAST_MEMORY)
    needs = f"{'deduplication' if deduplicates else 'reducer'} needs at least {least // MB}MB"
    if memory is not None and memory < least:
        raise UsageError(f"--memory is {readable_size(memory)}, and {needs}. Raise it.")
    allowed_memory, allowed_cpus = cgroup_limits(root)
    if allowed_memory < least:
        raise ReducerError(
            f"The container allows {readable_size(allowed_memory)} of memory, and {needs}. Raise its limit."
        )
    memory = int(min(memory or usual, allowed_memory))
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    affordable = (memory - BASE_BYTES - (least - LEAST_MEMORY)) // THREAD_BYTES
    return Limits(memory, max(min(threads or math.ceil(min(cpus, allowed_cpus)), affordable), 1))


def cgroup_limits(root: Path) -> tuple[float, float]:
    """Bytes and CPUs allowed by this process's control groups, v1 or v2, and their ancestors. Infinite if unlimited."""
    memory = cpus = math.inf
    for line in _text(root / "proc/self/cgroup").splitlines() or ["0::/", "0:memory:/", "0:cpu:/"]:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / level for level in (group, *group.parents)):
            for name in ("memory.max", "memory.limit_in_bytes"):
                if (limit := _text(folder / name).strip()).isdigit():
                    memory = min(memory, int(limit))
            quota = _text(folder / "cpu.max") or _text(folder / "cpu.cfs_quota_us") + " " + _text(
                folder / "cpu.cfs_period_us"
            )
            if len(words := quota.split()) == 2 and words[0].isdigit():
                cpus = min(cpus, int(words[0]) / int(words[1]))
    return memory, cpus


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
