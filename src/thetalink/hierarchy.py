"""A drop-in replacement for `scipy.cluster.hierarchy`.

The functions that cluster or compute distances use thetalink, and `dendrogram` accepts trees of
any depth. All other names are SciPy's own objects.

Examples
--------
>>> from thetalink import hierarchy
>>> Z = hierarchy.linkage([[1, 1, 0], [1, 1, 1], [0, 0, 1]], "average", "jaccard")
>>> hierarchy.fcluster(Z, 2, "maxclust").tolist()
[1, 1, 2]
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.cluster import hierarchy as _scipy
from scipy.sparse import issparse

from thetalink._data.arrays import Array
from thetalink._data.encoded_rows import EncodedRows
from thetalink._distance.metrics import Default, Metric, resolve_tree_metric
from thetalink._distance.pairwise import pdist
from thetalink._linkage.api import (
    average,
    centroid,
    complete,
    linkage,
    median,
    single,
    ward,
    weighted,
)
from thetalink._linkage.methods import METHOD_SPECS

__all__ = ["average", "centroid", "complete", "linkage", "median", "single", "ward", "weighted"]
__all__ += ["allow_deep_recursion", *(name for name in _scipy.__all__ if name not in __all__)]

_recursion_limit_lock = threading.Lock()


@contextmanager
def allow_deep_recursion(*linkages: Any) -> Iterator[None]:
    """Raise Python's recursion limit, within a `with` block, by the maximum depth of the trees.

    SciPy's `dendrogram` recurses once per level, and duplicate rows or single linkage easily give
    thousands of levels. Use this around libraries that call it directly, such as seaborn's
    `clustermap`. Python frames are allocated on the heap, so the C stack cannot overflow.

    Parameters
    ----------
    *linkages : array-like of shape (n - 1, 4)
        The linkage matrices that the block traverses.

    Examples
    --------
    >>> import scipy.cluster.hierarchy
    >>> from thetalink import hierarchy
    >>> Z = hierarchy.linkage([[1, 0]] * 3000, "average", "jaccard")
    >>> with hierarchy.allow_deep_recursion(Z):
    ...     len(scipy.cluster.hierarchy.dendrogram(Z, no_plot=True)["leaves"])
    3000
    """
    max_depth = max((len(np.atleast_1d(Z)) for Z in linkages), default=0)
    _adjust_recursion_limit(max_depth)
    try:
        yield
    finally:
        _adjust_recursion_limit(-max_depth)


def _adjust_recursion_limit(increment: int) -> None:
    """The change is relative, because blocks in several threads can end in any order."""
    with _recursion_limit_lock:
        sys.setrecursionlimit(sys.getrecursionlimit() + increment)


def dendrogram(Z: Any, *args: Any, **kwargs: Any) -> Any:
    """Call `scipy.cluster.hierarchy.dendrogram` on a tree of any depth.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 4)
        A linkage matrix.
    *args, **kwargs
        As in SciPy.

    Returns
    -------
    dict
        SciPy's result, with the coordinates, colors and leaf order.

    Examples
    --------
    >>> from thetalink import hierarchy
    >>> Z = hierarchy.linkage([[1, 0]] * 3000, "average", "jaccard")
    >>> len(hierarchy.dendrogram(Z, no_plot=True)["leaves"])
    3000
    """
    with allow_deep_recursion(Z):
        return _scipy.dendrogram(Z, *args, **kwargs)


def fclusterdata(
    X: Any,
    t: float,
    criterion: Any = "inconsistent",
    metric: Metric = Default.METRIC,
    depth: int = 2,
    method: str = "single",
    R: Any = None,
    **options: Any,
) -> Array:
    """Cluster the rows of `X` with `linkage`, and return the flat clusters of `fcluster`.

    Parameters
    ----------
    X : Bits, array-like or scipy.sparse matrix of shape (n, n_features)
        One row per item.
    t, criterion, depth, R
        As in `scipy.cluster.hierarchy.fcluster`.
    metric, method, **options
        As in `linkage`. The default metric is Jaccard for Bits and otherwise Euclidean.

    Returns
    -------
    ndarray of shape (n,)
        The cluster of each row, numbered from 1.

    Examples
    --------
    >>> from thetalink import Bits, hierarchy
    >>> hierarchy.fclusterdata(Bits([[1, 1, 0], [1, 1, 1], [0, 0, 1]]), 0.5, "distance").tolist()
    [1, 1, 2]
    """
    if len(shape := np.shape(X)) != 2:
        raise TypeError(f"X must have 2 dimensions, not shape {shape}")
    if (
        method in METHOD_SPECS
        and METHOD_SPECS[method].needs_euclidean
        and metric is not Default.METRIC
    ):
        # SciPy's `fclusterdata`, unlike its `linkage`, applies these methods to any metric.
        spec = resolve_tree_metric(metric, options.get("theta"))
        if spec is not None and not spec.has_theta and spec.name != "euclidean":
            X, metric = pdist(X, metric), "precomputed"
    return _scipy.fcluster(linkage(X, method, metric, **options), t, criterion, depth, R)


def optimal_leaf_ordering(Z: Any, y: Any, metric: Metric = Default.METRIC, **options: Any) -> Array:
    """Reorder a tree to minimize the distances between adjacent leaves, as SciPy does.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 4)
        A linkage matrix.
    y : Bits, array-like or scipy.sparse matrix
        One row per item, or a condensed distance matrix.
    metric, **options
        As in `pdist`. The default metric is Jaccard for Bits and otherwise Euclidean.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        The reordered linkage matrix.

    Examples
    --------
    >>> from thetalink import Bits, hierarchy
    >>> bits = Bits([[1, 1, 0], [1, 1, 1], [0, 0, 1]])
    >>> Z = hierarchy.optimal_leaf_ordering(hierarchy.linkage(bits), bits)
    >>> hierarchy.leaves_list(Z).tolist()
    [2, 1, 0]
    """
    is_scipy_call = metric is Default.METRIC and not (
        isinstance(y, EncodedRows) or issparse(y) or options
    )
    if len(np.shape(y)) == 2 and not is_scipy_call:
        y = pdist(y, metric, **options)
    return _scipy.optimal_leaf_ordering(Z, y)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_scipy, name)


def __dir__() -> list[str]:
    return sorted(__all__)
