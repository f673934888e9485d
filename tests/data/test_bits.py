import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator
from samples import make_sample

from thetalink import Bits, pdist
from thetalink._data import storage

WIDTHS = [1, 7, 8, 9, 63, 64, 65, 127, 128, 167, 1021]


def make_matrix(width, n=9):
    return np.random.default_rng(width).random((n, width)) < 0.5


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u8", "f2", "f4", ">f8", "g", "O"])
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("n", [9, 41])
def test_any_dtype_and_layout(dtype, width, n):
    X = make_matrix(width, n)
    cast = X.astype(dtype)
    for data in (cast, np.asfortranarray(cast), np.repeat(cast, 2, axis=1)[:, ::2], cast.tolist()):
        bits = Bits(data)
        assert bits.shape == X.shape
        assert np.array_equal(bits.toarray(), X)


def test_validates_rows_after_first_chunk():
    X = make_sample("uniform", 700, 300).astype(float)
    assert np.array_equal(Bits(X).toarray(), X)
    X[650, 17] = 2
    with pytest.raises(ValueError, match=r"row 650, column 17 is 2\.0.*threshold="):
        Bits(X)


def test_threshold_is_exclusive():
    assert Bits([[-1, 0.5, 0.6, np.inf]], threshold=0.5).toarray().tolist() == [[0, 0, 1, 1]]
    assert Bits(np.uint8([[0, 255]]), threshold=-1).toarray().all()


@pytest.mark.parametrize("threshold", [None, 0])
@pytest.mark.parametrize("convert", [np.array, sp.csc_array, pd.DataFrame])
def test_error_locates_nan(threshold, convert):
    with pytest.raises(ValueError, match="row 1, column 0 is NaN"):
        Bits(convert([[0, 1], [np.nan, 1]]), threshold=threshold)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, -1]], {}, "column 1 is -1"),
        ([0, 1], {}, r"2 dimensions.*\(2,\)"),
        (np.ma.masked_equal([[0, 1], [1, 9]], 9), {}, "row 1, column 1 is masked"),
        ([np.array([0, 1]), np.ma.masked_equal([1, 0], 0)], {}, "row 1, column 1 is masked"),
        ([[0, 1]], {"threshold": np.nan}, "threshold.*NaN"),
        ([[0, 1]], {"names": "ab"}, "2 names for 1 rows"),
        (Bits([[0, 1]]), {"threshold": 5}, "already Bits"),
        (sp.eye(3), {"threshold": -1}, "threshold=-1"),
        (np.broadcast_to(False, (1, 2**31)), {}, "the limits are"),
    ],
)
def test_rejects_invalid_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        Bits(data, **options)


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("width", WIDTHS)
def test_from_packed(order, width):
    X = make_matrix(width)
    as_bytes = np.packbits(X, axis=1, bitorder=order)
    as_words = np.pad(as_bytes, [(0, 0), (0, -as_bytes.shape[1] % 8)]).view("<u8")
    for packed in (as_bytes, np.asfortranarray(as_bytes), as_words, as_words.astype(">u8")):
        before = packed.copy()
        assert np.array_equal(Bits.from_packed(packed, width, order).toarray(), X)
        assert np.array_equal(packed, before)


@pytest.mark.parametrize(
    ("packed", "arguments", "message"),
    [
        (np.uint8([[1]]), (7,), "bitorder.*n_bits=7"),
        (np.uint8([[2], [1]]), (7, "big"), "row 1 has padding bits"),
        (np.uint8([[128]]), (7, "little"), "row 0 has padding bits"),
        (np.uint64([[256]]), (8,), "row 0 has padding bits"),
        (np.uint8([[1, 0]]), (8,), "n_bits=8.* 1 .* 2"),
        (np.int64([[1]]), (64,), "uint8 or uint64"),
        (np.uint8([[1]]), (8, "middle"), "bitorder must be"),
        (np.uint8([[1]]), (0,), "n_bits must be positive"),
    ],
)
def test_from_packed_rejects_invalid_input(packed, arguments, message):
    with pytest.raises(ValueError, match=message):
        Bits.from_packed(packed, *arguments)


def test_from_packed_copies_input():
    packed = np.zeros((2, 1), np.uint64)
    bits = Bits.from_packed(packed, 64)
    packed += 1
    assert not bits.toarray().any()


def test_frame_names_pickle_round_trip():
    frame = pd.DataFrame([[1, 0], [1, 1]], index=["007", "b"], columns=["x", 5])
    bits = pickle.loads(pickle.dumps(Bits(frame)))
    assert (bits.names, bits.feature_names) == (("007", "b"), ("x", "5"))
    assert pdist(bits).tolist() == [0.5]


@pytest.mark.parametrize("width", [100, 100_000])
def test_sparse_duplicates_are_summed_and_explicit_zeros_are_absent(width):
    cells = [0.5, 0.5, 0, 1], ([0, 0, 1, 2], [70, 70, 3, 99])
    matrix = sp.coo_array(cells, shape=(4, width))
    assert np.argwhere(Bits(matrix).toarray()).tolist() == [[0, 70], [2, 99]]
    assert matrix.nnz == 4


def test_csr_input_is_not_modified_or_aliased():
    unsorted = sp.csr_array(([1, 1], [99_999, 5], [0, 2, 2]), shape=(2, 100_000))
    Bits(unsorted)
    assert unsorted.indices.tolist() == [99_999, 5]
    canonical = unsorted.sorted_indices()
    bits = Bits(canonical)
    canonical.indices[0] = 6
    assert np.flatnonzero(bits.toarray()).tolist() == [5, 99_999]


def make_morgan_fingerprints(method):
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=1021)
    molecules = map(Chem.MolFromSmiles, ["CCO", "c1ccccc1O", "CC(=O)Nc1ccc(O)cc1", "CCN", "CCCCO"])
    return [getattr(generator, method)(molecule) for molecule in molecules]


@pytest.mark.parametrize("method", ["GetFingerprint", "GetSparseFingerprint"])
def test_distances_match_rdkit(method):
    vectors = make_morgan_fingerprints(method)
    expected = [1 - DataStructs.TanimotoSimilarity(a, b) for a, b in combinations(vectors, 2)]
    assert pdist(Bits(vectors)) == pytest.approx(expected)


def test_rdkit_bit_indices_and_names_are_preserved():
    vectors = make_morgan_fingerprints("GetFingerprint")
    bits = Bits(pd.Series(vectors, list("abcde")))
    assert bits.toarray().tolist() == [vector.ToList() for vector in vectors]
    assert bits.names == tuple("abcde")
    assert np.array_equal(Bits(make_morgan_fingerprints("GetCountFingerprint"), threshold=0), bits)
    unfolded = Bits(make_morgan_fingerprints("GetSparseCountFingerprint"), threshold=0)
    assert (
        unfolded.feature_names
        == Bits(make_morgan_fingerprints("GetSparseFingerprint")).feature_names
    )


@pytest.mark.parametrize("convert", [dict, pd.Series])
def test_sets_with_names(convert):
    bits = Bits(convert({"p": {"b", 10, ("a", 1)}, "q": frozenset({9, "b", "a"}), "r": set()}))
    assert (bits.names, bits.feature_names) == (tuple("pqr"), ("9", "10", "a", "b", "('a', 1)"))
    assert bits.toarray().tolist() == [[0, 1, 0, 1, 1], [1, 0, 1, 1, 0], [0, 0, 0, 0, 0]]


def test_sets_from_an_iterator():
    assert Bits(map(set, ["ba", "c"])).toarray().tolist() == [[1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("create_data", "message"),
    [
        (lambda: [None, *make_morgan_fingerprints("GetFingerprint")], "row 0 is None"),
        (
            lambda: [*make_morgan_fingerprints("GetFingerprint"), DataStructs.ExplicitBitVect(8)],
            "row 5 has 8 bits",
        ),
        (lambda: make_morgan_fingerprints("GetCountFingerprint"), "holds counts.*threshold=0"),
        (lambda: [{1}, [1]], "row 1 is a list"),
        (lambda: [{1}, {np.nan}], "row 1 holds nan"),
        (lambda: [{1}, {pd.NA}], "row 1 holds <NA>"),
        (lambda: {"a": [0, 1]}, "dict of columns"),
        (lambda: pd.DataFrame({"id": ["p", "q"], "a": [0, 1]}), "column 'id' holds 'p'.*set_index"),
        (lambda: pd.DataFrame({"a": [1, None]}, dtype="Int8"), "row 1, column 0 is NaN"),
        (lambda: pd.DataFrame({"a": [True, pd.NA]}, dtype=object), "row 1, column 0 is NaN"),
        (lambda: pd.DataFrame({"a": pd.to_datetime(["2020"])}), "column 'a' holds Timestamp"),
    ],
)
def test_rejects_invalid_objects(create_data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Bits(create_data())


@pytest.mark.parametrize(
    "dtype", ["boolean", "Int64", "Float32", object, "category", "bool[pyarrow]", "Sparse[bool]"]
)
def test_frames_of_any_dtype(dtype):
    X = make_matrix(70)
    frame = pd.DataFrame(X)
    for data in (frame.astype(dtype), frame.astype({3: dtype, 5: "u1"})):
        assert np.array_equal(Bits(data).toarray(), X)


@pytest.fixture(params=[(300, 70, 20), (5000, 1021, 100), (40, 100_000, 5)])
def matrix_and_bits(request):
    """Packed words in one chunk and in several chunks, and index lists."""
    X = make_sample("clustered", *request.param)
    X[:, 3] = True
    bits = Bits(sp.csr_array(X), names=range(len(X)))
    assert (bits._storage.starts is not None) == (X.shape[1] == 100_000)
    return X, bits


def test_rows_by_index(matrix_and_bits):
    X, bits = matrix_and_bits
    for key in ([5, 0, 5, -1], slice(None, None, -3), X[:, 1], np.uint8([2]), []):
        selected = pickle.loads(pickle.dumps(bits[key]))
        assert np.array_equal(selected.toarray(), X[key])
        assert selected.names == tuple(map(str, np.arange(len(X))[key]))
    assert np.array_equal(bits[-1], X[-1:])
    for invalid_key in (len(X), [len(X)], [True], [0.5], (0, 1)):
        with pytest.raises((IndexError, TypeError)):
            bits[invalid_key]


def test_transpose(matrix_and_bits):
    X, bits = matrix_and_bits
    assert np.array_equal(bits.transpose(), X.T)
    assert bits.transpose().feature_names == bits.names


def test_filters(matrix_and_bits):
    X, bits = matrix_and_bits
    counts = X.sum(axis=0)
    for filtered, is_kept in (
        (bits.drop_core(), counts < len(X)),
        (bits.drop_core(0.2), 5 * counts < len(X)),
        (bits.drop_rare(), counts >= 2),
        (bits.drop_rare(0.1), 10 * counts >= len(X)),
    ):
        assert np.array_equal(filtered, X[:, is_kept])
        assert filtered.feature_names == tuple(map(str, np.flatnonzero(is_kept)))
        assert filtered.names == bits.names


def test_rejects_filter_that_removes_all_features():
    with pytest.raises(ValueError, match="drop_core=1"):
        Bits([[1, 0], [1, 0]]).drop_core()
    with pytest.raises(ValueError, match=r"drop_rare=2.*1 of 2"):
        Bits([[1, 0], [0, 1]]).drop_rare()
    with pytest.raises(ValueError, match="at most 1, not 95"):
        Bits([[1, 0], [0, 1]]).drop_core(95)


@pytest.mark.parametrize("shape", [(3, 1), (70_000, 9), (5000, 1021), (3, 400_000)])
@pytest.mark.parametrize("density", [0, 0.03, 0.9])
def test_words_and_index_lists_round_trip(shape, density):
    X = np.random.default_rng(0).random(shape) < density
    X[::7] = False
    words, expected = Bits(X)._storage, sp.csr_array(X)
    lists = storage.to_index_lists(words, shape[1])
    assert np.array_equal(lists.values, expected.indices)
    assert np.array_equal(lists.starts, expected.indptr)
    assert np.array_equal(storage.to_words(lists, shape[1]).values, words.values)
