"""Flat clusters from a tree. Every cut applies the first merges of the tree, in order."""

import math

import numpy as np

from thetalink import _core
from thetalink._analysis.cut_labels import CutLabels, get_stop_height
from thetalink._analysis.leaf_order import find_row_roots
from thetalink._analysis.thresholds import similarity_to_distance, validate_distance
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._distance.metrics import MetricSpec
from thetalink._linkage.early_stop import get_max_height
from thetalink._linkage.methods import MethodConfig
from thetalink._runtime.validation import validate_integer, validate_real


class TiedCutWarning(UserWarning):
    """A cut into k clusters falls between merges of equal height, so the row order decides it.

    Examples
    --------
    >>> import warnings
    >>> import thetalink as tl
    >>> tree = tl.cluster([[0], [1], [2]], "single", "euclidean")
    >>> with warnings.catch_warnings(action="ignore", category=tl.TiedCutWarning):
    ...     tree.cut(2)
    array([0, 0, 1])
    """


def get_height_reduction(method: MethodConfig) -> str | None:
    """Return how a height follows from the distances of rows. A DIANA height is a diameter."""
    return "max" if method.name == "diana" else method.spec.reduction


def similarity_to_height(
    similarity: float,
    method: MethodConfig,
    spec: MetricSpec | None,
    sqrt: bool,
    max_similarity: float | None = None,
) -> float:
    """Return the height that corresponds to `similarity`, or raise ValueError if none does."""
    reduction = get_height_reduction(method)
    if reduction not in ("min", "max") and (reduction != "mean" or sqrt or method.squared):
        option = " with sqrt= or squared=" if reduction == "mean" else ""
        raise ValueError(
            f"the heights of {method.name} linkage{option} are not similarities; "
            "give a height or a number of clusters instead"
        )
    return similarity_to_distance(similarity, spec, sqrt, max_similarity)


def validate_height(
    name: str,
    height: float,
    method: MethodConfig,
    spec: MetricSpec | None,
    sqrt: bool,
    is_binary: bool = False,
) -> None:
    """Raise ValueError if the heights of `method` are distances and `height` is out of range."""
    if get_height_reduction(method) in ("min", "max", "mean") or method.name in (
        "centroid",
        "median",
    ):
        validate_distance(name, height, spec, sqrt, is_binary)


def compute_cut(
    tree: TreeData, k: int | None, height: float | None, similarity: float | None, min_size: int
) -> tuple[Array, str | None]:
    """Return the labels of `Tree.cut`, and the message for a TiedCutWarning if one is due."""
    if (k, height, similarity).count(None) != 2:
        raise ValueError(f"give exactly one of {k=}, {height=} and {similarity=}")
    min_size = validate_integer("min_size", min_size, 1)
    spec = tree.metric_spec
    if similarity is not None:
        height = similarity_to_height(similarity, tree.method, spec, tree.sqrt, tree.max_similarity)
    elif height is not None:
        height = validate_real("height", height, "0 or more", lambda x: x >= 0)
        if height > tree.heights.max(initial=0):  # signed data can exceed Bray-Curtis's range
            validate_height("height", height, tree.method, spec, tree.sqrt, tree.is_binary)
    if height is not None:
        n_merges, tie_message = _count_merges_for_height(tree, height), None
    else:
        n_merges = _count_merges_for_min_size(tree, k, min_size)
        height, tie_message = get_stop_height(tree, n_merges), describe_tie(tree, n_merges)
    cut_height = math.inf if height is None else height
    labels = CutLabels.from_array(compute_labels(tree, n_merges), cut_height)
    return unassign_small_clusters(labels, min_size), tie_message


def count_merges_for_k(tree: TreeData, k: int | None) -> int:
    limit_name = "the number of rows" + (" after trimming" if tree.n_trimmed_rows else "")
    limit_name += " that meet min_known" if tree.n_incomplete_rows else ""
    k = validate_integer("k", k, 1, tree.n_items, limit_name)
    if k < tree.min_clusters:
        cause = "the data is disconnected" if tree.is_complete else "clustering stopped early"
        raise ValueError(f"there is no cut with k={k}: {cause}, at {tree.min_clusters:,} clusters")
    return tree.n_items - k


def compute_labels(tree: TreeData, n_merges: int) -> Array:
    """Return each row's cluster after `n_merges` merges, numbered in order of first appearance."""
    roots, rows = find_row_roots(tree.linkage[:n_merges], tree.n_rows), np.arange(tree.n_rows)
    first_rows = np.full(tree.n_rows + n_merges, tree.n_rows)
    np.minimum.at(first_rows, roots, rows)
    first_rows, is_kept = first_rows[roots], tree.item_indices >= 0
    numbers: Array = np.cumsum((first_rows == rows) & is_kept)[first_rows] - 1
    numbers[~is_kept] = -1
    return numbers


def unassign_small_clusters(labels: Array, min_size: int) -> Array:
    """Return `labels` with -1 for clusters under `min_size`, and the others renumbered."""
    if validate_integer("min_size", min_size, 1) == 1:
        return labels
    is_large = np.bincount(labels[labels >= 0]) >= min_size
    result: Array = labels.copy()  # keeps the height of CutLabels
    result[:] = np.append(np.where(is_large, is_large.cumsum() - 1, -1), -1)[labels]
    return result


def is_tied(first: Array, second: Array | float) -> Array:
    """Return whether the heights are equal within the core's relative tolerance, elementwise."""
    tolerance = _core.TIE_TOLERANCE * np.minimum(np.abs(first), np.abs(second))
    result: Array = np.abs(first - second) <= tolerance
    return result


def describe_tie(tree: TreeData, n_merges: int) -> str | None:
    """Return a message if the cut after `n_merges` merges separates merges of equal height."""
    heights = np.append(tree.heights, tree.next_height)
    height = heights[n_merges]
    if not n_merges or height == math.inf or not is_tied(heights[n_merges - 1], height):
        return None
    untied = np.flatnonzero(~is_tied(heights, height))
    start = untied[untied < n_merges].max(initial=-1) + 1
    end = untied[untied > n_merges].min(initial=len(heights))
    or_more, or_fewer = (" or more", " or fewer") if end > tree.n_merges else ("", "")
    return (
        f"the cut at k={tree.n_items - n_merges} falls within {end - start:,}{or_more} merges tied "
        f"at height {height:.6g}, so the order of the rows decides it. Those merges go from "
        f"{tree.n_items - start:,} clusters to {tree.n_items - end:,}{or_fewer}."
    )


def count_large_clusters(tree: TreeData, min_size: int) -> Array:
    """Return the number of clusters of at least `min_size` rows, 2 or more, after each merge."""
    is_large = tree.leaf_order.sizes >= min_size
    merged_counts = is_large[tree.leaf_order.children].sum(axis=1)
    return np.cumsum(is_large[tree.n_rows :] - merged_counts)


def _count_merges_for_min_size(tree: TreeData, k: int | None, min_size: int) -> int:
    """Return the largest merge count at which k clusters have at least `min_size` rows."""
    if min_size == 1:
        return count_merges_for_k(tree, k)
    k, counts = validate_integer("k", k, 1), count_large_clusters(tree, min_size)
    if k not in counts:
        raise ValueError(
            f"no cut has k={k} clusters of min_size={min_size} or more rows; "
            f"the maximum is {counts.max(initial=0)}"
        )
    return int(np.flatnonzero(counts == k)[-1]) + 1


def _count_merges_for_height(tree: TreeData, height: float) -> int:
    max_height = get_max_height("height", height)
    if not tree.is_complete and (
        height > get_max_height("height", tree.max_height) or max_height >= tree.next_height
    ):
        raise ValueError(
            f"there is no cut at height={height:g}: "
            f"clustering stopped early, at {min(tree.max_height, tree.next_height):g}"
        )
    is_below = tree.heights <= max_height
    n_merges = int(np.count_nonzero(is_below))
    if not is_below[:n_merges].all():
        raise ValueError(
            f"height={height:g} passes through an inversion, where a merge is lower than an "
            "earlier one; give a number of clusters instead"
        )
    return n_merges
