"""Validates the caller's Dask client, or creates one from an address."""

import sys
from contextlib import contextmanager
from typing import Any
lazy from collections.abc import Iterator

lazy from distributed import Client

from thetalink._runtime.optional_dependencies import require_module


class ExecutorError(RuntimeError):
    """The Dask cluster cannot run the job."""


def check_executor(executor: Any) -> None:
    """Raise TypeError or ValueError unless `executor` is an open, blocking Dask client."""
    # A caller that has a Client has imported distributed, which may not be installed otherwise.
    if "distributed" not in sys.modules or not isinstance(executor, Client):
        raise TypeError(f"executor must be a dask.distributed Client, not {executor!r}")
    if executor.asynchronous:
        raise ValueError("executor must be a blocking Client, not one with asynchronous=True")
    if executor.status in ("closing", "closed"):
        raise ValueError("executor is a closed Client")


@contextmanager
def connect_client(address: str | None) -> Iterator[Any]:
    """Yield a client of the Dask scheduler at `address`, or None if `address` is None."""
    if address is None:
        yield None
        return
    require_module("distributed", "a Dask scheduler")
    if not address.strip():  # Dask would start a local cluster
        raise ValueError("the Dask scheduler's address is empty")
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"cannot connect to a Dask scheduler at {address}: {reason}") from None
    with client:
        yield client
