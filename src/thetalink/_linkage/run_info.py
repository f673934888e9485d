"""The record of how a tree was computed."""

import threading
from typing import NamedTuple

from thetalink._core import CoreContext
from thetalink._linkage.methods import Algorithm
from thetalink._linkage.plan import Store

# The documented names, which saved trees hold too.
_PUBLIC_ALGORITHMS = {
    Algorithm.PRIM: "prim",
    Algorithm.NN_CHAIN: "chain",
    Algorithm.SCIPY_GENERIC: "heap",
    Algorithm.HEAP: "heap",
    Algorithm.BOUNDED: "heap",
    Algorithm.EML: "heap",
    Algorithm.DIANA: "diana",
    Algorithm.KRUSKAL: "kruskal",
}
_PUBLIC_STORES = {
    Store.DENSE_PRIM: "frontier",
    Store.FRONTIER: "frontier",
    Store.ROW_CACHE: "rows",
    Store.NEIGHBOR_LISTS: "neighbours",
    Store.LINKS: "links",
    Store.SUMS: "sums",
}
_SCIPY_ALGORITHMS = (Algorithm.PRIM, Algorithm.NN_CHAIN, Algorithm.SCIPY_GENERIC)

_thread_state = threading.local()


class RunInfo(NamedTuple):
    """How a tree was computed, as returned by `last_run`.

    Attributes
    ----------
    algorithm : {"chain", "heap", "prim", "kruskal", "diana"}
    store : {"rows", "frontier", "neighbours", "links", "sums"}
    scipy_ties : bool
        Whether ties were broken as SciPy breaks them.
    n_merges : int
        The number of real merges. After an early stop, the other rows of the matrix are padding.
    kernel : str
        The kernel set that ran.
    threads : int
        The maximum number of threads that the call could use.

    Examples
    --------
    >>> import thetalink as tl
    >>> Z = tl.linkage([1.0, 2.0, 3.0], "average")
    >>> tl.last_run()[:4]
    ('chain', 'rows', True, 2)
    """

    algorithm: str
    store: str
    scipy_ties: bool
    n_merges: int
    kernel: str
    threads: int


def create_run_info(
    context: CoreContext, algorithm: Algorithm, store: Store, n_merges: int
) -> RunInfo:
    """Return the record of a finished job, and make it this thread's `last_run`."""
    run_info = _thread_state.run_info = RunInfo(
        _PUBLIC_ALGORITHMS[algorithm],
        _PUBLIC_STORES[store],
        algorithm in _SCIPY_ALGORITHMS,
        n_merges,
        context.kernel,
        context.threads,
    )
    return run_info


def last_run() -> RunInfo | None:
    """Return how this thread's latest successful clustering ran.

    Returns
    -------
    RunInfo or None
        None before the first clustering.

    Examples
    --------
    >>> import thetalink as tl
    >>> Z = tl.linkage([1.0, 2.0, 3.0], "single")
    >>> tl.last_run().algorithm
    'prim'
    """
    return getattr(_thread_state, "run_info", None)
