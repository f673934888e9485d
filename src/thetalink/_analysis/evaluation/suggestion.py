"""The choice of the number of clusters.

The criteria of `candidates.py` cover every k, and nominate some. The silhouette decides, in one
sweep for the nominees and a logarithmic grid, and a second for the neighbors of the best.
"""

from typing import NamedTuple

import numpy as np

from thetalink._analysis.cut import compute_cut, unassign_small_clusters
from thetalink._analysis.evaluation.candidates import RULES, compute_criteria, find_candidates
from thetalink._analysis.evaluation.history import describe_geometry
from thetalink._analysis.evaluation.silhouette_curve import SilhouetteCurve
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.geometry import GeometryName
from thetalink._analysis.table import Table
from thetalink._data.arrays import Array
from thetalink._runtime.portable_math import exp, log
from thetalink._runtime.validation import validate_integer

# The first sweep evaluates the smallest values of k, and a grid over the others.
_N_CONSECUTIVE, _GRID_SIZE = 20, 40
_MAX_NEIGHBORS = 128  # in the second sweep
# A sweep over tiny clusters costs five times as much as one over large clusters, so the search
# averages the widths of a sample of rows. The standard error is then about 0.003.
_MIN_SAMPLE_SIZE = 8192


class Suggestion(NamedTuple):
    """The result of `Tree.suggest_k`.

    Attributes
    ----------
    k : int
        The suggested number of clusters.
    reason : str
        Why `k` was selected.
    candidates : dict of str to tuple of int
        The values of k that each criterion selects, ascending.
    table : Table
        The value of each criterion at each k whose silhouette was computed, ascending.
    doubts : tuple of str
        Reasons not to rely on `k`.

    Examples
    --------
    >>> import thetalink as tl
    >>> points = [[0], [1], [3], [20], [21], [23]]
    >>> suggestion = tl.cluster(points, metric="euclidean").suggest_k()
    >>> suggestion.k, suggestion.doubts
    (2, ())
    """

    k: int
    reason: str
    candidates: dict[str, tuple[int, ...]]
    table: Table
    doubts: tuple[str, ...]

    def summary(self) -> Table:
        """Return a table of each criterion's rule and candidates, with the choice as a note.

        Examples
        --------
        >>> import thetalink as tl
        >>> tree = tl.cluster([[0], [1], [3], [20], [21], [23]], metric="euclidean")
        >>> tree.suggest_k().summary().columns
        ('criterion', 'rule', 'candidates')
        """
        columns = {
            "criterion": list(self.candidates),
            "rule": [RULES[name] for name in self.candidates],
            "candidates": [", ".join(map(str, k)) or "none" for k in self.candidates.values()],
        }
        choice = f"Suggested: k = {self.k}, {self.reason}."
        return Table(columns, [choice, *self.doubts, *self.table.notes])

    def __repr__(self) -> str:
        return self.summary().to_string()

    def _repr_html_(self) -> str:
        return self.summary().to_html()


def cut_tree(
    cache: StatisticsCache,
    k: int | str | None,
    height: float | None,
    similarity: float | None,
    min_size: int,
) -> tuple[Array, str | None]:
    """Call `compute_cut`, also for k="auto". That k is selected before `min_size` is applied."""
    if not isinstance(k, str):
        return compute_cut(cache.tree, k, height, similarity, min_size)
    if k != "auto":
        raise ValueError(f'k must be an integer or "auto", not {k!r}')
    suggested_k = suggest_k(cache, None, None).k
    labels, tie_message = compute_cut(cache.tree, suggested_k, height, similarity, 1)
    return unassign_small_clusters(labels, min_size), tie_message


def suggest_k(
    cache: StatisticsCache, max_k: int | None, geometry: GeometryName | None
) -> Suggestion:
    tree, n_items = cache.tree, cache.tree.n_items
    min_k = max(tree.min_clusters, 2)
    if min_k >= n_items:
        raise ValueError(
            f"suggest_k needs a cut with 2 to n - 1 clusters, but the tree has n={n_items} rows "
            f"and {tree.n_merges} merges"
        )
    end_k = n_items if max_k is None else min(validate_integer("max_k", max_k, min_k) + 1, n_items)
    squares = cache.get_sums_of_squares(geometry)
    # One value beyond max_k shows whether a criterion has a peak at max_k.
    columns = compute_criteria(cache, squares, min(end_k, n_items - 1))
    all_k = columns.pop("k")
    candidates = {
        name: find_candidates(name, all_k, columns[name], end_k)
        for name in RULES
        if name in columns
    }
    notes = describe_geometry(squares, cache.get_deviations(squares))
    if max_k is None:
        stride = max(n_items // _MIN_SAMPLE_SIZE, 1)
        nominees = [k for selected in candidates.values() for k in selected]
        k_values, silhouettes = _search_silhouettes(cache, min_k, nominees, stride)
        if stride > 1:
            notes.append(f"Silhouettes are estimated from one row in {stride}, in leaf order.")
    else:
        k_values = all_k[all_k >= min_k]
        silhouettes = cache.get_mean_silhouettes(k_values.tolist())
    candidates["silhouette"] = find_candidates("silhouette", k_values, silhouettes, end_k)
    k_values, silhouettes = k_values[k_values < end_k], silhouettes[k_values < end_k]
    curve = SilhouetteCurve(tree, k_values, silhouettes)
    peaks = {k: columns["pseudo_f"][k - all_k[0]] for k in candidates.get("pseudo_f", ())}
    index, reason = curve.select_cut(peaks)
    k, doubts = int(k_values[index]), curve.list_doubts(index)

    if tree.min_clusters == 1:
        k_values, silhouettes = np.append(1, k_values), np.append(np.nan, silhouettes)
    columns = {name: values[k_values - all_k[0]] for name, values in columns.items()}
    table = Table({"k": k_values, **columns, "silhouette": silhouettes}, notes)
    return Suggestion(k, reason, candidates, table, doubts)


def _search_silhouettes(
    cache: StatisticsCache, min_k: int, nominees: list[int], stride: int
) -> tuple[Array, Array]:
    """Return ascending values of k and their mean silhouettes, after at most two sweeps."""
    n_items = cache.tree.n_items
    grid_start = min(min_k + _N_CONSECUTIVE - 2, n_items - 1)
    log_ends = log(np.array([grid_start, n_items - 1], float))
    grid = exp(np.linspace(log_ends[0], log_ends[1], _GRID_SIZE)).round()
    k_values = np.unique([*range(min_k, grid_start), *grid, *nominees]).astype(int)
    silhouettes = cache.get_mean_silhouettes(k_values.tolist(), stride)

    # A nominee can be adjacent to the best k, so the interval does not depend on the nominees.
    best_k = k_values[SilhouetteCurve(cache.tree, k_values, silhouettes).select_cut({})[0]]
    if best_k < grid_start:
        return k_values, silhouettes
    lower, upper = (
        grid[grid < best_k].max(initial=grid[0]),
        grid[grid > best_k].min(initial=grid[-1]),
    )
    neighbors = np.setdiff1d(np.linspace(lower, upper, _MAX_NEIGHBORS).round(), k_values).astype(
        int
    )
    k_values, order = np.unique(np.append(k_values, neighbors), return_index=True)
    return k_values, np.append(silhouettes, cache.get_mean_silhouettes(neighbors.tolist(), stride))[
        order
    ]
