"""Metrics that the core does not implement.

They are computed in blocks, so that Ctrl-C and progress work and so that packed or sparse rows
are expanded only one block at a time.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.spatial import distance

from thetalink._core import CoreContext
from thetalink._data.arrays import Array, is_sparse
from thetalink._data.rows import Rows, unpack_rows
from thetalink._distance.metrics import MetricSpec
from thetalink._distance.precomputed import get_row_offset

# Cost is counted in operations on one column of one pair. A block takes tens of milliseconds.
_COST_PER_BLOCK = 1 << 23
_OVERHEAD_PER_PAIR = 16
_SPARSE_COST_FACTOR = 4  # A multiply-add takes 2.7 ns in a sparse product and 0.7 ns in cdist.
# Under these metrics, a column that is zero in both rows does not affect the distance.
_ZERO_INVARIANT_METRICS = {"euclidean", "minkowski", "sqeuclidean", "cityblock", "chebyshev"}

type _BlockFunction = Callable[[Any, Any], Array]


def fill_with_scipy(
    context: CoreContext, spec: MetricSpec, out: Array, *sides: Rows, sqrt: bool, as_float: bool
) -> None:
    """Fill `out` with the condensed matrix of one set of rows, or the matrix between two sets.

    A callable metric receives the rows as float64 if `as_float`, and otherwise in their own dtype.
    """
    name, is_condensed = spec.name, len(sides) == 1
    queries, columns = sides[0], sides[-1]
    (n_queries, width), n_columns = queries.shape, columns.shape[0]
    is_builtin = isinstance(name, str) and not name.lower().startswith("test_")
    is_singular = name == "mahalanobis" and sum(rows.shape[0] for rows in sides) <= width
    is_one_block = n_queries * n_columns * _get_dense_cost(name, width) <= _COST_PER_BLOCK
    if not is_builtin or is_singular or is_one_block:
        # Unlike square blocks, one call evaluates each pair once and raises SciPy's own errors.
        compute_all: Any = distance.pdist if is_condensed else distance.cdist
        dtype = np.float64 if is_builtin or as_float else None
        buffer = out.view(np.ndarray) if out.dtype == np.float64 else None
        result = compute_all(*(_to_dense(rows, dtype) for rows in sides), name, out=buffer)
        if sqrt:
            np.sqrt(result, out=result)
        if buffer is None:
            out[...] = result
        return

    compute_block, cost_per_pair = _select_block_function(name, sides)
    step = max(math.isqrt(_COST_PER_BLOCK // cost_per_pair), 1)
    for row in range(0, n_queries, step):
        query_block = queries[row : row + step]
        for column in range(row if is_condensed else 0, n_columns, step):
            block = compute_block(query_block, columns[column : column + step])
            if sqrt:
                np.sqrt(block, out=block)
            if is_condensed:
                _write_above_diagonal(out, n_columns, block, row, column)
            else:
                out[row : row + step, column : column + step] = block
            if context.progress is not None:
                fraction = row / n_queries
                context.progress(fraction * (2 - fraction) if is_condensed else fraction)


def _select_block_function(name: str, sides: tuple[Any, ...]) -> tuple[_BlockFunction, int]:
    """Return the function that computes the distances between two blocks, and its cost per pair."""
    width = sides[0].shape[1]
    if all(map(is_sparse, sides)):
        query_entries, column_entries = (rows.nnz / rows.shape[0] for rows in (sides[0], sides[-1]))
        if name == "cosine":
            n_products = int(query_entries * column_entries / max(width, 1))
            cost = _SPARSE_COST_FACTOR * (n_products + _OVERHEAD_PER_PAIR)
            if cost < width:
                return _compute_sparse_cosine, cost
        if name in _ZERO_INVARIANT_METRICS:
            # A block has about 128 rows, and only the columns that they use are expanded.
            cost = _get_dense_cost(name, min(width, int(64 * (query_entries + column_entries))))
            return partial(_compute_on_used_columns, name), cost
    cost = _get_dense_cost(name, width)
    return partial(_compute_dense, name, **_estimate_parameters(name, sides)), cost


def _get_dense_cost(name: Any, width: int) -> int:
    return (width * width if name == "mahalanobis" else width) + _OVERHEAD_PER_PAIR


def _compute_dense(name: Any, queries: Rows, columns: Rows, **parameters: Any) -> Array:
    distances: Array = distance.cdist(_to_dense(queries), _to_dense(columns), name, **parameters)
    return distances


def _compute_on_used_columns(name: str, queries: Any, columns: Any) -> Array:
    used = _find_used_columns(queries, columns)
    return _compute_dense(name, queries[:, used], columns[:, used])


def _compute_sparse_cosine(queries: Any, columns: Any) -> Array:
    """Return cosine distances from the stored entries only, in SciPy's order of summation.

    SciPy's x86-64 build sums the even and the odd columns of a dot product separately, and adds a
    final unpaired column last. Omitting the zero terms does not change those three sums.
    """
    width = queries.shape[1]
    used = _find_used_columns(queries, columns)
    lanes = np.where(used < width - width % 2, used % 2, 2)
    products = np.zeros((queries.shape[0], columns.shape[0]))
    squared_norms = [np.zeros(queries.shape[0]), np.zeros(columns.shape[0])]
    for lane in np.unique(lanes):
        parts = [rows[:, used[lanes == lane]].astype(np.float64) for rows in (queries, columns)]
        products += (parts[0] @ parts[1].T).toarray()
        for total, part in zip(squared_norms, parts, strict=True):
            total += part.power(2) @ np.ones(part.shape[1])  # Sequential, unlike `sum`.
    with np.errstate(divide="ignore", invalid="ignore"):
        products /= np.outer(*map(np.sqrt, squared_norms))
    distances: Array = 1 - products.clip(-1, 1)
    return distances


def _find_used_columns(queries: Any, columns: Any) -> Array:
    """Return the columns that have a stored entry, and column 0 so that there is at least one."""
    return np.unique(np.concatenate([queries.indices, columns.indices, [0]]))


def _write_above_diagonal(
    out: Array, n_items: int, block: Array, first_row: int, first_column: int
) -> None:
    for row, values in enumerate(block, first_row):
        n_skipped = max(row + 1 - first_column, 0)
        offset = get_row_offset(n_items, row) + first_column
        out[offset + n_skipped : offset + len(values)] = values[n_skipped:]


def _estimate_parameters(name: str, sides: tuple[Rows, ...]) -> dict[str, Array]:
    """Estimate, from all rows, the parameters that SciPy would estimate from each block."""
    if name not in ("seuclidean", "mahalanobis"):
        return {}
    data = np.vstack([_to_dense(rows) for rows in sides])
    if name == "seuclidean":
        return {"V": np.var(data, axis=0, ddof=1)}
    return {"VI": np.linalg.inv(np.atleast_2d(np.cov(data.T))).T.copy()}


def _to_dense(rows: Rows, dtype: type[np.generic] | None = np.float64) -> Array:
    return np.ascontiguousarray(unpack_rows(rows, "This metric"), dtype)
