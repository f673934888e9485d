"""Waiting for another thread without delaying Ctrl-C."""

from concurrent.futures import Future, wait

_POLL_INTERVAL_SECONDS = 0.05


def wait_for_result[T](future: Future[T]) -> T:
    """Return `future.result()`, by polling, because a signal does not always end a blocked wait."""
    while not future.done():
        wait([future], _POLL_INTERVAL_SECONDS)
    return future.result()
