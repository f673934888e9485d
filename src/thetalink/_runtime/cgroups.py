"""CPU and memory limits from Linux control groups, as set by containers and batch schedulers.

Each function returns None if there is no limit. `root` is the root of the file system.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# Above memory.high the kernel throttles the process; above the other two it kills the process.
_MEMORY_LIMIT_FILES = ("memory.high", "memory.max", "memory.limit_in_bytes")


@cache
def get_cpu_quota(root: str = "/") -> float | None:
    """Return the CPU time quota, in cores."""
    quotas = []
    for directory in _iter_directories(root, "cpu"):
        numbers = _read_integers(directory / "cpu.max") or (
            _read_integers(directory / "cpu.cfs_quota_us")
            + _read_integers(directory / "cpu.cfs_period_us")
        )
        if len(numbers) == 2:
            quotas.append(numbers[0] / numbers[1])
    return min(quotas, default=None)


def get_memory_limit(root: str = "/") -> int | None:
    """Return the lowest memory limit, in bytes."""
    return min((limit for _, limit in _find_memory_limits(root)), default=None)


def get_available_memory(root: str = "/") -> int | None:
    """Return the bytes left under the limits. The page cache is reclaimable and counts as free."""
    remaining = []
    for directory, limit in _find_memory_limits(root):
        statistics = _read_text(directory / "memory.stat")
        usage = re.search(r"^(?:anon|total_rss) (\d+)", statistics, re.MULTILINE)
        remaining.append(max(limit - int(usage[1]), 0) if usage else limit)
    return min(remaining, default=None)


@cache
def _find_memory_limits(root: str) -> list[tuple[Path, int]]:
    return [
        (directory, limit)
        for directory in _iter_directories(root, "memory")
        for name in _MEMORY_LIMIT_FILES
        for limit in _read_integers(directory / name)
    ]


def _iter_directories(root: str, controller: str) -> Iterator[Path]:
    """Yield the process's version 1 and 2 cgroups and their ancestors, whose limits also apply."""
    for line in _read_text(Path(root, "proc/self/cgroup")).splitlines():
        _, controllers, cgroup = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = Path(root, "sys/fs/cgroup", controller if controllers else "")
            relative = Path(cgroup.lstrip("/"))
            yield from (mount / directory for directory in (relative, *relative.parents))


def _read_integers(path: Path) -> list[int]:
    """Return the file's nonnegative integers. This omits "max" and -1, which mean no limit."""
    return [int(word) for word in _read_text(path).split() if word.isdigit()]


def _read_text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
