"""An order of the leaves in which every cluster is a contiguous range.

No function here is recursive, because a tree can be as deep as it has rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thetalink._data.arrays import Array


def find_row_roots(merges: Array, n_rows: int) -> Array:
    """Return the root node of each row after `merges`, by pointer jumping."""
    ancestors = _find_parents(merges[:, :2].astype(np.intp), n_rows)
    merge_ancestors = ancestors[n_rows:] - n_rows
    while not np.array_equal(jumped := merge_ancestors[merge_ancestors], merge_ancestors):
        merge_ancestors = jumped
    ancestors[n_rows:] = merge_ancestors + n_rows
    roots: Array = ancestors[ancestors[:n_rows]]
    return roots


def _find_parents(children: Array, n_rows: int) -> Array:
    """Return the parent of each node. A root is its own parent."""
    parents = np.arange(n_rows + len(children))
    parents[children[:, 0]] = parents[children[:, 1]] = np.arange(n_rows, len(parents))
    return parents


def _sum_over_ancestors(values: Array, parents: Array) -> Array:
    """Return each node's value plus those of its ancestors, by pointer jumping."""
    root_values = np.where(parents == np.arange(len(parents)), values, 0)
    sums: Array = values - root_values
    ancestors = parents
    while not np.array_equal(jumped := ancestors[ancestors], ancestors):
        sums += sums[ancestors]
        ancestors = jumped
    sums += root_values[ancestors]
    return sums


class LeafOrder(NamedTuple):
    """Node ids are SciPy's, and a position is an index into `leaves`.

    The trees of a forest are consecutive. `from_merges` puts the smaller child of each merge on the
    left, which the statistics require; an order from `swap_children` is for display only.
    """

    children: Array  # by merge: the left and the right node
    sizes: Array  # by node
    starts: Array  # by node: the position of its first leaf
    roots: Array
    leaves: Array  # by position: the row index
    # By position: the merge whose right child starts there, or the merge count where a root starts.
    split_merges: Array

    @classmethod
    def from_merges(cls, merges: Array, is_kept: Array) -> LeafOrder:
        """Order the rows in the mask `is_kept` by `merges`, a linkage matrix without padding."""
        n_rows, n_merges = len(is_kept), len(merges)
        sizes = np.concatenate([np.ones(n_rows, np.int64), merges[:, 3].astype(np.int64)])
        children = merges[:, :2].astype(np.int64)
        needs_swap = sizes[children[:, 0]] > sizes[children[:, 1]]
        children[needs_swap] = children[needs_swap, ::-1]
        is_root = np.concatenate([is_kept, np.ones(n_merges, bool)])
        is_root[children] = False
        return cls._from_children(children, sizes, np.flatnonzero(is_root), is_kept)

    def swap_children(self, is_swapped: Array) -> LeafOrder:
        """Mirror the merges in the mask `is_swapped`, and sort the trees by size as plots do."""
        children = np.where(is_swapped[:, None], self.children[:, ::-1], self.children)
        roots = self.roots[np.argsort(self.sizes[self.roots], stable=True)]
        is_kept = np.bincount(self.leaves, minlength=self.n_rows) > 0
        return self._from_children(children, self.sizes, roots, is_kept)

    @classmethod
    def _from_children(
        cls, children: Array, sizes: Array, roots: Array, is_kept: Array
    ) -> LeafOrder:
        n_rows, n_merges = len(is_kept), len(children)
        offsets = np.zeros(n_rows + n_merges, np.int64)  # relative to the start of the parent
        offsets[roots] = sizes[roots].cumsum() - sizes[roots]
        offsets[children[:, 1]] = sizes[children[:, 0]]
        starts = _sum_over_ancestors(offsets, _find_parents(children, n_rows))

        leaves = np.empty(np.count_nonzero(is_kept), np.int64)
        leaves[starts[:n_rows][is_kept]] = np.flatnonzero(is_kept)
        split_merges = np.full(len(leaves), n_merges)
        split_merges[starts[children[:, 1]]] = np.arange(n_merges)
        return cls(children, sizes, starts, roots, leaves, split_merges)

    @property
    def n_rows(self) -> int:
        return len(self.sizes) - len(self.children)

    def count_merged_pairs(self) -> Array:
        """Return the number of pairs of rows that each merge joins."""
        counts: Array = self.sizes[self.children].prod(axis=1)
        return counts

    def compute_depths(self) -> Array:
        """Return the number of nodes on the path from each node to its root."""
        parents = _find_parents(self.children, self.n_rows)
        return _sum_over_ancestors(np.ones_like(self.sizes), parents)

    def get_position_labels(self, n_merges: int) -> Array:
        """Return the cluster of each position after `n_merges` merges, numbered from the left."""
        return np.cumsum(self.split_merges >= n_merges) - 1

    def reduce_subtrees(
        self,
        leaf_values: Array,
        combine: Callable[[Any, Any], Any],
        merge_values: Array | None = None,
    ) -> Array:
        """Return a value for each node: `combine` of those of its children and of its merge."""
        values = leaf_values.tolist()
        lefts, rights = self.children.T.tolist()
        if merge_values is None:
            for left, right in zip(lefts, rights, strict=True):
                values.append(combine(values[left], values[right]))
        else:
            for left, right, value in zip(lefts, rights, merge_values.tolist(), strict=True):
                values.append(combine(combine(values[left], values[right]), value))
        return np.array(values)
