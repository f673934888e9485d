"""How cdist matches the features of its two inputs."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import make_sample
from scipy.spatial import distance

import thetalink as tl
from thetalink._data.provenance import Provenance


def make_frame(width=70):
    X = make_sample("clustered", 30, width, 9)
    X[:, 3] = True
    return pd.DataFrame(X).add_prefix("gene")


def to_index_lists(frame):
    storage = tl.Bits(sp.csr_array(frame.to_numpy()))._storage
    assert storage.starts is not None
    return tl.Bits._from_storage(storage, frame.shape[1], None, tuple(frame.columns))


@pytest.mark.parametrize(
    ("convert", "width"),
    [
        (pd.DataFrame, 70),
        (tl.Bits, 70),
        (lambda frame: frame.astype(pd.SparseDtype(bool, False)), 70),
        (to_index_lists, 9000),
    ],
)
def test_features_match_by_name(convert, width):
    frame = make_frame(width)
    shuffled = frame.sample(frac=1, axis=1, random_state=0)
    expected = distance.cdist(frame, frame, "jaccard")
    assert np.array_equal(tl.cdist(convert(frame), convert(shuffled), "jaccard"), expected)


def test_numeric_columns_are_summed_in_the_order_of_xa():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 30)))
    assert np.array_equal(tl.cdist(frame, frame.iloc[:, ::-1]), distance.cdist(frame, frame))


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_unnamed_features_match_by_position(convert):
    frame = make_frame()
    unnamed, expected = convert(frame.to_numpy()), distance.cdist(frame, frame, "dice")
    assert np.array_equal(tl.cdist(frame, unnamed, "dice"), expected)
    assert np.array_equal(tl.cdist(unnamed, frame, "dice"), expected)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_dropped_features_are_removed_from_the_other_input(convert):
    data = convert(make_frame())
    filtered = tl.Bits(data).drop_core().drop_rare()
    expected = distance.cdist(filtered.toarray(), filtered.toarray(), "jaccard")
    assert np.array_equal(tl.cdist(filtered, data), expected)
    assert np.array_equal(tl.cdist(data, filtered), expected)
    assert np.array_equal(tl.cdist(tl.Bits(data).drop_core(), tl.Bits(data).drop_rare()), expected)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_dropping_the_last_unnamed_feature(convert):
    data = convert([[1, 0, 1], [0, 1, 1]])
    assert tl.cdist(tl.Bits(data).drop_core(), data).tolist() == [[0, 1], [1, 0]]


def test_error_lists_unmatched_features():
    with pytest.raises(ValueError, match=r"'c'.*'b'"):
        tl.cdist(tl.Bits([{"a", "b"}]), tl.Bits([{"a", "c"}]))
    with pytest.raises(ValueError, match=r"XB.*'typo'.*'gene5'"):
        tl.cdist(make_frame(), make_frame().rename(columns={"gene5": "typo"}))


def test_rejects_different_fingerprint_types():
    storage = tl.Bits([[1, 0]])._storage
    morgan, maccs = (
        tl.Bits._from_storage(storage, 2, provenance=Provenance(name))
        for name in ("Morgan", "MACCS")
    )
    assert tl.cdist(morgan, [[1, 1]]).tolist() == [[0.5]]
    with pytest.raises(ValueError, match=r"XA.*Morgan.*XB.*MACCS"):
        tl.cdist(morgan, maccs)


def test_unspecified_bit_order_matches_only_itself(tmp_path):
    X = make_sample("uniform", 9, 64)
    bits = tl.Bits.from_packed(np.packbits(X, axis=1), 64)
    assert np.array_equal(tl.cdist(bits[:3], bits), distance.cdist(X[:3], X, "jaccard"))
    with pytest.raises(ValueError, match=r"XB was .*bitorder="):
        tl.cdist(X, bits)
    tl.cluster(bits).save(tmp_path / "saved.tree")
    tree, labels = tl.load(tmp_path / "saved.tree"), np.arange(9)
    assert np.array_equal(tree.assign(bits, labels), labels)
    with pytest.raises(ValueError, match="bitorder="):
        tree.assign(X, labels)
