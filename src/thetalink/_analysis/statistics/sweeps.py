"""Distance statistics and silhouette widths. Each function is one sweep in the C core."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from thetalink._analysis.tree_data import TreeData
from thetalink._core import CoreContext, Source
from thetalink._data.arrays import Array
from thetalink._runtime.context import progress_range

# The output and the core's accumulators, for one item in one cut.
_SILHOUETTE_BYTES = 24
# The core initializes and converts a block without polling for Ctrl-C. This size takes about 0.1 s.
_MAX_SILHOUETTE_BLOCK_BYTES = 1 << 27


class DistanceStats(NamedTuple):
    """The sum, the sum of squares and the maximum of each of several sets of distances."""

    sums: Array
    square_sums: Array
    maxima: Array


def compute_merge_stats(context: CoreContext, source: Source, tree: TreeData) -> DistanceStats:
    """Return statistics of the pairs that each merge joins.

    An additional last entry covers the pairs that no merge joins.
    """
    leaf_order = tree.leaf_order
    right_children = leaf_order.children[:, 1]
    right_starts = leaf_order.starts[right_children]
    ends = np.full(tree.n_items, tree.n_items, np.int32)
    ends[right_starts] = right_starts + leaf_order.sizes[right_children]
    stats = np.empty((tree.n_items, 3))
    context.compute_distance_stats(source, tree.item_indices[leaf_order.leaves], ends, True, stats)
    _validate_finite(stats[1:])
    between_roots = stats[leaf_order.split_merges == tree.n_merges]
    unmerged = [*between_roots[:, :2].sum(axis=0), between_roots[:, 2].max()]
    return DistanceStats(*np.vstack([stats[right_starts], unmerged]).T)


def compute_within_stats(
    context: CoreContext, source: Source, items: Array, clusters: Array
) -> DistanceStats:
    """Return statistics of the distances from each of `items` to the members of its cluster.

    `clusters` has the cluster index of each item, ascending from 0.
    """
    stats = np.empty((len(items), 3))
    if len(items):
        context.compute_distance_stats(source, items, _get_segment_ends(clusters), False, stats)
    _validate_finite(stats)
    return DistanceStats(*stats.T)


def iter_silhouette_blocks(
    context: CoreContext,
    tree: TreeData,
    items: Array,
    segments: Array,
    levels: Array,
    stride: int = 1,
) -> Iterator[Array]:
    """Yield silhouette widths indexed [cut, item], for consecutive blocks of ``items[::stride]``.

    The cuts are nested, and numbered from the coarsest. `segments` has each item's cluster in the
    finest cut, ascending from 0. ``levels[s]`` is the first cut where segment s starts a cluster.
    """
    source, ends = tree.get_source(context, "the silhouette"), _get_segment_ends(segments)
    n_cuts, levels = int(levels.max()) + 1, np.append(levels, 0).astype(np.int32)
    block_size = tree.get_block_size(_SILHOUETTE_BYTES * n_cuts, _MAX_SILHOUETTE_BLOCK_BYTES)
    for start in range(0, len(items), block_size * stride):
        end = min(start + block_size * stride, len(items))
        widths = np.empty((n_cuts, len(range(start, end, stride))))
        with progress_range(context, start / len(items), end / len(items)):
            context.compute_silhouettes(
                source, items, ends, levels, slice(start, end, stride), widths
            )
        _validate_finite(widths)
        yield widths


def _get_segment_ends(segments: Array) -> Array:
    ends: Array = np.bincount(segments).cumsum().astype(np.int32)[segments]
    return ends


def _validate_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        raise ValueError("a sum of distances overflows float64; divide the data by a constant")
