"""Construction of Categorical and of Bits with missing cells, and operations on their rows."""

import hashlib
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from missing_cells import make_cells, make_rows

import thetalink as tl

CELLS = make_cells(40, 30, 300, 0.2)
IS_MISSING = np.isnan(CELLS)
NUMBERS = np.nan_to_num(CELLS, nan=-1).astype(np.int64)
TEXTS = np.where(IS_MISSING, "", NUMBERS.astype(str))
OBJECTS = np.where(IS_MISSING, None, NUMBERS.astype(object))
COLUMNS = {f"locus{j}": column.tolist() for j, column in enumerate(OBJECTS.T)}


def decode(rows):
    """Return the text of each cell, or "" where it is missing."""
    columns = enumerate(rows.toarray().T)
    return np.array([np.append("", rows.get_categories(j).astype(str))[c] for j, c in columns]).T


@pytest.mark.parametrize(
    ("data", "missing_values"),
    [
        (CELLS, ()),
        (np.asfortranarray(CELLS, np.float32), ()),
        (NUMBERS, (-1,)),
        (NUMBERS.astype(">i2"), ["-1", "LNF", 10**30]),
        (NUMBERS.astype(str), -1),
        (NUMBERS.astype(bytes), (b"-1",)),
        (TEXTS.astype(np.dtypes.StringDType()), ()),
        (np.ma.array(np.where(IS_MISSING, 0.5, CELLS), mask=IS_MISSING), ()),
        (OBJECTS.tolist(), ()),
        (np.where(np.arange(40)[:, None] % 2, TEXTS.astype(object), CELLS.astype(object)), ()),
        (pd.DataFrame(CELLS), ()),
        (pd.DataFrame(COLUMNS, dtype="Int64"), ()),
        (pd.DataFrame(COLUMNS, dtype="category"), ()),
        (pd.DataFrame(COLUMNS, dtype="string"), ()),
        (pl.DataFrame(COLUMNS), ()),
        (pa.table(COLUMNS), ()),
    ],
)
def test_every_input_type_keeps_its_cells(data, missing_values):
    rows = tl.Categorical(data, missing_values)
    np.testing.assert_array_equal(decode(rows), TEXTS)
    np.testing.assert_array_equal(rows.get_missing_mask(), IS_MISSING)
    np.testing.assert_array_equal(rows.count_known(), (~IS_MISSING).sum(axis=1))


@pytest.mark.parametrize(
    "values",
    [
        np.array([-128, 0, 127], np.int8),
        np.array([-(2**63), 2**63 - 2, 2**63 - 1]),
        np.array([2**64 - 3, 2**64 - 2, 2**64 - 1], np.uint64),
        np.array([hashlib.sha256(bytes(i)).hexdigest() for i in range(3)]),
        np.array(list("aAé")),
        np.array(list("ACG"), "S1"),
        np.arange(70_000),
    ],
)
def test_distinct_values_stay_distinct(values):
    cells = np.resize(values, (max(len(values), 301), 2))
    np.testing.assert_array_equal(decode(tl.Categorical(cells)), cells.astype(str))


def test_wide_table_with_late_large_codes():
    cells = np.zeros((300, 1000), int)
    cells[:, -1] = np.arange(300)
    np.testing.assert_array_equal(decode(tl.Categorical(cells)), cells.astype(str))


def test_frame_keeps_names_and_large_digests():
    digests = pd.array([2**62, 2**62 + 1, None], "Int64")
    frame = pd.DataFrame({"a": digests, "b": [1.0, np.nan, 2.0]}, index=["x", "y", "z"])
    rows = tl.Categorical(frame)
    assert (rows.names, rows.feature_names) == (("x", "y", "z"), ("a", "b"))
    assert rows.toarray().tolist() == [[1, 1], [2, 0], [0, 2]]
    assert tl.Categorical(frame[["a"]]).toarray().tolist() == [[1], [2], [0]]


def test_from_indices_merges_equal_labels():
    labels = np.array(["b", "a", "b", "c"])
    rows = tl.Categorical._from_indices(np.array([[0, 3], [2, -1], [1, 1]]), labels)
    assert decode(rows).tolist() == [["b", "c"], ["b", ""], ["a", "a"]]
    assert rows.toarray()[:, 0].tolist() == [2, 2, 1]


@pytest.mark.parametrize("value", [0.5, np.inf, 2.0**60])
@pytest.mark.parametrize("convert", [list, np.array])
def test_rejects_inexact_float(value, convert):
    with pytest.raises(ValueError, match="row 1, column 0"):
        tl.Categorical(convert([[1, 2], [value, 3]]))


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (["ACGT", "ACGA"], ValueError),
        ([[1, 2], [3]], ValueError),
        ([[1, 2], [3, {4}]], TypeError),
        (np.zeros((2, 2), complex), TypeError),
        (sp.eye_array(2), TypeError),
    ],
)
def test_rejects_invalid_table(data, error):
    with pytest.raises(error):
        tl.Categorical(data)


BINARY = make_cells(40, 70, 2, 0.2)
BINARY_OBJECTS = np.where(np.isnan(BINARY), None, BINARY == 1)


@pytest.mark.parametrize(
    ("data", "threshold"),
    [
        (BINARY, None),
        (BINARY - 3, -2.5),
        (BINARY_OBJECTS.tolist(), None),
        (np.ma.array(np.nan_to_num(BINARY, nan=7).astype(np.uint8), mask=np.isnan(BINARY)), None),
        (list(np.ma.masked_invalid(BINARY)), None),
        (pd.DataFrame(BINARY_OBJECTS, dtype="boolean"), None),
        (pl.DataFrame(BINARY_OBJECTS.tolist(), orient="row"), None),
        (sp.csr_array(BINARY), None),
    ],
)
def test_bits_keep_missing_cells(data, threshold):
    bits = tl.Bits(tl.Bits(data, threshold, missing="pairwise"))
    np.testing.assert_array_equal(bits.toarray(), BINARY == 1)
    np.testing.assert_array_equal(bits.get_missing_mask(), np.isnan(BINARY))
    np.testing.assert_array_equal(bits.transpose().get_missing_mask(), np.isnan(BINARY).T)


def test_bits_without_gaps_are_plain():
    bits = tl.Bits([[1, 0], [1, 1], [None, 0]], missing="pairwise")
    assert bits.has_missing
    assert not bits[:2].has_missing
    assert tl.pdist(bits[:2], "euclidean").tolist() == [1]


def test_bits_reject_invalid_cell_or_option():
    with pytest.raises(ValueError, match="row 1, column 1"):
        tl.Bits([[1, None], [0, 2]], missing="pairwise")
    with pytest.raises(ValueError, match="missing"):
        tl.Bits([[1, 0]], missing="absent")
    with pytest.raises(ValueError, match=r'row 0, column 1.*missing="pairwise"'):
        tl.Bits([[1, None]])


def test_feature_fractions_count_known_rows():
    bits = tl.Bits([[1, 1, 0], [None, 0, 1], [None, 0, None], [1, 0, 0]], missing="pairwise")
    assert bits.drop_core().feature_names == ("1", "2")
    assert bits.drop_core().get_missing_mask().sum() == 1
    assert bits.drop_rare(0.3).feature_names == ("0", "2")


@pytest.mark.parametrize("kind", ["bits", "categorical"])
def test_selection_and_round_trips_keep_distances(kind):
    cells, rows = make_rows(kind, 30, 100, 0.2)
    features, indices = np.arange(80)[::-1], [7, 0, 29, 7]
    expected = tl.pdist(tl.Categorical(cells[indices][:, features]))
    restored = type(rows)._from_arrays(rows._to_arrays(), 100)
    for source in (rows, restored, pickle.loads(pickle.dumps(rows))):
        actual = tl.pdist(source._take_features(features)[indices], "mismatches")
        np.testing.assert_array_equal(actual, expected)
    with pytest.raises(TypeError, match="toarray"):
        np.asarray(rows)


@pytest.mark.parametrize(
    ("kind", "key", "damage"),
    [
        ("bits", "values", lambda words: ~words),
        ("bits", "missing", lambda words: words[1:]),
        ("categorical", "codes", lambda codes: codes + 1),
        ("categorical", "labels", lambda labels: labels[1:]),
    ],
)
def test_rejects_damaged_arrays(kind, key, damage):
    _, rows = make_rows(kind, 30, 100, 0.2)
    arrays = rows._to_arrays()
    with pytest.raises(ValueError, match=r"rows|codes"):
        type(rows)._from_arrays(arrays | {key: damage(arrays[key])}, 100)


def test_empty_tables():
    assert tl.cdist(tl.Categorical(NUMBERS[:0]), tl.Categorical(NUMBERS)).shape == (0, 40)
    assert tl.cdist(tl.Categorical(TEXTS), tl.Categorical(TEXTS[:0])).shape == (40, 0)
    with pytest.raises(ValueError, match="rows 0 and 1"):
        tl.pdist(tl.Categorical(NUMBERS[:, :0]))
