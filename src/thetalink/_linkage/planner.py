"""Selects the algorithm and the store for a job, and rejects a job that cannot fit in memory."""

import math
from typing import NamedTuple, Self

import numpy as np

from thetalink import _core
from thetalink._linkage.methods import Algorithm, MethodSpec
from thetalink._linkage.options import ExecutionOptions
from thetalink._linkage.plan import Plan, Store
from thetalink._runtime import memory
lazy from thetalink._linkage import density
lazy from thetalink._linkage.bounded.rounds import get_min_working_bytes

# The peak size of the engine's per-item arrays, in C and Python together.
_BYTES_PER_ITEM = 400
# One thread's scratch memory, for a batch of queries or for merging neighbor lists.
_BATCH_BYTES_PER_ITEM, _MAX_BATCH_BYTES, _MERGE_BYTES_PER_ITEM = 256, 6 << 20, 6
# Not counted against the budget, because the interpreter's own use varies by more.
_UNCOUNTED_BYTES = 1 << 20
# The bounded engine's working memory. More would save one sweep at best, and page faults on it
# would cost as much. With until_height= the lists stay short.
_USEFUL_BYTES, _USEFUL_BYTES_PER_ITEM, _EARLY_STOP_BYTES_PER_ITEM = 1_100_000_000, 7500, 4000
# The index that prunes later sweeps takes about 5 bytes per set bit. Denser rows gain nothing.
_MAX_INDEX_BYTES_PER_ITEM = 640
# With fewer items, building the whole tree is as fast as stopping at until_height=.
_MIN_ITEMS_FOR_EARLY_STOP = 5000
# With more items, the bounded engine is faster than the row cache and far smaller.
_MAX_ITEMS_TO_PREFER_ROW_CACHE = 30_000
# Prim's frontier is faster than its dense store from this cost of one item against all others.
# Costs are in bytes of a packed row; those of the other layouts are fitted to the measured
# break-even sizes (about 3,500 points of 10 coordinates, and 2,000 precomputed items).
_MIN_FRONTIER_ROW_COST = 110_000
_COORDINATE_COST, _PRECOMPUTED_PAIR_COST, _SPARSE_PAIR_COST = 3, 55, 1000
# The row cache computes each distance about three times, and streams the data for every row.
# From this many coordinates, set bits or categorical bytes per item, it is faster to fill the
# matrix first.
_MIN_EXPENSIVE_COORDINATES, _MIN_EXPENSIVE_SET_BITS, _MIN_EXPENSIVE_PLANE_BYTES = 32, 2500, 1024
# With fewer items, the deferred chain's neighbor lists cost more time than its smaller rows save.
_MIN_ITEMS_TO_DEFER_PAIRS = 12_000
# Rows with missing cells have tiles below this width. Categorical tiles also store a 16-bit count
# per item and reference row, twice; see csrc/source/masked/references.h.
_MAX_TILED_FEATURES, _MAX_REFERENCES, _ITEMS_PER_REFERENCE = 1 << 16, 512, 16
# A sparse source's tiles take this much per set bit. Points are padded to whole strips.
_SPARSE_BYTES_PER_SET_BIT, _POINT_STRIP_ROWS = 80, 32


class SourceInfo(NamedTuple):
    """What the planner needs to know about the data."""

    n_items: int
    layout_bytes: int = 0  # for the core's own layout of the data
    copy_bytes: int = 0  # held by a converted copy of the input
    pair_cost: int = 1  # relative; see _MIN_FRONTIER_ROW_COST
    has_expensive_pairs: bool = False  # whether the row cache is slower than a full matrix

    @classmethod
    def from_source(cls, source: _core.Source, copy_bytes: int) -> Self:
        n_items, layout, values = source.n_items, source.layout, source.values
        if source.is_precomputed:
            return cls(n_items, 0, copy_bytes, _PRECOMPUTED_PAIR_COST)
        if layout == "sparse":
            tile_bytes = _SPARSE_BYTES_PER_SET_BIT * len(values)
            return cls(n_items, tile_bytes, copy_bytes, _SPARSE_PAIR_COST)
        row_bytes = values.nbytes // n_items
        if layout == "packed":
            tile_bytes = row_bytes * (n_items + _core.TILE_ROWS)
            return cls(n_items, tile_bytes, copy_bytes, row_bytes, _has_dense_rows(source))
        if layout in ("masked", "categorical"):
            is_masked = layout == "masked"
            n_references = 0 if is_masked else min(n_items // _ITEMS_PER_REFERENCE, _MAX_REFERENCES)
            n_tiled = (n_items + _core.TILE_ROWS) * (source.n_features < _MAX_TILED_FEATURES)
            is_expensive = (
                _has_dense_rows(source) if is_masked else row_bytes >= _MIN_EXPENSIVE_PLANE_BYTES
            )
            tile_bytes = (row_bytes + 4 * n_references) * n_tiled
            return cls(n_items, tile_bytes, copy_bytes, row_bytes, is_expensive)
        strip_bytes = row_bytes * (n_items + _POINT_STRIP_ROWS)
        is_wide = source.n_features >= _MIN_EXPENSIVE_COORDINATES
        return cls(n_items, strip_bytes, copy_bytes, _COORDINATE_COST * source.n_features, is_wide)


def create_plan(
    source: SourceInfo,
    method: MethodSpec,
    options: ExecutionOptions,
    memory_limit: int,
    recorded: Plan | None = None,
) -> Plan:
    """Return the plan for a job on a machine that allows `memory_limit` bytes. A pure function.

    A resumed job keeps its `recorded` working memory, on which its ties depend.
    """
    n_items = source.n_items
    # SciPy copies the input too, so the default budget excludes the copy: a job that fits with
    # SciPy must get SciPy's ties.
    budget = min(options.max_memory or memory_limit // 2 + source.copy_bytes, memory_limit)
    thread_bytes = max(
        min(_BATCH_BYTES_PER_ITEM * n_items, _MAX_BATCH_BYTES), _MERGE_BYTES_PER_ITEM * n_items
    )
    fixed_bytes = source.copy_bytes + source.layout_bytes + _BYTES_PER_ITEM * n_items + thread_bytes
    fixed_bytes = max(fixed_bytes - _UNCOUNTED_BYTES, 0)

    if recorded:
        algorithm, store, working_bytes = recorded[:3]
        budget = min(max(recorded.budget or budget, fixed_bytes + working_bytes), memory_limit)
    else:
        algorithm, store, working_bytes = _select_path(
            source, method, options, budget - fixed_bytes
        )
    remaining_bytes = budget - fixed_bytes - working_bytes
    if remaining_bytes < 0:
        job = f"{method.name} linkage of {n_items:,} rows"
        hint = _get_memory_hint(method, store, is_resumed=recorded is not None)
        memory.require_memory(fixed_bytes + working_bytes, job, hint, budget)

    # The core frees its layout of the data before it allocates the store beside the matrix.
    matrix_bytes = max(4 * n_items * n_items - min(source.layout_bytes, working_bytes), 0)
    precompute_matrix = (
        source.has_expensive_pairs
        and store in (Store.ROW_CACHE, Store.SUMS)
        and matrix_bytes <= remaining_bytes
    )
    remaining_bytes -= matrix_bytes * precompute_matrix
    index_bytes = 0
    if algorithm is Algorithm.BOUNDED:  # three more threads gain more, and so may further ones
        spare_bytes = max(remaining_bytes - 3 * thread_bytes, 0)
        index_bytes = min(spare_bytes // 2, _MAX_INDEX_BYTES_PER_ITEM * n_items)
    remaining_bytes -= index_bytes
    if store is Store.SUMS:  # DIANA's optional cache of square rows; the other half is for threads
        working_bytes = min(8 * n_items * n_items, remaining_bytes // 2)
        remaining_bytes -= working_bytes
    max_threads = 1 + remaining_bytes // thread_bytes
    defer_pairs = (
        algorithm is Algorithm.NN_CHAIN
        and n_items >= _MIN_ITEMS_TO_DEFER_PAIRS
        and source.layout_bytes > 0  # precomputed distances can be negative
        and not source.has_expensive_pairs
    )
    return Plan(
        algorithm,
        store,
        working_bytes,
        max_threads,
        budget,
        precompute_matrix,
        defer_pairs,
        index_bytes,
    )


def _select_path(
    source: SourceInfo, method: MethodSpec, options: ExecutionOptions, available_bytes: int
) -> tuple[Algorithm, Store, int]:
    """Return the algorithm, its store and the store's memory."""
    n_items, algorithm = source.n_items, method.algorithm
    has_max_height = options.until_height is not None and options.until_height < math.inf
    if algorithm is Algorithm.DIANA:
        return algorithm, Store.SUMS, 0
    if algorithm is Algorithm.KRUSKAL:
        return algorithm, Store.LINKS, density.get_working_bytes(n_items)
    if algorithm is Algorithm.PRIM and options.algorithm != "heap":
        is_large = n_items * source.pair_cost >= _MIN_FRONTIER_ROW_COST
        return algorithm, Store.FRONTIER if is_large else Store.DENSE_PRIM, 0

    row_cache_bytes = _core.get_max_row_cache_bytes(n_items)
    stops_early = has_max_height and n_items >= _MIN_ITEMS_FOR_EARLY_STOP
    prefers_row_cache = not stops_early and (
        options.prefers_scipy_ties
        or n_items <= _MAX_ITEMS_TO_PREFER_ROW_CACHE
        or source.layout_bytes == 0  # the distances are in memory already
    )
    if (
        method.reduction is None
        or options.algorithm == "chain"
        or (
            options.algorithm == "auto" and prefers_row_cache and row_cache_bytes <= available_bytes
        )
    ):
        return algorithm, Store.ROW_CACHE, row_cache_bytes

    if stops_early:
        useful_bytes = _EARLY_STOP_BYTES_PER_ITEM * n_items
    else:
        useful_bytes = _USEFUL_BYTES + _USEFUL_BYTES_PER_ITEM * n_items
    working_bytes = min(available_bytes * 15 // 16, useful_bytes)  # the rest is for more threads
    return (
        Algorithm.BOUNDED,
        Store.NEIGHBOR_LISTS,
        max(working_bytes, get_min_working_bytes(n_items)),
    )


def _get_memory_hint(method: MethodSpec, store: Store, is_resumed: bool) -> str:
    if is_resumed:
        return "The checkpoint requires that amount; resume it on a larger machine."
    if store is not Store.ROW_CACHE:
        return "Raise max_memory."
    alternative = "method='average' or 'ward'" if method.reduction is None else "algorithm='auto'"
    return f"Raise max_memory, or use {alternative}, which needs far less."


def _has_dense_rows(source: _core.Source) -> bool:
    if source.n_features < _MIN_EXPENSIVE_SET_BITS:
        return False
    sample = source.values[:: source.n_items // 16 + 1]
    # The core complements majority features, so differences between rows bound the work too.
    differences = sample ^ np.roll(sample, 1, axis=0)
    n_set_bits = min(int(np.bitwise_count(words).sum()) for words in (sample, differences))
    return n_set_bits >= _MIN_EXPENSIVE_SET_BITS * len(sample)
