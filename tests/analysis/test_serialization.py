"""Saved trees and pickles."""

import io
import json
import pickle
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import make_sample
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

import thetalink as tl
from thetalink._analysis.export.serialization import load_tree
from thetalink._data.provenance import Provenance

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"
X = make_sample("clustered", 40, 70)
POINTS = np.random.default_rng(0).normal(size=(40, 3))
CASES = {
    "bits": (pd.DataFrame(X, [f"r\u00e9{i}\0" for i in range(40)]), {"theta": 0.3, "sqrt": True}),
    "lists": (csr_array(make_sample("clustered", 40, 50_000, 9)), {"method": "single"}),
    "points": (POINTS, {"metric": "euclidean", "standardize": True, "ties": "canonical"}),
    "sparse numbers": (csr_array(X * POINTS[:, :1]), {"metric": "cityblock"}),
    "scipy's metric": (POINTS, {"metric": "chebyshev", "until_k": 3}),
    "distances": (pdist(POINTS).astype(np.float32), {"trim": 10, "radius": 1}),
    "square": (squareform(pdist(POINTS)), {"metric": "precomputed", "method": "eml", "dim": 3}),
    "density": (X, {"method": "twostage", "n_neighbors": 3, "trim": 0.1}),
    "hybrid": (POINTS, {"metric": "euclidean", "method": "density", "hybrid": np.arange(40) % 9}),
}


def collect_results(tree):
    labels = tree.cut(12)
    tables = tree.history(), tree.describe(labels), tree.suggest_k().table
    texts = [table.to_csv() for table in tables]
    attributes = tree.names, tree.feature_names, tree.settings, tree.n_merges
    return tree.linkage.tolist(), labels.tolist(), texts, attributes, tree.to_newick()


@pytest.mark.parametrize("case", CASES)
def test_round_trip_preserves_results(case, tmp_path):
    tree = tl.cluster(CASES[case][0], **CASES[case][1])
    tree.save(tmp_path / "saved.tree")
    assert [path.name for path in tmp_path.iterdir()] == ["saved.tree"]
    assert collect_results(tl.load(tmp_path / "saved.tree")) == collect_results(tree)
    assert collect_results(pickle.loads(pickle.dumps(tree))) == collect_results(tree)


def test_callable_metric_is_saved_as_distances(tmp_path):
    tree = tl.cluster(POINTS, metric=lambda a, b: np.abs(a - b).max())
    tree.save(tmp_path / "t")
    assert tl.load(tmp_path / "t").silhouette(3) == tree.silhouette(3)


def test_tree_without_data_supports_cut_and_export(tmp_path):
    tree = tl.cluster(X, "complete")
    tree.save(tmp_path / "t", data=False)
    loaded = tl.load(tmp_path / "t")
    assert np.array_equal(loaded.at_theta(2).linkage, tree.at_theta(2).linkage)
    assert (loaded.cut(3).tolist(), loaded.to_newick()) == (tree.cut(3).tolist(), tree.to_newick())
    with pytest.raises(ValueError, match="data=False"):
        loaded.history()


def test_loads_format_1():
    """Release 0.1.0 wrote the fixture. It must never be regenerated."""
    tree = tl.load(FIXTURES / "format_1.tree")
    frame = pd.DataFrame(np.tri(6, dtype=int), list("abcdef"), list("uvwxyz"))
    expected = tl.cluster(frame, "twostage", "dice", n_neighbors=3, trim=0.2)
    assert np.array_equal(tree.linkage, expected.linkage)
    assert (tree.names, tree.feature_names) == (tuple("abcdef"), tuple("uvwxyz"))
    assert tree.history().to_csv() == expected.history().to_csv()


def test_loads_format_2():
    """The fixture must never be regenerated."""
    tree = tl.load(FIXTURES / "format_2.tree")
    assert tree.linkage.tolist() == [[0, 1, 0.5, 2], [2, 3, 1, 3]]
    assert (tree.names, tree.feature_names) == (tuple("xyz"), tuple("abc"))
    assert (tree.read_summary, tree.max_memory) == ("3 items", 10**9)
    assert tree._data.provenance == Provenance("Example/1", frozenset({"core"}))
    assert tree._data.preprocessing == (None, False, (), ("yes",), (-9,), False)
    assert tree.assign([{"core", "c"}], [0, 0, 1], similarity=1).tolist() == [1]


def test_loads_format_2_with_missing_cells():
    """The fixture must never be regenerated."""
    tree = tl.load(FIXTURES / "format_2_missing.tree")
    assert (tree.cut(height=0).tolist(), tree.settings["min_known"]) == ([0, -1, 0, 1], 0.5)
    assert tree.describe([0, 0, 0, 1])["diameter"].tolist() == [0, 0]
    new = np.array([[np.nan, 1, 0], [np.nan, np.nan, 0]])
    assert tree.assign(new, tree.cut(height=0)).tolist() == [0, -1]


def test_loads_format_2_with_categories():
    """The fixture must never be regenerated."""
    tree = tl.load(FIXTURES / "format_2_categories.tree")
    assert (tree.cut(height=0).tolist(), tree.settings["metric"]) == ([0, -1, 0, 1], "mismatches")
    new = pd.DataFrame({"id": ["u", "v"], "c": ["INF-3", "9"], "b": [0, 8], "a": [1, 7]})
    assert tree.assign(new, tree.cut(height=0)).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["format_1.tree", "format_2.tree"])
def test_every_bit_flip_is_harmless_or_rejected(name):
    def load_state(content):
        tree = load_tree(SimpleNamespace(open=lambda _: io.BytesIO(content)))
        return pickle.dumps(tree)

    content, rejected_count = (FIXTURES / name).read_bytes(), 0
    expected = load_state(content)
    for index, bit in product(range(len(content)), range(8)):
        flipped = content[:index] + bytes([content[index] ^ 1 << bit]) + content[index + 1 :]
        try:
            actual = load_state(flipped)
        except ValueError:
            rejected_count += 1
        else:  # the archive has fields that no reader uses, such as timestamps
            assert actual == expected, (index, bit)
    assert rejected_count > 5 * len(content)


def test_rejects_modified_dtype_of_large_array(tmp_path):
    """NumPy stops reading at the end that the header gives, before the checksum is compared."""
    path = tmp_path / "saved.tree"
    tl.cluster(np.random.default_rng(0).normal(size=(400, 9)), metric="euclidean").save(path)
    content = path.read_bytes()
    start = content.index(b"'<f8'", content.index(b"values.npy"))
    path.write_bytes(content[:start] + b"'<f4'" + content[start + 5 :])
    with pytest.raises(ValueError, match=r"saved\.tree.*values"):
        tl.load(path)


def test_tree_copies_input_rows():
    points = POINTS.copy()
    tree = tl.cluster(points, metric="euclidean")
    points[:], tree.linkage[:] = 0, 0
    assert tree.silhouette(3) == tl.cluster(POINTS, metric="euclidean").silhouette(3)


def test_detects_modified_distance_matrix(tmp_path):
    distances = pdist(POINTS)
    tree = tl.cluster(distances)
    distances **= 2
    for call in tree.cophenetic_correlation, lambda: tree.save(tmp_path / "saved.tree"):
        with pytest.raises(ValueError, match="modified"):
            call()


def test_rejects_truncated_file(tmp_path):
    path = tmp_path / "truncated.tree"
    tl.cluster(CASES["lists"][0], "single").save(path)
    content = path.read_bytes()
    for length in np.random.default_rng(0).integers(0, len(content), 150):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"truncated\.tree"):
            tl.load(path)


@pytest.mark.parametrize(
    ("entry", "modify", "message"),
    [
        ("linkage", lambda Z: Z[::-1], "merges in linkage"),
        ("linkage", lambda Z: Z * [1, 1, 1, 2], "sizes in linkage"),
        ("order", lambda order: order + 20, ": order "),
        ("words", lambda words: words[1:], "data has shape"),
        ("words", lambda words: ~words, "padding"),
        ("ties", lambda ties: np.array([print], object), "allow_pickle"),
        ("thetalink_tree", lambda header: header | {"version": 3}, "format 3"),
        ("thetalink_tree", lambda header: header | {"n_merges": 39}, "n_merges=39"),
    ],
)
def test_rejects_inconsistent_file(entry, modify, message, tmp_path):
    path = tmp_path / "t.npz"
    tl.cluster(X, **CASES["density"][1]).save(path)
    with np.load(path) as file:
        arrays = dict(file)
    if entry == "thetalink_tree":
        text = json.dumps(modify(json.loads(arrays[entry].tobytes())))
        arrays[entry] = np.frombuffer(text.encode(), np.uint8)
    else:
        arrays[entry] = modify(arrays[entry])
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match=message):
        tl.load(path)


def test_tree_of_depth_100_000(tmp_path):
    n = 100_001
    tree = tl.cluster(np.arange(n, dtype=float)[:, None] ** 2, "single", "euclidean")
    tree.save(tmp_path / "t")
    tree = pickle.loads(pickle.dumps(tl.load(tmp_path / "t")))
    assert tree.cut(3).tolist() == [0] * (n - 2) + [1, 2]
    assert tree.to_newick().endswith(":1.0)" * (n - 3) + ";")
    assert tree.history()["size"].tolist() == list(range(2, n + 1))
