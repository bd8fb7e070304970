"""How much memory and how many threads a run may use, from its options and its container."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

from reducer.errors import ReducerError, UsageError, opt
from reducer.quantities import readable_size
from reducer.runtime.tuning import Tuning

MB = 10**6
DEFAULT_MEMORY = 256 * MB
DEDUP_MEMORY = 512 * MB
LEAST_MEMORY = 150 * MB
LEAST_DEDUP_MEMORY = 250 * MB
BASE_BYTES = 100 * MB  # The interpreter with its libraries.
# What each of the first two threads is given, which covers what they share too, and what each further one is.
_FIRST_THREAD_BYTES, _THREAD_BYTES = 70 * MB, 40 * MB


class Resources(NamedTuple):
    memory_bytes: int
    threads: int
    hard: bool = False  # Whether `memory_bytes` was given, or is the container's limit.
    tuning: Tuning = Tuning()
    ceiling_bytes: float = math.inf  # A run stops rather than pass it.
    base_bytes: int = BASE_BYTES
    record_bytes: int = DEFAULT_MEMORY // 8  # The longest. One is held several times over while it is converted.

    def tuned(self, **sizes: Any) -> Resources:
        return self._replace(tuning=self.tuning._replace(**sizes))

    @property
    def tight(self) -> bool:
        """Whether a batch that is far larger than foreseen could pass a hard cap."""
        return self.hard and self.memory_bytes < 2 * DEFAULT_MEMORY

    @property
    def spare_bytes(self) -> int:
        return self.memory_bytes - self.base_bytes


def resources_for(
    memory: int | None,
    threads: int | None,
    deduplicates: bool = False,
    root: Path = Path("/"),
    libraries_bytes: int = 0,
) -> Resources:
    """Under a cap, threads follow memory. Without one, memory follows threads, and every core gets one."""
    usual, least = (DEDUP_MEMORY, LEAST_DEDUP_MEMORY) if deduplicates else (DEFAULT_MEMORY, LEAST_MEMORY)
    held, least = least - LEAST_MEMORY, least + libraries_bytes
    needs = f"{'this job' if deduplicates or libraries_bytes else 'reducer'} needs at least {least // MB}MB"
    if memory is not None and memory < least:
        raise UsageError(f"{opt('memory')} is {readable_size(memory)}, and {needs}.", "Raise it.")
    allowed = cgroup_limits(root)[0]
    if allowed < least:
        raise ReducerError(f"The container allows {readable_size(allowed)} of memory, and {needs}.", "Raise its limit.")
    ceiling, threads = min(memory or math.inf, allowed), threads or usable_cpus(root)
    cap = int(min(memory or usual + max(threads - 2, 0) * _THREAD_BYTES, ceiling))
    further = max(cap - held - DEFAULT_MEMORY, 0) // _THREAD_BYTES
    affordable = min((cap - BASE_BYTES - held) // _FIRST_THREAD_BYTES, 2) + further
    # Which records can be read must not depend on the machine's cores.
    record_bytes = int(min(memory or usual, ceiling, 8000 * MB)) // 8
    return Resources(
        cap,
        max(min(threads, affordable), 1),
        cap == ceiling,
        Tuning(),
        ceiling,
        BASE_BYTES + libraries_bytes,
        record_bytes,
    )


def cacheable_bytes(root: Path = Path("/")) -> float:
    """How large a file can be expected to stay in the page cache, which a container's limit covers too."""
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), cgroup_limits(root)[0]) / 2


def usable_cpus(root: Path = Path("/")) -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cpus, cgroup_limits(root)[1]))


def cgroup_limits(root: Path) -> tuple[float, float]:
    """Bytes and CPUs allowed by this process's control groups, v1 or v2, and their ancestors. Infinite if unlimited."""
    memory = cpus = math.inf
    for folder in _cgroup_folders(root):
        # Above memory.high a process is not killed, but it is slowed to a crawl.
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            # For no limit, v1 gives a number just under 2^63.
            if (limit := _text(folder / name).strip()).isdigit() and int(limit) < 2**62:
                memory = min(memory, int(limit))
        quota = " ".join(_text(folder / name) for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
        if len(words := quota.split()) == 2 and words[0].isdigit():
            cpus = min(cpus, int(words[0]) / int(words[1]))
    return memory, cpus


def _cgroup_folders(root: Path) -> set[Path]:
    """A container often has its own group mounted at the top while /proc gives the host's path, so all levels count."""
    folders: set[Path] = set()
    for line in _text(root / "proc/self/cgroup").splitlines() or ["0::/", "0:memory:/", "0:cpu:/"]:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        # /proc may say cpuacct,cpu of a mount named cpu,cpuacct. Each name alone is a link to it.
        for mount in {controllers, *controllers.split(",")}:
            folders.update(root / "sys/fs/cgroup" / mount / level for level in (group, *group.parents))
    return folders


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
