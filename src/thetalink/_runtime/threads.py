"""The default thread count of a call."""

import math
import os
import sys
import threading
lazy import multiprocessing

from thetalink._runtime import cgroups, threadpools

MAX_THREADS = 1024


class _ThreadLimits(threading.local):
    """The limits that threadpoolctl has set.

    A limit set on the main thread applies to all threads. A limit set on another thread applies to
    that thread only, so that `with` blocks in different threads can overlap.
    """

    process_limit: int | None = None  # Assigned on the class, so all threads see the same value.
    thread_limit: int | None = None


def get_default_thread_count() -> int:
    """Return the usable CPU count, capped by threadpoolctl or else by OMP_NUM_THREADS."""
    return _resolve_thread_count(_limits.thread_limit or _ThreadLimits.process_limit)


def _set_thread_limit(limit: int) -> None:
    """Store a limit from threadpoolctl.

    threadpoolctl removes a limit by setting the count that it read earlier. A limit that equals
    the default is therefore stored as None, so that later changes to the environment take effect.
    """
    limit = max(limit, 1)
    if threading.current_thread() is threading.main_thread():
        _ThreadLimits.process_limit = None if limit == _resolve_thread_count(None) else limit
    else:
        is_default = limit == _resolve_thread_count(_ThreadLimits.process_limit)
        _limits.thread_limit = None if is_default else limit


def _resolve_thread_count(limit: int | None) -> int:
    cpu_count = os.process_cpu_count() or 1
    if (quota := cgroups.get_cpu_quota()) is not None:
        cpu_count = min(cpu_count, math.ceil(quota))
    return min(cpu_count, limit or _read_environment_limit() or cpu_count, MAX_THREADS)


def _read_environment_limit() -> int | None:
    """Return the first number in OMP_NUM_THREADS, unless Dask set the variable for its workers."""
    value = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if not value.isdecimal() or (value == "1" and _has_dask_environment() and not _was_set_by_user):
        return None
    return int(value)


def _has_dask_environment() -> bool:
    """Return whether this process has started Dask workers, and is not itself a worker.

    Before Dask spawns a worker, it sets OMP_NUM_THREADS=1 and MALLOC_TRIM_THRESHOLD_ in the parent
    process, unless they are set already. It never removes them.
    """
    return (
        "distributed" in sys.modules
        and "MALLOC_TRIM_THRESHOLD_" in os.environ
        and multiprocessing.parent_process() is None
    )


_limits = _ThreadLimits()
_was_set_by_user = "OMP_NUM_THREADS" in os.environ and not _has_dask_environment()
threadpools.register_controller(get_default_thread_count, _set_thread_limit)
