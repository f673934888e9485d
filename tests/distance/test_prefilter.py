"""The threshold filters on bit-sliced tiles select the same pairs as a sweep over all distances."""

from functools import cache

import numpy as np
import pytest
from plans import run_linkage
from samples import make_sample

import thetalink as tl
from thetalink._core import Source
from thetalink._linkage.plan import Store
from thetalink._runtime.context import execution_context

ROW_COUNT = 8300  # enough for the miss filter, and the last tile is partial
SAMPLE_STEP = 8  # the pairs of every such row are compared with all its distances


def make_variable_density(width):
    rng = np.random.default_rng(width)
    densities = rng.random((ROW_COUNT, 1), np.float32) * (255 * rng.random(width, np.float32))
    return rng.integers(0, 256, (ROW_COUNT, width), np.uint8) < densities


GENERATORS = {
    "sparse": lambda: make_sample("clustered", ROW_COUNT, 1024, 40),
    "dense": lambda: make_variable_density(1216),
    "wide": lambda: (
        make_sample("clustered", ROW_COUNT, 4096, 80) | (np.arange(ROW_COUNT) % 50 == 0)[:, None]
    ),
    "complemented": lambda: make_sample("clustered", ROW_COUNT, 1024, 40) ^ (np.arange(1024) > 700),
    "tied": lambda: make_sample("baskets", ROW_COUNT, 4096),
    "near-clonal": lambda: make_sample("giant", ROW_COUNT, 1024, 30),
    "nested": lambda: make_sample("nested", ROW_COUNT, 1024),
    "empty-rows": lambda: (
        make_sample("clustered", ROW_COUNT, 1024, 12) & (np.arange(ROW_COUNT) % 100 > 0)[:, None]
    ),
}


@cache
def make_words(kind):
    return np.packbits(GENERATORS[kind](), axis=1, bitorder="little").view(np.uint64)


def create_source(queries, columns, formula):
    sides = [(np.ascontiguousarray(words), None, len(words)) for words in (queries, columns)]
    return Source("packed", *sides, 64 * columns.shape[1], formula, 1, 0)


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize("formula", ["t", "mismatches"])
@pytest.mark.parametrize("kind", GENERATORS)
def test_filter_selects_every_pair_below_either_threshold(kind, formula):
    words, rows = make_words(kind), np.arange(ROW_COUNT, dtype=np.int32)
    rng, sample = np.random.default_rng(0), rows[::SAMPLE_STEP]
    distances = np.empty((len(sample), ROW_COUNT))
    counts, min_ranks = np.empty((2, ROW_COUNT), np.int32)
    pairs = np.empty((2_000_000, 2), np.int32)
    with execution_context(2, None) as context:
        sample_source = create_source(words[sample], words, formula)
        context.compute_distances(sample_source, None, False, distances.reshape(-1))
        # Each threshold equals one of the row's distances, or is the next larger number.
        thresholds = distances.min(axis=0, initial=np.inf, where=sample[:, None] != rows)
        thresholds[::3] = np.nextafter(thresholds[::3], np.inf)
        thresholds[rng.choice(sample, 5)] = -np.inf, 0, 1, 1.5, np.inf
        source = create_source(words, words, formula)
        pair_count = context.find_links(source, thresholds, rows, rows, counts, min_ranks, pairs)
    assert pair_count <= len(pairs)
    pairs = pairs[:pair_count]
    pairs = pairs[pairs[:, 0] % SAMPLE_STEP == 0]
    is_expected = distances < np.maximum.outer(thresholds[sample], thresholds)
    expected = np.argwhere(is_expected & (sample[:, None] < rows)) * [SAMPLE_STEP, 1]
    assert np.array_equal(pairs[np.lexsort(pairs.T[::-1])], expected)
    is_neighbor = (distances < thresholds[sample, None]) & (sample[:, None] != rows)
    assert np.array_equal(counts[sample], is_neighbor.sum(axis=1))


@pytest.mark.parametrize("kind", GENERATORS)
def test_frontier_equals_dense_prim(kind):
    words = make_words(kind)
    bits = tl.Bits.from_packed(words.view(np.uint8), 64 * words.shape[1], "little")
    actual = run_linkage(bits, "single", store=Store.FRONTIER, threads=3).linkage
    assert np.array_equal(actual, run_linkage(bits, "single", store=Store.DENSE_PRIM).linkage)
