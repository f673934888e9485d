"""Conversion of inputs that exceed one block: the result, the errors and the peak memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import make_sample

import thetalink as tl
from thetalink._data.block_packing import pack_in_blocks
from thetalink._data.packing import binarize_strict
from thetalink._data.rows import standardize_rows, to_labeled_rows
from thetalink._distance.inputs import create_dataset


def to_mixed_frame(X):
    return pd.DataFrame(X).astype({1: "int64", 2: "float32", X.shape[1] - 1: "Int8"})


CONVERTERS = [to_mixed_frame, sp.csr_array, sp.csc_array, sp.coo_array]


def measure_peak_allocation(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize("shape", [(900, 1021), (70_001, 13), (41, 20_003)])
def test_blocks_equal_dense_packing(convert, shape):
    X = np.random.default_rng(0).random(shape) < 0.5
    X[::7], X[:, 4::5] = False, False
    storage = pack_in_blocks(convert(X), binarize_strict)
    assert np.array_equal(storage.values, tl.Bits(X)._storage.values)


@pytest.mark.parametrize("convert", CONVERTERS)
def test_peak_memory_is_below_one_byte_per_cell(convert):
    X = make_sample("uniform", 6000, 2048, 700)
    data = convert(X)
    for function in (tl.Bits, to_labeled_rows, lambda y: create_dataset(y, "jaccard", None, False)):
        assert measure_peak_allocation(lambda function=function: function(data)) < X.size


@pytest.mark.parametrize("convert", [pd.DataFrame, sp.csc_array])
@pytest.mark.parametrize("options", [{}, {"metric": "jaccard"}, {"theta": 0.3}])
@pytest.mark.parametrize("max_count", [1, 3])
def test_linkage_equals_that_of_the_array(convert, options, max_count):
    counts = np.random.default_rng(0).integers(0, max_count + 1, (200, 3000))
    X = np.minimum(counts, 1) if "theta" in options else counts
    for ties in ("input", "canonical"):
        actual = tl.linkage(convert(X), "average", ties=ties, **options)
        assert np.array_equal(actual, tl.linkage(X, "average", ties=ties, **options))


def test_frame_names_are_kept():
    frame = pd.DataFrame(make_sample("uniform", 300, 1000)).add_prefix("f").add_prefix("r", axis=0)
    bits = tl.Bits(frame)
    assert (bits.names, bits.feature_names) == (tuple(frame.index), tuple(frame.columns))


@pytest.mark.parametrize("convert", CONVERTERS)
def test_error_locates_cell_in_later_block(convert):
    X = np.ones((300, 1000), np.int8)
    X[290, 990] = 2
    with pytest.raises(ValueError, match="row 290, column 990 is 2"):
        tl.Bits(convert(X))
    with pytest.raises(ValueError, match="row 290, column 990 is 2"):
        tl.linkage(convert(X), metric="jaccard")


@pytest.mark.parametrize(("value", "threshold"), [(0.5, None), (0.4, 0.5), (1, 0)])
def test_duplicate_entries_are_summed(value, threshold):
    X = make_sample("uniform", 600, 1000, 600)
    coordinates = np.tile(np.nonzero(X), 2)
    matrix = sp.coo_array((np.full(coordinates.shape[1], value), coordinates), shape=X.shape)
    assert np.array_equal(tl.Bits(matrix, threshold), X)


@pytest.mark.parametrize("index", [-1, 1000])
def test_rejects_coordinates_outside_the_shape(index):
    matrix = sp.coo_array(np.ones((300, 1000), bool))
    matrix.col[5] = index
    with pytest.raises(ValueError, match="index"):
        tl.Bits(matrix)


def test_square_binary_frame_can_be_distances():
    distances = pd.DataFrame(1 - np.eye(600))
    assert tl.cluster(distances, metric="precomputed").linkage[-1, 2] == 1


@pytest.mark.parametrize("shape", [(70_001, 1), (70_001, 2), (3000, 100), (3, 70_000)])
@pytest.mark.parametrize("convert", [np.asfortranarray, sp.csr_array])
def test_standardization_equals_numpy(convert, shape):
    rng = np.random.default_rng(0)
    X, order = rng.normal(5, size=shape), rng.permutation(shape[0])
    expected = (X[order] - X[order].mean(axis=0)) / X[order].std(axis=0, ddof=1)
    assert np.array_equal(standardize_rows(convert(X), order, None)[0], expected)


def test_standardization_makes_one_copy_within_max_memory():
    X = make_sample("uniform", 4000, 1000)
    assert measure_peak_allocation(lambda: standardize_rows(X, None, None)) < 1.1 * 8 * X.size
    with pytest.raises(MemoryError, match=r"standardize.*32 MB.*max_memory"):
        standardize_rows(X, None, 10**7)


@pytest.mark.parametrize("convert", CONVERTERS)
def test_linkage_does_not_expand_its_input(convert):
    X = make_sample("uniform", 1000, 16_384, 5000)
    data = convert(X)
    assert measure_peak_allocation(lambda: tl.linkage(data, metric="jaccard")) < X.size


def test_standardized_copy_counts_toward_max_memory():
    points = np.random.default_rng(0).normal(size=(1000, 2000))  # 16 MB, which the core also packs.
    tl.linkage(points, max_memory="25MB")
    with pytest.raises(MemoryError, match="max_memory"):
        tl.linkage(points, standardize=True, max_memory="25MB")
