"""Tie flags: whether another pair of clusters was as close as the pair that a merge joined.

Equal consecutive heights show most ties. A tied pair that shares a cluster with the merged pair
disappears in the merge, and is found only by replaying the merges on a distance matrix.
"""

from bisect import bisect

import numpy as np

from thetalink import _core
from thetalink._analysis.cut import is_tied
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._distance.precomputed import create_condensed_source
from thetalink._linkage.bounded.forest import Forest
from thetalink._linkage.density import TIE_UNKNOWN
from thetalink._linkage.in_memory import get_update_source
from thetalink._linkage.planner import SourceInfo

# A replay from this many clusters costs about one sweep. The maximum applies if `last=` is given.
DEFAULT_REPLAY_CLUSTERS, MAX_REPLAY_CLUSTERS = 2000, 10_000
# The per-item arrays and Python lists of a replay, apart from its distances.
_BYTES_PER_ITEM = 1000
_UNCOUNTED_BYTES = 1 << 20  # as in the planner


def compute_tie_flags(
    context: _core.CoreContext, tree: TreeData, first_merge: int, is_range_explicit: bool
) -> Array:
    """Return 1, 0 or TIE_UNKNOWN for each merge from `first_merge` on.

    `is_range_explicit` is true if the user chose `first_merge`, which permits a longer replay.
    """
    if tree.ties is not None:
        return tree.ties[first_merge:]
    heights = tree.heights
    needs_replay = tree.method.name not in ("single", "diana")
    flags = np.full(tree.n_merges, TIE_UNKNOWN if needs_replay else 0, np.int8)
    if tree.method.spec.is_monotone:  # a tied pair that remains is merged next
        flags[is_tied(heights, np.append(heights, tree.next_height)[1:])] = 1
    if needs_replay:
        source_info = SourceInfo.from_source(tree.get_source(context, "the history"), 0)
        start = _get_replay_start(tree, source_info, first_merge, is_range_explicit)
        if start < tree.n_merges:
            flags[start:] = replay_merges(context, tree, start)
    return flags[first_merge:]


def _get_replay_start(
    tree: TreeData, source_info: SourceInfo, first_merge: int, is_range_explicit: bool
) -> int:
    """Return the first merge to replay, or `n_merges` or more if no replay fits in the budget."""
    n_items, requested_count = tree.n_items, tree.n_items - first_merge
    available_bytes = _get_available_bytes(tree, source_info)
    can_replay_all = _core.get_max_row_cache_bytes(n_items) <= available_bytes
    if tree.method.spec.reduction is None:  # cluster distances cannot be computed from rows
        return 0 if can_replay_all else tree.n_merges
    is_row_cache_run = tree.run["store"] == "rows" and requested_count > DEFAULT_REPLAY_CLUSTERS
    if can_replay_all and (n_items <= DEFAULT_REPLAY_CLUSTERS or is_row_cache_run):
        return 0
    limit = MAX_REPLAY_CLUSTERS if is_range_explicit else DEFAULT_REPLAY_CLUSTERS
    cluster_counts = range(1, min(requested_count, limit) + 1)
    return n_items - bisect(cluster_counts, available_bytes, key=_get_matrix_replay_bytes)


def _get_available_bytes(tree: TreeData, source_info: SourceInfo) -> int:
    fixed_bytes = source_info.layout_bytes + _BYTES_PER_ITEM * tree.n_items
    return tree.memory_budget - max(fixed_bytes - _UNCOUNTED_BYTES, 0)


def _get_matrix_replay_bytes(n_clusters: int) -> int:
    return 4 * n_clusters**2 + _core.get_max_row_cache_bytes(n_clusters)


def replay_merges(context: _core.CoreContext, tree: TreeData, start: int) -> Array:
    """Return the tie flags of the merges from index `start` on."""
    leaf_order, method, n_items = tree.leaf_order, tree.method, tree.n_items
    source = get_update_source(tree.get_source(context, "the history"), method)
    source_info = SourceInfo.from_source(source, 0)
    available_bytes = _get_available_bytes(tree, source_info)
    merges, sizes = np.zeros((tree.n_merges, 4)), None
    merges[:, :2] = leaf_order.reduce_subtrees(tree.item_indices, min)[leaf_order.children]
    if start:  # replace the items with the clusters that exist after `start` merges
        forest = Forest(method.name, np.arange(n_items, dtype=np.int32), np.empty((n_items - 1, 4)))
        merges[:, 2] = tree.heights**2 if method.squared else tree.heights
        forest.unused_merges[:start] = merges[:start]
        forest.commit_merges(start, np.arange(n_items))
        clusters = forest.get_clusters(context, np.inf)
        distances = np.empty(clusters.n_clusters * (clusters.n_clusters - 1) // 2)
        context.compute_distances(source, clusters, True, distances)
        source, sizes = create_condensed_source(distances, clusters.n_clusters), clusters.sizes
        slots = np.full(n_items, n_items)
        slots[clusters.representatives[clusters.tie_break_ids]] = np.arange(clusters.n_clusters)
        node_slots = leaf_order.reduce_subtrees(slots[tree.item_indices], min)
        merges[:, :2] = node_slots[leaf_order.children]
    elif source_info.has_expensive_pairs and _get_matrix_replay_bytes(n_items) <= available_bytes:
        distances = np.empty(n_items * (n_items - 1) // 2)
        context.compute_distances(source, None, True, distances)
        source = create_condensed_source(distances, n_items)
    flags = np.empty(tree.n_merges - start, np.int8)
    context.flag_ties(source, method.name, method.beta or 0, sizes, merges[start:], flags)
    return flags
