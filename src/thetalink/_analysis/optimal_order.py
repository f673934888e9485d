"""The order of the leaves that minimizes the sum of distances between adjacent leaves."""

from dataclasses import replace

import numpy as np

from thetalink._analysis.tree_data import TreeData
from thetalink._core import CoreContext
from thetalink._distance.inputs import create_input
from thetalink._linkage.planner import SourceInfo
from thetalink._runtime.memory import require_memory

_PURPOSE = "optimize_leaf_order"
_BYTES_PER_ITEM = 100  # the splits, the core's arrays and the temporary arrays of sorting
_THREAD_BYTES_PER_LEAF = 256  # two tl_path_lanes


def optimize_leaf_order(context: CoreContext, tree: TreeData) -> TreeData:
    """Return `tree` with the `is_swapped` that is optimal within each tree of its forest."""
    _limit_memory(context, tree)
    order = tree.leaf_order
    begins = order.starts[tree.n_rows :]
    ends = begins + order.sizes[tree.n_rows :]
    postorder = np.argsort(ends, stable=True)
    splits = np.column_stack([begins, order.starts[order.children[:, 1]], ends])
    results = np.empty(tree.n_merges, np.int8)
    source, items = tree.get_source(context, _PURPOSE), tree.item_indices[order.leaves]
    context.optimize_leaf_order(source, items, splits[postorder].astype(np.int32), results)
    is_swapped = np.empty(tree.n_merges, bool)
    is_swapped[postorder] = results
    ordered = replace(tree, is_swapped=is_swapped)
    ordered.cache_source(source)
    return ordered


def require_ordering_memory(n_leaves: int, budget: int | None, other_bytes: int = 0) -> int:
    """Return `other_bytes` plus the matrix of one tree. Raise MemoryError if that does not fit."""
    n_bytes = 4 * n_leaves**2 + other_bytes
    hint = "Raise max_memory, or stop early with until_k=, which gives smaller trees."
    require_memory(n_bytes, f"ordering a tree of {n_leaves:,} leaves", hint, budget)
    return n_bytes


def _limit_memory(context: CoreContext, tree: TreeData) -> None:
    """Raise MemoryError if one thread exceeds the budget, or else limit the threads to it."""
    source, copy_bytes, _, _ = create_input(context, tree.get_dataset(_PURPOSE), "single")
    n_leaves = int(tree.leaf_order.sizes.max())
    thread_bytes = _THREAD_BYTES_PER_LEAF * n_leaves
    source_bytes = copy_bytes + SourceInfo.from_source(source, copy_bytes).layout_bytes
    other_bytes = thread_bytes + source_bytes + _BYTES_PER_ITEM * tree.n_items
    n_bytes = require_ordering_memory(n_leaves, tree.memory_budget, other_bytes)
    context.limit_threads(1 + (tree.memory_budget - n_bytes) // thread_bytes)
