"""The criteria that need no sweep for each k, and the values of k that each criterion selects."""

import numpy as np

from thetalink._analysis.evaluation.criteria import compute_beale_tests, compute_kelley_penalties
from thetalink._analysis.evaluation.history import compute_sum_of_squares_columns
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.geometry import SumsOfSquares
from thetalink._data.arrays import Array

_MAX_CANDIDATES = 5  # for each criterion; noise makes thousands of peaks over a wide range of k
_MIN_JUMP_RATIO = 2
_MIN_CCC = 3
_SIGNIFICANCE_LEVEL = 0.05

RULES = {
    "ccc": f"highest local peaks above {_MIN_CCC}",
    "pseudo_f": "highest local peaks",
    "pseudo_t2": f"just before it jumps over {_MIN_JUMP_RATIO}-fold",
    "r2": "where the curve levels off",
    "semipartial_r2": f"just before it jumps over {_MIN_JUMP_RATIO}-fold",
    "beale_p": f"add clusters while p < {_SIGNIFICANCE_LEVEL}",
    "kelley": "the minimum",
    "silhouette": "highest local peaks",
}


def compute_criteria(
    cache: StatisticsCache, squares: SumsOfSquares | None, max_k: int
) -> dict[str, Array]:
    """Return the column "k", from the tree's smallest k to `max_k`, and a column per criterion."""
    tree, deviations = cache.tree, cache.get_deviations(squares)
    k_values, first_merge = np.arange(tree.min_clusters, max_k + 1), tree.n_items - 1 - max_k
    by_merge = compute_sum_of_squares_columns(tree, squares, deviations, first_merge)
    by_merge["kelley"] = compute_kelley_penalties(tree, cache.merge_stats.sums[:-1])[first_merge:]
    columns = {"k": k_values} | {name: values[::-1] for name, values in by_merge.items()}
    if squares and (n_variables := squares.geometry.n_variables):
        _, p_values = compute_beale_tests(tree, squares, n_variables, k_values[1:], k_values[:-1])
        columns["beale_p"] = np.append(np.nan, p_values)
    return columns


def find_candidates(name: str, k_values: Array, values: Array, end_k: int) -> tuple[int, ...]:
    """Return the k in [2, end_k) that criterion `name` selects from its `values`; see `RULES`."""
    scores = _compute_scores(name, values, k_values < end_k)
    indices = np.flatnonzero(~np.isnan(scores) & (k_values >= 2) & (k_values < end_k))
    best = indices[np.argsort(-scores[indices], kind="stable")[:_MAX_CANDIDATES]]
    return tuple(np.sort(k_values[best]).tolist())


def _compute_scores(name: str, values: Array, is_in_range: Array) -> Array:
    """Return a score for each k that satisfies the criterion's rule, and NaN for the others."""
    previous, following = np.append(np.nan, values[:-1]), np.append(values[1:], np.nan)
    is_selected, scores = np.zeros(len(values), bool), values
    if name in ("pseudo_t2", "semipartial_r2"):
        # Compare the merge from k to k - 1 clusters with the latest earlier merge that has a value.
        defined = np.flatnonzero(~np.isnan(values))
        earlier = np.append(values[defined], np.nan)[np.searchsorted(defined, range(len(values)))]
        is_selected = previous > _MIN_JUMP_RATIO * earlier
        # The median damps the ratios of the tiny values that merges of a few rows have.
        positive = values[values > 0]
        scores = previous / (earlier + (np.median(positive) if len(positive) else 1))
    elif name == "r2":  # the point farthest above the chord between the curve's ends
        curve = values[is_in_range]
        excess = curve - np.linspace(curve[0], curve[-1], len(curve))
        is_selected[excess.argmax()] = excess.max() > 1e-9
    elif name == "kelley":
        is_selected[values[is_in_range].argmin()] = True
    elif name == "beale_p":  # each value tests k against k - 1
        is_significant = following < _SIGNIFICANCE_LEVEL
        is_selected[is_significant.argmin()] = is_significant[0]
    else:
        is_selected = ~(previous >= values) & (following < values)
        if name == "ccc":
            is_selected &= values > _MIN_CCC
    return np.where(is_selected, scores, np.nan)
