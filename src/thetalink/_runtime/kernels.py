"""Selection of the SIMD kernel. Every kernel gives the same results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from thetalink import _core

# A kernel's rank is its index in this tuple.
_KERNEL_NAMES = _core.list_kernels()
_forced_rank: ContextVar[int | None] = ContextVar("thetalink_kernel", default=None)


def available_kernels() -> tuple[str, ...]:
    """Return the names of the kernels that this CPU supports.

    Returns
    -------
    tuple of str
        Those of "avx512", "avx2", "baseline" and "neon" that can run, fastest first.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.available_kernels()[-1] in ("baseline", "neon")
    True
    """
    return _KERNEL_NAMES


def active_kernel() -> str:
    """Return the name of the kernel that a call from this thread would use.

    Returns
    -------
    str
        The name given to `use_kernel`, or else the value of the environment variable
        THETALINK_KERNEL, or else the first of `available_kernels`.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.active_kernel() in tl.available_kernels()
    True
    """
    return _KERNEL_NAMES[get_active_rank()]


@contextmanager
def use_kernel(name: str) -> Iterator[None]:
    """Select a kernel for the calls in a `with` block, in the current thread.

    Parameters
    ----------
    name : str
        One of `available_kernels`.

    Raises
    ------
    ValueError
        If this CPU does not support the kernel.

    Examples
    --------
    >>> import thetalink as tl
    >>> slowest = tl.available_kernels()[-1]
    >>> with tl.use_kernel(slowest):
    ...     tl.active_kernel() == slowest
    True
    """
    token = _forced_rank.set(_find_rank(name, "kernel"))
    try:
        yield
    finally:
        _forced_rank.reset(token)


def get_active_rank() -> int:
    """Return the index of the active kernel in `available_kernels()`."""
    rank = _forced_rank.get()
    return _get_default_rank() if rank is None else rank


@cache
def _get_default_rank() -> int:
    name = os.environ.get("THETALINK_KERNEL")
    return _find_rank(name, "THETALINK_KERNEL") if name else 0


def _find_rank(name: str, parameter: str) -> int:
    if name not in _KERNEL_NAMES:
        raise ValueError(
            f"{parameter} is {name!r}, but this CPU supports only {', '.join(_KERNEL_NAMES)}"
        )
    return _KERNEL_NAMES.index(name)
