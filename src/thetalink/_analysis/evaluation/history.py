"""The cluster history: a row of statistics for each merge, as in SAS's PROC CLUSTER."""

from typing import Any

import numpy as np

from thetalink._analysis.evaluation.criteria import cubic_clustering_criterion
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.geometry import (
    MAX_EIGENVALUE_COUNT,
    GeometryName,
    SumsOfSquares,
)
from thetalink._analysis.statistics.ties import compute_tie_flags
from thetalink._analysis.table import Table
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._linkage.density import TIE_UNKNOWN
from thetalink._runtime.portable_math import exp, log
from thetalink._runtime.validation import validate_integer


class History(Table):
    """The result of `Tree.history`: a row per merge, with the number of clusters after it as `k`.

    Attributes
    ----------
    geometry : str or None
        The space in which the sums of squares are measured. None if there are none.
    mean_distance, rms_distance : float
        Over all pairs. The column `norm_distance` is the height divided by one of them.
    n_modal_clusters : int or None
        None except for the density methods.

    Examples
    --------
    >>> import thetalink as tl
    >>> history = tl.cluster([[0], [1], [3]], "single", "euclidean").history()
    >>> history["k"].tolist(), history["height"].tolist(), history.mean_distance
    ([2, 1], [1.0, 2.0], 2.0)
    """

    _shows_last_rows = True
    geometry: str | None
    mean_distance: float
    rms_distance: float
    n_modal_clusters: int | None = None


def build_history(
    cache: StatisticsCache, last: int | None, geometry: GeometryName | None
) -> History:
    tree = cache.tree
    first_merge = 0 if last is None else max(tree.n_merges - validate_integer("last", last, 1), 0)
    squares = cache.get_sums_of_squares(geometry)
    stats, deviations = cache.merge_stats, cache.get_deviations(squares)
    with cache.create_context() as context:
        tie_flags = compute_tie_flags(context, tree, first_merge, last is not None)
    n_pairs = tree.n_items * (tree.n_items - 1) / 2
    mean, rms = stats.sums.sum() / n_pairs, np.sqrt(stats.square_sums.sum() / n_pairs)

    columns, n_modal_clusters = _build_merge_columns(tree, first_merge), None
    row_note = ", and OB1 is the first row (row 0 elsewhere)" if tree.names is None else ""
    notes = [f"CL5 is the cluster that formed at k = 5{row_note}."]
    if tree.method.spec.is_density_based:
        density_columns, n_modal_clusters = _build_density_columns(tree)
        columns |= {name: values[first_merge:] for name, values in density_columns.items()}
        notes.append(
            "Densities are percentages of the maximum finite density; that of duplicate rows can "
            f"be inf. Modal clusters: {n_modal_clusters}."
        )
    elif tree.method.name not in ("ward", "eml"):
        uses_rms = tree.method.squared or tree.method.spec.needs_euclidean
        columns["norm_distance"] = _divide_or_nan(columns["height"], rms if uses_rms else mean)
    columns |= compute_sum_of_squares_columns(tree, squares, deviations, first_merge)
    notes += describe_geometry(squares, deviations)
    columns["tie"] = tie_flags > 0
    if (is_unknown := tie_flags == TIE_UNKNOWN).any():
        columns["tie"] = np.where(is_unknown, np.array(None), columns["tie"])
        notes.append("A tie flag of ? (None) is unknown.")

    history = History(columns, notes)
    history.geometry = squares.geometry.description if squares else None
    history.mean_distance, history.rms_distance = float(mean), float(rms)
    history.n_modal_clusters = n_modal_clusters
    return history


def compute_sum_of_squares_columns(
    tree: TreeData, squares: SumsOfSquares | None, deviations: Array | None, first_merge: int
) -> dict[str, Array]:
    """Return the columns derived from sums of squares, for the merges from `first_merge` on."""
    if squares is None:
        return {}
    n_items, leaf_order, first_node = tree.n_items, tree.leaf_order, tree.n_rows + first_merge
    k = n_items - 1 - np.arange(first_merge, tree.n_merges)
    increases, pooled = squares.increases[first_merge:], squares.pooled[first_merge:]
    sizes = leaf_order.sizes[first_node:]
    between = np.where(k == 1, 0, np.maximum(squares.total - pooled, 0))
    columns = {}
    if n_variables := squares.geometry.n_variables:
        columns["rmsstd"] = np.sqrt(squares.within[first_node:] / (n_variables * (sizes - 1)))
    columns["semipartial_r2"] = _divide_or_nan(increases, squares.total)
    columns["r2"] = _divide_or_nan(between, squares.total)
    if deviations is not None and len(deviations):
        r2 = np.where(pooled == 0, 1, columns["r2"])
        columns |= cubic_clustering_criterion(n_items, k, r2, deviations)._asdict()
    columns["pseudo_f"] = _divide_or_nan(between * (n_items - k), (k - 1) * pooled)
    within_children = squares.within[leaf_order.children[first_merge:]].sum(axis=1)
    columns["pseudo_t2"] = _divide_or_nan(increases * (sizes - 2), within_children)
    return columns


def describe_geometry(squares: SumsOfSquares | None, deviations: Array | None) -> list[str]:
    """Return the table notes that name the geometry and any omitted columns."""
    if squares is None:
        return ["There are no sums of squares, because the distances are not Euclidean."]
    notes = [f"Sums of squares are measured in {squares.geometry.description}."]
    if not squares.geometry.n_variables:
        notes.append("RMSSTD, expected R² and CCC need coordinates, and are omitted.")
    elif deviations is None:
        notes.append(
            f"CCC is omitted: it needs over {MAX_EIGENVALUE_COUNT:,} eigenvalues, "
            "or more than max_memory."
        )
    return notes


def _divide_or_nan(numerator: Array, denominator: Any) -> Array:
    quotient: Array = numerator / np.where(denominator > 0, denominator, np.nan)
    return quotient


def _build_merge_columns(tree: TreeData, first_merge: int) -> dict[str, Array]:
    """Return the columns that need no distances. `joined_1` has the merge's lowest row index."""
    leaf_order, n_rows, n_items = tree.leaf_order, tree.n_rows, tree.n_items
    children = leaf_order.children[first_merge:]
    min_rows = leaf_order.reduce_subtrees(np.arange(n_rows), min)[children]
    children = np.where(min_rows[:, :1] < min_rows[:, 1:], children, children[:, ::-1])

    def format_node(node: int) -> str:
        if node >= n_rows:
            return f"CL{n_items - 1 - (node - n_rows)}"
        return f"OB{node + 1}" if tree.names is None else tree.names[node]

    return {
        "k": n_items - 1 - np.arange(first_merge, tree.n_merges),
        "joined_1": np.array([format_node(node) for node in children[:, 0].tolist()], object),
        "joined_2": np.array([format_node(node) for node in children[:, 1].tolist()], object),
        "size": leaf_order.sizes[n_rows + first_merge :],
        "height": tree.heights[first_merge:],
    }


def _build_density_columns(tree: TreeData) -> tuple[dict[str, Array], int]:
    """Return the density columns of all merges, and the number of modal clusters."""
    leaf_order, method = tree.leaf_order, tree.method
    with np.errstate(over="ignore"):
        fusion_densities = 100 * exp(-(method.dim or 1) * log(tree.heights))
    if method.hybrid:  # a merge within one of the preliminary k-means clusters has no density
        fusion_densities[tree.heights == 0] = np.nan
    columns = {"fusion_density": fusion_densities}
    is_modal = leaf_order.sizes >= (method.mode or 1)
    is_modal_fusion = is_modal[leaf_order.children].all(axis=1)
    if tree.densities is not None:
        node_peaks = leaf_order.reduce_subtrees(tree.densities[tree.item_indices], max)
        peaks = node_peaks[leaf_order.children]
        columns |= {"lesser_density": peaks.min(axis=1), "greater_density": peaks.max(axis=1)}
        if method.mode == 1:
            is_modal_fusion = peaks.min(axis=1) > fusion_densities * (1 + 1e-9)
    n_modal_clusters = int(is_modal_fusion.sum() + is_modal[leaf_order.roots].sum())
    return columns | {"modal_fusion": is_modal_fusion}, n_modal_clusters
