"""The arguments that select how a job runs, validated against its method."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from thetalink._linkage.methods import METHOD_SPECS, format_methods
from thetalink._runtime import memory
lazy from thetalink._sweep.backends.dask_client import check_executor

ALGORITHMS = ("auto", "chain", "heap")


class ExecutionOptions(NamedTuple):
    algorithm: str = "auto"
    max_memory: int | None = None
    until_height: float | None = None
    until_k: int | None = None
    optimal_ordering: bool = False
    checkpoint: Path | None = None
    executor: Any = None  # a Dask Client
    prefers_scipy_ties: bool = True  # whether "auto" keeps SciPy's algorithm on large inputs

    @property
    def batch_option(self) -> str | None:
        """The keyword that makes this a batch job, for error messages."""
        if self.checkpoint is not None:
            return "checkpoint="
        return None if self.executor is None else "executor="


def validate_execution_options(
    method: str,
    algorithm: str,
    max_memory: float | str | None,
    until_height: float | None,
    until_k: int | None,
    optimal_ordering: bool = False,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
) -> ExecutionOptions:
    has_reduction = METHOD_SPECS[method].reduction is not None
    if algorithm not in ALGORITHMS:
        raise ValueError(f'algorithm must be "auto", "chain" or "heap", not {algorithm!r}')
    if algorithm == "chain" and not has_reduction:
        raise ValueError(
            f"algorithm='chain' does not support method={method!r}; use algorithm='auto' or 'heap'"
        )
    if checkpoint is not None and not isinstance(checkpoint, str | os.PathLike):
        raise TypeError(f"checkpoint must be the path of a file, not {checkpoint!r}")
    options = ExecutionOptions(
        algorithm,
        None if max_memory is None else memory.parse_bytes(max_memory),
        until_height,
        until_k,
        optimal_ordering,
        # Unlike Path.expanduser, this leaves an unknown "~user" unchanged and does not raise.
        None if checkpoint is None else Path(os.path.expanduser(checkpoint)),  # noqa: PTH111
        executor,
    )
    if (batch_option := options.batch_option) is None:
        return options

    if not has_reduction:
        raise ValueError(
            f"{batch_option} does not support method={method!r}; "
            f"it supports {format_methods(lambda spec: spec.reduction)}"
        )
    if algorithm == "chain":
        raise ValueError(
            f"{batch_option} does not support algorithm='chain'; use algorithm='auto' or 'heap'"
        )
    if optimal_ordering and checkpoint is not None:
        raise ValueError(
            "checkpoint= does not support optimal_ordering=True; order the leaves afterwards"
        )
    if executor is not None:
        check_executor(executor)
    return options._replace(algorithm="heap")
