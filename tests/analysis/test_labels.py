"""The variants of the `labels` argument, and matching by name."""

import numpy as np
import pandas as pd
import pytest

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


def test_accepts_text_labels_by_name():
    tree = tl.cluster([[0], [1], [3], [7], [8]], metric="euclidean", names="abcde")
    habitats = pd.Series(["wet", "wet", None, "dry", "dry"], list("abcde"))
    variants = habitats, habitats[::-1], habitats.dropna().to_dict(), habitats.astype("category")
    for labels in (*variants, habitats.tolist()):
        described = tree.describe(labels)
        assert described["cluster"].tolist() == ["dry", "wet"]
        assert described["medoid_name"].tolist() == ["d", "a"]
    assert tree.assign([[2.9], [6], [99]], habitats, distance=5).tolist() == ["wet", "dry", None]
    assert tree.members(habitats).to_csv().splitlines()[2:5] == ["b,wet,0", "c,,0", "d,dry,1"]
    assert tree.to_itol(habitats).splitlines()[-1] == "e\t#0072b2\tdry"
    assert tree.members({"e": 7, "a": -1})["cluster"].tolist() == [-1, -1, -1, -1, 7]
    assert tree.describe([2, np.nan, 2, 0, 0])["cluster"].tolist() == [0, 2]
    with pytest.raises(ValueError, match=r"labels.*float64"):
        tree.describe([0.5] * 5)
    with pytest.raises(ValueError, match=r"labels.*'x'"):
        tree.describe({"x": 1})
    with pytest.raises(ValueError, match=r"labels\.to_dict"):
        tl.cluster(np.eye(3, 4), names="210").describe(pd.Series([0, 0, 1]))


@pytest.mark.parametrize("convert", [pd.Series, dict])
@pytest.mark.parametrize("method", ["members", "describe", "indicators", "to_itol"])
def test_rejects_misspelled_name_and_lists_it(method, convert):
    tree = tl.cluster(np.eye(3, 4), names=["a", "b", "c"])
    with pytest.raises(ValueError, match=r"labels.*'B'.*'b'"):
        getattr(tree, method)(convert({"c": "x", "B": "y", "a": "z"}))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pd.Series([7, 8, 9]), [7, 8, 9]),  # the default index, so by position
        (pd.Series([7, 8, 9], pd.RangeIndex(1, 4)), [9, 8, 7]),
        (pd.Series([7, 8, 9, 5], [1, 2, 3, 4]), [9, 8, 7]),
        (pd.Series([7.0, np.nan], [1, 2]), [-1, -1, 7]),
        (pd.Series([7, None, 9], [1, 2, 3], "Int64"), [9, -1, 7]),
    ],
)
def test_series_with_own_index_is_matched_by_name(labels, expected):
    assert tl.cluster(np.eye(3, 4), names="321").members(labels)["cluster"].tolist() == expected


def test_rejects_duplicated_name():
    with pytest.raises(ValueError, match="'a'"):
        tl.cluster(np.eye(3, 4), names="abc").members(pd.Series([0, 1, 2, 3], list("abca")))
