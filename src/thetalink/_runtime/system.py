"""Memory figures from the operating system, in bytes.

`get_memory_limits` returns the limits that do not depend on other processes, physical memory
first. `get_available_memory` returns those that do; macOS reports none.
"""

import sys

if sys.platform == "win32":
    import ctypes

    class _MemoryStatus(ctypes.Structure):
        """The MEMORYSTATUSEX structure."""

        _fields_ = (
            ("length", ctypes.c_uint32),
            ("load", ctypes.c_uint32),
            ("total_physical", ctypes.c_uint64),
            ("available_physical", ctypes.c_uint64),
            ("total_commit", ctypes.c_uint64),
            ("available_commit", ctypes.c_uint64),
            ("address_space", ctypes.c_uint64 * 3),
        )

    def _query_memory_status() -> _MemoryStatus:
        status = _MemoryStatus(ctypes.sizeof(_MemoryStatus))
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.byref(status)):
            raise ctypes.WinError()
        return status

    def get_memory_limits() -> list[int]:
        return [_query_memory_status().total_physical]

    def get_available_memory() -> list[int]:
        status = _query_memory_status()
        return [status.available_physical, status.available_commit]

else:
    import os
    import re
    import resource
    from functools import cache
    from pathlib import Path

    from thetalink._runtime import cgroups

    # For `ulimit -v` and `ulimit -d`, the field of /proc/self/status that counts toward the limit.
    _USAGE_FIELDS = {resource.RLIMIT_AS: "VmSize", resource.RLIMIT_DATA: "VmData"}

    def get_memory_limits() -> list[int]:
        limits = [*_get_fixed_limits()]
        for resource_id, field in _USAGE_FIELDS.items():
            soft_limit, _ = resource.getrlimit(resource_id)
            if soft_limit != resource.RLIM_INFINITY:
                usage = _read_proc_bytes("/proc/self/status", field)
                if usage is not None:
                    limits.append(max(soft_limit - usage, 0))
        return limits

    def get_available_memory() -> list[int]:
        sizes = _read_proc_bytes("/proc/meminfo", "MemAvailable"), cgroups.get_available_memory()
        return [size for size in sizes if size is not None]

    @cache
    def _get_fixed_limits() -> list[int]:
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return [limit for limit in (physical, cgroups.get_memory_limit()) if limit is not None]

    def _read_proc_bytes(path: str, field: str) -> int | None:
        """Return the value of a "field: N kB" line, or None if the file or the line is absent."""
        try:
            match = re.search(rb"^%b:\s*(\d+) kB" % field.encode(), Path(path).read_bytes(), re.M)
        except OSError:
            return None
        return 1024 * int(match[1]) if match else None
