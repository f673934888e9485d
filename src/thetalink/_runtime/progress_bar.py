"""The bar that `progress=True` shows on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.std import TqdmDefaultWriteLock, tqdm  # type: ignore[attr-defined]

_BAR_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"


class _ProgressBar(tqdm):  # type: ignore[type-arg]
    """A bar that starts no thread or process.

    tqdm's default lock includes a multiprocessing lock. Creating that fixes the multiprocessing
    start method and spawns a resource tracker, so this class uses only the threading part.
    """

    monitor_interval = 0
    _lock = TqdmDefaultWriteLock.th_lock


@contextmanager
def show_progress_bar() -> Iterator[Callable[[float], object]]:
    """Yield a callback that takes the completed fraction. Erase the bar if the block fails."""
    with _ProgressBar(total=1.0, bar_format=_BAR_FORMAT, smoothing=0.02, leave=False) as bar:
        yield lambda fraction: bar.update(fraction - bar.n)
        bar.leave = True
