"""`linkage` and its per-method shortcuts, with SciPy's interface."""

from collections.abc import Callable
from os import PathLike
from typing import Any, Literal, Unpack

import numpy as np
lazy from scipy.cluster.hierarchy import optimal_leaf_ordering

from thetalink._core import CoreContext
from thetalink._data.arrays import Array
from thetalink._data.encoded_rows import EncodedRows
from thetalink._distance.inputs import create_dataset, create_filled_source
from thetalink._distance.metrics import Default, Metric
from thetalink._linkage.methods import MethodOptions, validate_method
from thetalink._linkage.options import validate_execution_options
from thetalink._linkage.pipeline import LinkageResult, build_linkage
from thetalink._runtime.context import Progress, execution_context, progress_range


def linkage(
    y: Any,
    method: str = "single",
    metric: Metric = Default.METRIC,
    optimal_ordering: bool = False,
    *,
    theta: float | None = None,
    sqrt: bool = False,
    algorithm: Literal["auto", "chain", "heap"] = "auto",
    max_memory: float | str | None = None,
    until_height: float | None = None,
    until_k: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    executor: Any = None,
    threads: int | None = None,
    progress: Progress = None,
    **options: Unpack[MethodOptions],
) -> Array:
    """Perform hierarchical clustering and return SciPy's linkage matrix.

    Parameters
    ----------
    y : Bits, Categorical, array-like or scipy.sparse matrix
        A row per item, or a condensed distance matrix. It is never modified.
    method : str
        SciPy's single, complete, average, weighted (or mcquitty), ward, centroid and median; or
        flexible, eml, density, twostage or diana. The names upgma, wpgma, upgmc, wpgmc and
        ward.D2 are accepted too.
    metric : str or callable
        A T or S metric (jaccard, dice, sokalsneath, t_theta, ...), any metric of SciPy's, or
        "precomputed" for a square matrix. The default is Jaccard on Bits, "mismatches" on a
        Categorical, and otherwise Euclidean.
    optimal_ordering : bool
        Order the leaves with SciPy's `optimal_leaf_ordering`, which needs the whole matrix.
    theta : float, optional
        For "t_theta" and "s_theta". Given alone, it means "t_theta".
    sqrt : bool
        Take the square root of every distance first.
    algorithm : {"auto", "chain", "heap"}
        "chain" breaks ties as SciPy does. "heap" always merges the closest pair, and can run in
        bounded memory. "auto" follows SciPy where memory allows; `last_run()` reports what ran.
    max_memory : int or str, optional
        Bytes, or text such as "8GB", beyond input and output. By default half of the machine's.
    until_height, until_k : optional
        Stop after the merges up to this height, or when this many clusters are left. The matrix is
        padded with merges at one height above the rest.
    checkpoint : path, optional
        A file in which to save progress. The same call resumes from it after an interruption.
    executor : dask.distributed.Client, optional
        Run the sweeps over all pairs on its workers. This and `checkpoint` take single, complete,
        average, weighted and ward, and give the result of `algorithm="heap"`.
    threads : int, optional
        By default the cores that the process may use. The result does not depend on it.
    progress : True or callable, optional
        Show a bar, or call it with the fraction done, from 0 to 1.

    Other Parameters
    ----------------
    beta : float
        For flexible linkage: under 1, by default -0.25.
    penalty : float
        For EML: from 0, which gives Ward's merges; by default 2.
    squared : bool
        For average linkage: average the squared distances, as SAS does. Heights are their roots.
    n_neighbors, radius, hybrid
        The density estimate, for density and two-stage linkage and for `trim`: by the k-th nearest
        row, counting the row itself; by a uniform kernel; or by Wong's hybrid, from a number of
        k-means clusters or a cluster label for each row.
    mode : int
        The minimum size of a modal cluster; by default `n_neighbors`, or else 2.
    dim : float
        The number of dimensions, for densities and EML.
    trim : float
        Omit this fraction (or, from 1, percentage) of the rows: those of lowest density.
    standardize : bool
        Give every column mean 0 and standard deviation 1 first.
    ties : {"input", "canonical"}
        "canonical" orders the rows by content first, so that shuffling them changes nothing.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        Row k merges clusters Z[k, 0] and Z[k, 1], at height Z[k, 2], into cluster n + k of size
        Z[k, 3].

    Examples
    --------
    >>> import thetalink as tl
    >>> X = [[1, 1, 0], [1, 1, 1], [0, 0, 1]]
    >>> tl.linkage(X, "complete", metric="jaccard").round(2).tolist()
    [[0.0, 1.0, 0.33, 2.0], [2.0, 3.0, 1.0, 3.0]]
    """
    data = create_dataset(y, metric, theta, sqrt, keep_values=options.get("ties") == "canonical")
    config = validate_method(method, options)
    execution_options = validate_execution_options(
        config.name,
        algorithm,
        max_memory,
        until_height,
        until_k,
        optimal_ordering,
        checkpoint=checkpoint,
        executor=executor,
    )
    with execution_context(1 if threads is None and data.is_tiny else threads, progress) as context:
        names = y.names if isinstance(y, EncodedRows) else None
        result = build_linkage(context, data, config, execution_options, names)
        if not optimal_ordering:
            return result.linkage
        with progress_range(context, 1, 1):
            return _order_leaves(context, result)


def _order_leaves(context: CoreContext, result: LinkageResult) -> Array:
    source, data, order = result.source, result.preprocessed.data, result.preprocessed.order
    if order is not None:  # the linkage matrix refers to the input order
        source = create_filled_source(context, data._replace(rows=data.rows[np.argsort(order)]))
    distances = np.empty(source.n_items * (source.n_items - 1) // 2)
    context.compute_distances(source, None, True, distances)
    return optimal_leaf_ordering(result.linkage, distances)


def _create_shortcut(method: str) -> Callable[..., Array]:
    def shortcut(y: Any, **options: Any) -> Array:
        return linkage(y, method, **options)

    shortcut.__name__ = shortcut.__qualname__ = method
    shortcut.__doc__ = f"""Perform {method} linkage, as `linkage(y, "{method}", **options)` does.

Parameters
----------
y : Bits, Categorical, array-like or scipy.sparse matrix
    A row per item, or a condensed distance matrix.
**options
    The keywords of `linkage`.

Returns
-------
Z : ndarray of shape (n - 1, 4)

Examples
--------
>>> import thetalink as tl
>>> tl.{method}([1.0, 4.0, 5.0])[0].tolist()
[0.0, 1.0, 1.0, 2.0]
"""
    return shortcut


single = _create_shortcut("single")
complete = _create_shortcut("complete")
average = _create_shortcut("average")
weighted = _create_shortcut("weighted")
ward = _create_shortcut("ward")
centroid = _create_shortcut("centroid")
median = _create_shortcut("median")
