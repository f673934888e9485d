"""Memory limits, and the check that rejects a job before it allocates."""

import math
import numbers
import re

from thetalink._runtime import system

_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")
_SIZE_PATTERN = r"\s*(\d+\.?\d*(?:e\d\d?)?|\.\d+)\s*(?:([kmgtp])(i?))?b?\s*"
# The rest is for page tables, temporary arrays and other processes.
_USABLE_FRACTION = 0.95
# Querying the operating system takes longer than filling a smaller array.
_MIN_CHECKED_BYTES = 1 << 24


def get_memory_limit() -> int:
    """Return the minimum of physical memory, the cgroup limits and the remaining resource limits.

    The value does not depend on other processes. The default `max_memory` derives from it, and
    can decide how ties are broken.
    """
    return min(system.get_memory_limits())


def get_available_memory() -> int:
    """Return the bytes that can be allocated and used now. The value varies with system load."""
    return int(_USABLE_FRACTION * min([get_memory_limit(), *system.get_available_memory()]))


def require_memory(n_bytes: int, purpose: str, hint: str, budget: int | None = None) -> None:
    """Raise MemoryError if `n_bytes` exceeds `budget` or the available memory.

    With a `budget`, `n_bytes` is a plan's upper bound, and most plans use much less. Such a plan
    is therefore never rejected for system load if it fits in half of `get_memory_limit()`.
    """
    if budget is not None and n_bytes > budget:
        limit = f"the limit is {format_bytes(budget)}"
    elif n_bytes < _MIN_CHECKED_BYTES or (budget and 2 * n_bytes <= get_memory_limit()):
        return
    elif n_bytes > (available := get_available_memory()):
        limit = f"only {format_bytes(available)} is available"
    else:
        return
    raise MemoryError(f"{purpose} needs {format_bytes(n_bytes)}, but {limit}. {hint}")


def parse_bytes(max_memory: float | str) -> int:
    """Parse a byte count, or text such as "8GB" (powers of 1000) or "512 MiB" (powers of 1024)."""
    message = f'max_memory must be a byte count or a size such as "8GB", not {max_memory!r}'
    if isinstance(max_memory, str):
        match = re.fullmatch(_SIZE_PATTERN, max_memory.lower())
        if not match:
            raise ValueError(message)
        number, prefix, is_binary = match.groups()
        n_bytes = float(number) * (1024 if is_binary else 1000) ** " kmgtp".index(prefix or " ")
    elif isinstance(max_memory, numbers.Real) and not isinstance(max_memory, bool):
        n_bytes = float(max_memory)
    else:
        raise TypeError(message)
    if not 1 <= n_bytes < math.inf:
        raise ValueError(f"max_memory must be finite and positive, not {max_memory!r}")
    return int(n_bytes)


def format_bytes(n_bytes: float) -> str:
    """Round up to three digits, so that a reported requirement suffices as `max_memory`."""
    power = min(int(math.log10(max(n_bytes, 1)) // 3), len(_UNITS) - 1)
    value = n_bytes / 1000**power
    scale = 100 if value < 10 else 10 if value < 100 else 1
    return f"{math.ceil(round(value * scale, 9)) / scale:g} {_UNITS[power]}"
