"""The height of the cut that produced a set of labels: recorded if possible, else inferred."""

import math
from typing import Any

import numpy as np

from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array


class CutLabels(np.ndarray[Any, np.dtype[np.int64]]):
    """The labels that `Tree.cut` returns: an array that also records the height of the cut.

    Copies and pickles keep `cut_height`. The results of computations are plain arrays.
    """

    # Infinite for a cut into k clusters, which limits no distance. None if unknown.
    cut_height: float | None

    @classmethod
    def from_array(cls, labels: Array, cut_height: float | None) -> CutLabels:
        result = labels.view(cls)
        result.cut_height = cut_height
        return result

    def __array_finalize__(self, original: Any) -> None:
        self.cut_height = getattr(original, "cut_height", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return CutLabels.from_array, (np.asarray(self), self.cut_height)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def infer_cut_height(tree: TreeData, row_clusters: Array) -> float:
    """Return the lowest height at which a cut of `tree` has the clusters in `row_clusters`.

    That height is safe whichever cut produced the clusters. `row_clusters` is -1 for an unassigned
    row. The result is infinite if no cut has the clusters, or if they are all single rows.
    """
    labels, split_merges = row_clusters[tree.leaf_order.leaves], tree.leaf_order.split_merges[1:]
    is_same, is_assigned = labels[1:] == labels[:-1], labels >= 0
    internal_merges = split_merges[is_same & is_assigned[1:]]
    n_clusters = len(np.unique(labels[is_assigned]))
    is_contiguous = len(internal_merges) == np.count_nonzero(is_assigned) - n_clusters
    if not is_contiguous or not len(internal_merges):
        return math.inf
    n_merges = int(internal_merges.max()) + 1
    if n_merges > tree.n_merges or (split_merges[~is_same] < n_merges).any():
        return math.inf
    return get_stop_height(tree, n_merges) or float(tree.heights[:n_merges].max())


def get_stop_height(tree: TreeData, n_merges: int) -> float | None:
    """Return `until_height` if the clustering stopped at that height after `n_merges` merges."""
    return tree.max_height if n_merges == tree.n_merges and tree.max_height < math.inf else None
