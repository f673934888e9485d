"""Agreement between two trees, or two cuts, of the same rows."""

import math

import numpy as np

from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array


def hash_clusters(tree: TreeData) -> Array:
    """Return a hash of the members of each merged cluster, except the cluster of all rows.

    The hash is the sum, modulo 2^64, of a fixed random key for each member.
    """
    leaf_order = tree.leaf_order
    keys = np.random.default_rng(0).integers(0, 2**64, tree.n_rows, np.uint64)
    prefix_sums = np.cumulative_sum(keys[leaf_order.leaves], include_initial=True)
    starts, sizes = leaf_order.starts[tree.n_rows :], leaf_order.sizes[tree.n_rows :]
    hashes: Array = (prefix_sums[starts + sizes] - prefix_sums[starts])[sizes < tree.n_items]
    return hashes


def compute_shared_fraction(first_hashes: Array, second_hashes: Array) -> float:
    """Return the fraction of clusters that two results of `hash_clusters` have in common."""
    max_count = max(len(first_hashes), len(second_hashes))
    shared_count = len(np.intersect1d(first_hashes, second_hashes, assume_unique=True))
    return shared_count / max_count if max_count else 1.0


def compute_adjusted_rand(first_labels: Array, second_labels: Array) -> float:
    """Return Hubert and Arabie's (1985) index, over the rows that both cuts assign."""
    is_assigned = (first_labels >= 0) & (second_labels >= 0)
    first, second = first_labels[is_assigned], second_labels[is_assigned]
    n_pairs, n_first, n_second = math.comb(len(first), 2), _count_pairs(first), _count_pairs(second)
    n_both = _count_pairs(first * (second.max(initial=0) + 1) + second)
    denominator = (n_first + n_second) * n_pairs - 2 * n_first * n_second
    return 2 * (n_both * n_pairs - n_first * n_second) / denominator if denominator else 1.0


def _count_pairs(labels: Array) -> int:
    """Return the number of pairs of rows with equal labels."""
    sizes = np.unique_counts(labels).counts
    return int((sizes * (sizes - 1)).sum()) // 2
