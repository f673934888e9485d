"""Sarle's cubic clustering criterion, Beale's F and Kelley's penalty."""

import operator
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import fdtrc

from thetalink._analysis.cut import count_large_clusters, count_merges_for_k
from thetalink._analysis.statistics.geometry import SumsOfSquares
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import CELLS_PER_CHUNK, Array
from thetalink._runtime.validation import validate_integer

# A relative variation of the mean spread up to this is the rounding error of its running sum.
_CONSTANT_TOLERANCE = 1e-9


class Criterion(NamedTuple):
    """The result of `cubic_clustering_criterion`.

    Attributes
    ----------
    expected_r2 : float or ndarray
        The R² expected from clustering a uniform distribution on a box.
    ccc : float or ndarray
        The criterion. A local peak above 3 indicates clusters.

    Examples
    --------
    >>> import thetalink as tl
    >>> expected_r2, ccc = tl.cubic_clustering_criterion(100, [1, 3], [0, 0.9], [2, 1])
    >>> ccc.round(1).tolist()
    [0.0, 13.4]
    """

    expected_r2: Array
    ccc: Array


class Beale(NamedTuple):
    """The result of `Tree.beale`. A large `f` favors the larger number of clusters.

    Attributes
    ----------
    f, p_value : float
        NaN if the finer cut has a within-cluster sum of squares of 0.
    degrees_of_freedom : tuple of int
        Of the numerator and the denominator.

    Examples
    --------
    >>> import thetalink as tl
    >>> tree = tl.cluster([[0], [1], [10], [11]], "ward", "euclidean")
    >>> tree.beale(2, 1).degrees_of_freedom
    (1, 2)
    """

    f: float
    p_value: float
    degrees_of_freedom: tuple[int, int]


def cubic_clustering_criterion(n: int, k: Any, r2: Any, deviations: Any) -> Criterion:
    """Compute Sarle's (1983) criterion, which compares R² with that of clustering a uniform box.

    Parameters
    ----------
    n : int
        The number of rows.
    k, r2 : float or array_like
        Numbers of clusters, and the R² of each.
    deviations : array_like
        The square roots of the eigenvalues of the data's covariance matrix, in any order and scale.

    Returns
    -------
    Criterion
        Values in the broadcast shape of `k` and `r2`. They are NaN where k is above n / 5.

    Examples
    --------
    >>> import thetalink as tl
    >>> print(tl.cubic_clustering_criterion(100, 3, 0.9, [2, 1]).ccc.round(1))
    13.4
    """
    n = validate_integer("n", n, 2)
    k, r2 = np.broadcast_arrays(np.asarray(k, float), np.asarray(r2, float))
    sides = np.sort(np.asarray(deviations, float).ravel())[::-1]
    if (k < 1).any():
        raise ValueError(f"k must be 1 or more, not {k[k < 1][0]:g}")
    if not (sides.size and sides[-1] >= 0 and 0 < sides[0] < np.inf):
        raise ValueError(f"deviations must be finite, non-negative and not all 0, not {sides}")
    sides = sides[sides > 0] / sides[0]
    expected_r2, ccc = np.where(k == 1, 0.0, np.nan), np.where(k == 1, 0.0, np.nan)
    defined = np.flatnonzero((k > 1) & (k <= n / 5))
    step = max(CELLS_PER_CHUNK // len(sides), 1)
    for start in range(0, len(defined), step):
        block = defined[start : start + step]
        result = _compute_criterion(n, k.flat[block], r2.flat[block], sides)
        expected_r2.flat[block], ccc.flat[block] = result
    return Criterion(expected_r2[()], ccc[()])


def _compute_criterion(n: int, k: Array, r2: Array, sides: Array) -> Criterion:
    """Divide a box with these descending `sides` into k cubes.

    Only the first `n_divided` dimensions (Sarle's p*) are divided: those at least as long as a
    cube's edge. `u` has the sides in units of that edge.
    """
    log_volumes = np.log(sides).cumsum()
    min_log_k = log_volumes - np.arange(1, len(sides) + 1) * np.log(sides)
    n_divided = np.clip(np.searchsorted(min_log_k, np.log(k), "right"), 1, k - 1).astype(int)
    u = sides / np.exp((log_volumes[n_divided - 1] - np.log(k)) / n_divided)[:, None]
    residuals = np.where(np.arange(len(sides)) < n_divided[:, None], 1, u * u) / (n + u)
    expected = 1 - residuals.sum(axis=1) / (u * u).sum(axis=1) * (n - k) ** 2 / n * (1 + 4 / n)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_ratio = np.log((1 - expected) / (1 - r2))
        ccc = log_ratio * np.sqrt(n * n_divided / 2) / (0.001 + expected) ** 1.2
    return Criterion(expected, np.where(np.isfinite(ccc), ccc, np.nan))


def compute_beale(tree: TreeData, squares: SumsOfSquares | None, more: int, fewer: int) -> Beale:
    """Return Beale's (1969) F for the cuts into `more` and `fewer` clusters."""
    more, fewer = (tree.n_items - count_merges_for_k(tree, k) for k in (more, fewer))
    if more <= fewer:
        raise ValueError(f"more={more} must be greater than fewer={fewer}")
    if squares is None or not squares.geometry.n_variables:
        hint = 'pass geometry="coordinates"' if tree.metric_spec else "cluster the data rows"
        raise ValueError(f"Beale's F needs the number of variables; {hint}")
    n_items, n_variables = tree.n_items, squares.geometry.n_variables
    f, p_value = compute_beale_tests(tree, squares, n_variables, np.array(more), np.array(fewer))
    degrees_of_freedom = n_variables * (more - fewer), n_variables * (n_items - more)
    return Beale(float(f), float(p_value), degrees_of_freedom)


def compute_beale_tests(
    tree: TreeData, squares: SumsOfSquares, n_variables: int, more: Array, fewer: Array
) -> tuple[Array, Array]:
    """Return Beale's F and its p-value for each pair of valid cluster counts."""
    n_items, pooled = tree.n_items, np.append(0, squares.pooled)
    fine_sum, coarse_sum = pooled[n_items - more], pooled[n_items - fewer]
    fine_sum = np.where(fine_sum > 0, fine_sum, np.nan)
    fine_scale, coarse_scale = ((n_items - k) * k ** (-2 / n_variables) for k in (more, fewer))
    f = (coarse_sum - fine_sum) / fine_sum * fine_scale / (coarse_scale - fine_scale)
    return f, fdtrc(n_variables * (more - fewer), n_variables * (n_items - more), f)


def compute_kelley_penalties(tree: TreeData, merge_sums: Array) -> Array:
    """Return the penalty of Kelley, Gardner and Sutcliffe (1996) after each merge.

    A cluster's spread is the mean distance of its pairs. The penalty is k plus the mean spread of
    the clusters of two or more items, scaled to [1, n - 1]. It is NaN if that mean is constant.
    `merge_sums` has the sum of the distances that each merge joins.
    """
    leaf_order, n_rows, n_items = tree.leaf_order, tree.n_rows, tree.n_items
    pair_sums = leaf_order.reduce_subtrees(np.zeros(n_rows), operator.add, merge_sums)
    spreads = pair_sums / np.maximum(leaf_order.sizes * (leaf_order.sizes - 1) / 2, 1)
    spread_sums = np.cumsum(spreads[n_rows:] - spreads[leaf_order.children].sum(axis=1))
    mean_spreads = spread_sums / count_large_clusters(tree, 2)
    if not tree.n_merges or np.ptp(mean_spreads) <= _CONSTANT_TOLERANCE * abs(mean_spreads).max():
        return np.full(tree.n_merges, np.nan)
    scaled: Array = (n_items - 2) * (mean_spreads - mean_spreads.min()) / np.ptp(mean_spreads) + 1
    return scaled + np.arange(n_items - 1, tree.min_clusters - 1, -1)
