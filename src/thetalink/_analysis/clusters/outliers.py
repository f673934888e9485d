"""Detection of a cut that leaves one cluster and separates only outliers from it."""

from typing import NamedTuple

import numpy as np

from thetalink._analysis.cut import count_large_clusters
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array

# The minimum size of the largest cluster and the maximum size of each other, as fractions of the
# rows. A cluster of one or two rows is always an outlier.
_MIN_MAIN_FRACTION, _MAX_OUTLIER_FRACTION = 0.9, 0.01


class OutlierCut(NamedTuple):
    outlier_count: int  # the rows outside the largest cluster
    # With this `min_size`, a cut has as many clusters and all are larger than the outlier
    # clusters. None if the tree has no such cut.
    min_size: int | None


def detect_outlier_cut(tree: TreeData, labels: Array) -> OutlierCut | None:
    """Return an OutlierCut if the integer `labels` have one main cluster and only tiny others."""
    sizes = np.sort(np.unique_counts(labels[labels >= 0]).counts).tolist()
    if not is_outlier_cut(tree, sizes):
        return None
    min_size = 2 * _get_max_outlier_size(tree)
    while min_size > sizes[-2] and len(sizes) not in count_large_clusters(tree, min_size):
        min_size //= 2
    return OutlierCut(sum(sizes[:-1]), min_size if min_size > sizes[-2] else None)


def is_outlier_cut(tree: TreeData, ascending_sizes: list[int]) -> bool:
    """Return whether clusters of these sizes are one main cluster and only tiny others."""
    return (
        len(ascending_sizes) > 1
        and ascending_sizes[-1] >= _MIN_MAIN_FRACTION * tree.n_items
        and ascending_sizes[-2] <= _get_max_outlier_size(tree)
    )


def _get_max_outlier_size(tree: TreeData) -> int:
    return max(int(_MAX_OUTLIER_FRACTION * tree.n_items), 2)
