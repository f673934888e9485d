"""The cells of a heatmap: the data in leaf order, averaged over bins of rows and features.

The data is read in chunks, so that temporary arrays stay small and Ctrl-C is handled promptly.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from thetalink._analysis.leaf_order import LeafOrder
from thetalink._data import selection, storage
from thetalink._data.arrays import Array, Matrix
from thetalink._data.bits import Bits
from thetalink._distance.precomputed import get_row_offset
from thetalink._linkage.api import linkage
from thetalink._runtime.futures import wait_for_result

MAX_ROW_BINS, MAX_COLUMN_BINS = 800, 1200  # at most one bin per pixel
# Ordering the features takes about a second at these limits.
MAX_CLUSTERED_FEATURES, MAX_FEATURES = 5000, 50_000
_MAX_PROFILE_LENGTH = 128  # A feature's profile is its mean in each of this many bins of rows.
_VALUES_PER_CHUNK = 1 << 20
_PROFILES_PER_CHUNK = 500
_MIN_MEMORY_BUDGET = 32_000_000  # Rendering the image takes more than this.


class HeatmapData(NamedTuple):
    means: Array  # shape (row bins, column bins)
    features: Array  # the indices of the displayed features, from left to right
    # The tree of the features, if all of them were clustered.
    feature_linkage: Array | None = None
    feature_order: LeafOrder | None = None
    # From `cell_classes.py`: the fraction of each cell that is in each class, shaped like `means`.
    classes: dict[str, Array] | None = None


def bin_distances(condensed: Array, items: Array) -> Array:
    """Return the mean distance between bins of `items`, excluding each item's self-distance."""
    n_items, (bins, sizes) = len(items), _assign_bins(items, MAX_ROW_BINS)
    sums = np.zeros((len(sizes), len(sizes)))
    for item in range(n_items - 1):
        offset = get_row_offset(n_items, item)
        distances = condensed[offset + item + 1 : offset + n_items]
        sums[bins[item]] += np.bincount(bins[item + 1 :], distances, len(sizes))
    means: Array = (sums + sums.T) / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
    return means


def bin_rows(
    rows: Bits | Matrix,
    items: Array,
    cluster_features: bool,
    threads: int | None,
    memory_budget: int,
) -> HeatmapData:
    """Return the heatmap of `rows`, taken in the order of `items`."""
    is_binary = isinstance(rows, Bits)
    if isinstance(rows, Bits) and rows._storage.starts is not None:
        rows = storage.to_csr(rows._storage, rows.shape[1])
    features = _select_features(rows)
    permutation, feature_linkage, feature_order = np.arange(len(features)), None, None
    if cluster_features and 2 < len(features) <= MAX_FEATURES:
        # The profiles get a third of the budget, as do their copies and their linkage.
        max_bytes = max(memory_budget, _MIN_MEMORY_BUDGET) // 3
        profile_length = min(max_bytes // (8 * len(features)), _MAX_PROFILE_LENGTH)
        profiles = _compute_profiles(rows, features, items, profile_length)
        if is_binary:  # Without the square root, frequent features dominate the distances.
            np.sqrt(profiles, out=profiles)
        if np.isfinite(magnitude := max(profiles.max(), -profiles.min())):
            profiles /= magnitude or 1
            profiles -= profiles.mean(axis=0)
            permutation, feature_linkage, feature_order = _order_features(
                profiles, threads, max_bytes
            )
    means = compute_cell_means(rows, features[permutation], items)
    return HeatmapData(means, features[permutation], feature_linkage, feature_order)


def compute_cell_means(rows: Bits | Matrix, features: Array, items: Array) -> Array:
    """Return the mean of each bin of `items` by each bin of `features`, both in display order."""
    ascending = np.sort(features)
    bins, sizes = _assign_bins(np.searchsorted(ascending, features), MAX_COLUMN_BINS)
    row_means = _iter_bin_means(rows, ascending, items, MAX_ROW_BINS)
    return np.array([np.bincount(bins, row) / sizes for row in row_means])


def _compute_bin_bounds(count: int, max_bins: int) -> Array:
    """Split range(count) into bins whose sizes differ by at most one."""
    n_bins = min(count, max_bins)
    return np.arange(n_bins + 1) * count // n_bins


def _assign_bins(permutation: Array, max_bins: int) -> tuple[Array, Array]:
    """Split `permutation` into bins. Return the bin of each index and the size of each bin."""
    sizes = np.diff(_compute_bin_bounds(len(permutation), max_bins))
    bins = np.empty(len(permutation), np.intp)
    bins[permutation] = np.repeat(np.arange(len(sizes)), sizes)
    return bins, sizes


def _select_features(rows: Bits | Matrix) -> Array:
    """Return the ascending indices of the features to display.

    Wide binary or sparse data keeps at most the MAX_FEATURES most frequent non-empty features.
    """
    if rows.shape[1] <= MAX_COLUMN_BINS or isinstance(rows, np.ndarray):
        return np.arange(rows.shape[1])
    if isinstance(rows, Bits):
        counts = rows.feature_counts()
        features, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        features, counts = _count_unique(rows.indices)
    if not len(features):
        return np.arange(MAX_COLUMN_BINS)
    return np.sort(features[np.argsort(-counts, kind="stable")[:MAX_FEATURES]])


def _count_unique(indices: Array) -> tuple[Array, Array]:
    """Return `np.unique(indices, return_counts=True)` without sorting a copy of all `indices`."""
    values, counts = indices[:0], np.zeros(0, np.int64)
    for start in range(0, len(indices), _VALUES_PER_CHUNK):
        chunk = indices[start : start + _VALUES_PER_CHUNK]
        chunk_values, chunk_counts = np.unique(chunk, return_counts=True)
        new_values = np.setdiff1d(chunk_values, values, assume_unique=True)
        positions = np.searchsorted(values, new_values)
        values, counts = np.insert(values, positions, new_values), np.insert(counts, positions, 0)
        counts[np.searchsorted(values, chunk_values)] += chunk_counts
    return values, counts


def _iter_bin_means(
    rows: Bits | Matrix, features: Array, items: Array, max_bins: int
) -> Iterator[Array]:
    """Yield the means of `features` in each bin of `items`."""
    n_values = rows.shape[0] * rows.shape[1] // 8 if isinstance(rows, Bits) else rows.size
    step = max(_VALUES_PER_CHUNK * rows.shape[0] // max(n_values, 1), 1)
    for start, stop in pairwise(_compute_bin_bounds(len(items), max_bins).tolist()):
        sums = np.zeros(len(features))
        for chunk_start in range(start, stop, step):
            sums += _sum_rows(rows, features, items[chunk_start : min(chunk_start + step, stop)])
        yield sums / (stop - start)


def _sum_rows(rows: Bits | Matrix, features: Array, items: Array) -> Array:
    sums: Array
    if isinstance(rows, Bits):
        chunk = selection.take_rows(rows._storage, rows.shape[1], items)
        sums = selection.count_features(chunk, rows.shape[1])[features]
    elif isinstance(rows, np.ndarray):
        sums = rows[items].sum(axis=0, dtype=np.float64)
    else:  # A sparse matrix can be too wide for an array with one element per column.
        matrix = rows[items]
        columns = np.searchsorted(features, matrix.indices).clip(max=len(features) - 1)
        is_selected = features[columns] == matrix.indices
        sums = np.bincount(columns[is_selected], matrix.data[is_selected], len(features))
    return sums


def _compute_profiles(rows: Bits | Matrix, features: Array, items: Array, max_bins: int) -> Array:
    """Return the mean of each feature in each bin of `items`, with one row per feature."""
    means = np.empty((min(len(items), max_bins), len(features)))
    for index, bin_means in enumerate(_iter_bin_means(rows, features, items, max_bins)):
        means[index] = bin_means
    return means.T


def _order_features(
    profiles: Array, threads: int | None, max_bytes: int
) -> tuple[Array, Array | None, LeafOrder | None]:
    """Return a permutation of the features by Ward linkage, with the linkage and its leaf order.

    Above MAX_CLUSTERED_FEATURES, a sample is clustered, each feature is placed with its nearest
    sampled feature, and only the permutation is returned.
    """
    sample = profiles[_compute_bin_bounds(len(profiles), MAX_CLUSTERED_FEATURES)[:-1]]
    Z = _cluster_profiles(sample, threads, max_bytes)
    order = LeafOrder.from_merges(Z, np.ones(len(sample), bool))
    if len(sample) == len(profiles):
        return order.leaves, Z, order
    # The nearest s to x maximizes x.s - |s|^2 / 2.
    sample = sample[order.leaves].astype(np.float32)
    half_norms = (sample * sample).sum(axis=1) / 2
    nearest = []
    for chunk in np.array_split(profiles, len(profiles) // _PROFILES_PER_CHUNK + 1):
        scores = chunk.astype(np.float32) @ sample.T
        scores -= half_norms
        nearest.append(scores.argmax(axis=1))
        del scores  # Free it before the next product is allocated.
    return np.argsort(np.concatenate(nearest), kind="stable"), None, None


def _cluster_profiles(profiles: Array, threads: int | None, max_memory: int) -> Array:
    """Run Ward linkage in another thread, so that the caller's `last_run` does not change."""
    # A zero column keeps a square array from being reported as a distance matrix.
    points = np.pad(profiles, [(0, 0), (0, int(profiles.shape[0] == profiles.shape[1]))])
    is_cancelled = threading.Event()

    def raise_if_cancelled(_fraction: float) -> None:
        if is_cancelled.is_set():
            raise CancelledError

    run_linkage = partial(
        linkage, threads=threads, max_memory=max_memory, progress=raise_if_cancelled
    )
    with ThreadPoolExecutor(1) as executor:
        try:
            return wait_for_result(executor.submit(run_linkage, points, "ward", "euclidean"))
        finally:
            is_cancelled.set()  # On Ctrl-C, the executor waits for the thread to stop.
