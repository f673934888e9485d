"""The kernel, thread count and progress callback of one public call."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from thetalink._core import CoreContext
from thetalink._runtime.kernels import get_active_rank
from thetalink._runtime.threads import MAX_THREADS, get_default_thread_count
from thetalink._runtime.validation import validate_integer
lazy from thetalink._runtime.progress_bar import show_progress_bar

type Progress = bool | Callable[[float], object] | None


@contextmanager
def execution_context(threads: int | None, progress: Progress) -> Iterator[CoreContext]:
    """Yield a CoreContext for the user's options. Report progress 1.0 if the block succeeds."""
    if progress is True:
        with show_progress_bar() as update_bar, execution_context(threads, update_bar) as context:
            yield context
        return
    if threads is None:
        thread_count = get_default_thread_count()
    else:
        thread_count = validate_integer("threads", threads, 1, MAX_THREADS)
    context = CoreContext(get_active_rank(), thread_count)
    if callable(progress):
        context.progress = progress
    elif progress is not None and progress is not False:
        raise TypeError(f"progress must be True, False, None or a callable, not {progress!r}")
    yield context
    if context.progress is not None:
        context.progress(1.0)


def progress_range(context: CoreContext, start: float, end: float) -> AbstractContextManager[None]:
    """Within the block, map progress from [0, 1] to [start, end] of the enclosing range."""
    callback = context.progress
    return nullcontext() if callback is None else _rescale_progress(context, callback, start, end)


@contextmanager
def _rescale_progress(
    context: CoreContext, callback: Callable[[float], object], start: float, end: float
) -> Iterator[None]:
    context.progress = lambda fraction: callback(min(start + (end - start) * fraction, end))
    try:
        yield
    finally:
        context.progress = callback
