"""Assignment of new rows to the clusters of a cut."""

import numpy as np
import pandas as pd
import pytest
from planted import BINARY, LABELS
from samples import make_sample
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


@pytest.mark.parametrize("metric", ["jaccard", "euclidean", "cosine", "correlation"])
@pytest.mark.parametrize("convert", [np.asarray, csr_array, tl.Bits])
def test_nearest_and_medoid_match_scipy_distances(metric, convert):
    X = make_sample("clustered", 900, 60)
    tree, distances = tl.cluster(X[:600], "average", metric), cdist(X[600:], X[:600], metric)
    labels = tree.cut(40, min_size=3)
    distances[:, labels < 0] = np.inf
    nearest = labels[distances.argmin(axis=1)]
    assert np.array_equal(tree.assign(convert(X[600:]), labels), nearest)
    limit = np.median(distances.min(axis=1))
    expected = np.where(distances.min(axis=1) <= limit * (1 + 1e-12), nearest, -1)
    assert np.array_equal(tree.assign(convert(X[600:]), labels, distance=limit), expected)
    medoids = np.sort(tree.medoids(labels))
    expected = labels[medoids[distances[:, medoids].argmin(axis=1)]]
    assert np.array_equal(tree.assign(convert(X[600:]), labels, by="medoid"), expected)


def test_matches_features_by_name():
    tree = tl.cluster([{"a", "b"}, {"c", "d"}])
    new = [{"d"}, {"a", "b", "x", "y"}, {"a", "b", "x", "y", "z"}]
    assert tree.assign(new, [0, 1], similarity=0.5).tolist() == [1, 0, -1]


def test_standardizes_rows_and_accepts_distances():
    X = np.array([[0, 0], [1, 0], [0, 900], [1, 1000]])
    tree = tl.cluster(X, "ward", "euclidean", standardize=True)
    assert tree.assign([[1, 900]], np.arange(4)).tolist() == [3]
    assert tl.cluster(pdist(X)).assign(cdist([[1, 900]], X), np.arange(4)).tolist() == [2]
    with pytest.raises(ValueError, match=r"columns.* 2 and 3"):
        tree.assign([[1, 2, 3]], np.arange(4))


def test_applies_read_options_of_tree(tmp_path):
    counts = pd.DataFrame(
        9 * BINARY + np.random.default_rng(0).integers(0, 4, BINARY.shape)
    ).add_prefix("f")
    counts.assign(core=9, rare=9 * (np.arange(300) == 0)).to_csv(path := tmp_path / "a.csv")
    for data, options in [
        (counts, {}),
        (path, {"drop_core": True, "drop_rare": True}),
        (path, {"drop": ["core"]}),
    ]:
        tl.cluster(data, threshold=5, **options).save(tmp_path / "tree")
        tree = tl.load(tmp_path / "tree")
        for new in (data, pd.read_csv(path, index_col=0) if options else counts > 5):
            assert np.array_equal(tree.assign(new, LABELS, similarity=1), LABELS)


def test_applies_present_option_of_tree_to_data_frame():
    frame = pd.DataFrame(np.where(BINARY, "R", "S")).add_prefix("drug")
    tree = tl.cluster(frame, present="R")
    assert np.array_equal(tree.assign(frame, LABELS, similarity=1), LABELS)


def test_ignores_dropped_unnamed_features():
    tree = tl.cluster(tl.Bits(BINARY).drop_rare(0.2))
    assert np.array_equal(tree.assign(BINARY, LABELS, similarity=1, known_only=True), LABELS)
    assert np.array_equal(tree.assign(BINARY, LABELS, similarity=1), LABELS)
    with pytest.raises(ValueError, match="119"):
        tree.assign(BINARY[:, 1:], LABELS)


@pytest.fixture(params=["in memory", "saved"])
def reload_tree(request, tmp_path):
    def reload(tree):
        tree.save(tmp_path / "saved.tree")
        return tl.load(tmp_path / "saved.tree") if request.param == "saved" else tree

    return reload


def write_fps(path, fingerprint_type):
    rows = np.packbits(BINARY, axis=1, bitorder="little")
    lines = [f"{row.tobytes().hex()}\tm{index}" for index, row in enumerate(rows)]
    path.write_text("\n".join(["#FPS1", "#num_bits=120", f"#type={fingerprint_type}", *lines, ""]))
    return path


@pytest.mark.parametrize("core_index", [0, 120])
@pytest.mark.parametrize(
    "convert", [np.asarray, pd.DataFrame, lambda X: pd.DataFrame(X).add_prefix("gene")]
)
def test_ignores_features_that_bits_dropped(convert, core_index, reload_tree):
    data = convert(np.insert(BINARY, [core_index] * 50, True, axis=1))
    tree = reload_tree(tl.cluster(tl.Bits(data).drop_core()))
    for new in data, tl.Bits(data), tl.Bits(data).drop_core():
        assert np.array_equal(tree.assign(new, LABELS, similarity=0.9), LABELS)


@pytest.mark.parametrize("unseen_count", [1, 100, 1000])
def test_unseen_features_match_explicit_union(unseen_count):
    frame = pd.DataFrame(BINARY).add_prefix("gene")
    unseen = pd.DataFrame(np.random.default_rng(0).random((300, unseen_count)) < 9 / unseen_count)
    new = frame.iloc[:, :4:-1].join(unseen.add_prefix("new"))
    union = frame.columns.union(new.columns)
    distances = cdist(
        *(x.reindex(columns=union, fill_value=False) for x in (new, frame)), "jaccard"
    )
    limit = np.median(distances.min(axis=1))
    expected = np.where(distances.min(axis=1) <= limit, LABELS[distances.argmin(axis=1)], -1)
    assert np.array_equal(
        tl.cluster(frame).assign(new, LABELS, by="nearest", distance=limit), expected
    )


def test_unseen_features_still_count_after_drop_core():
    tree = tl.cluster(tl.Bits([{"core", "a"}, {"core", "b"}]).drop_core())
    new = [{"core", "a"}, {"core", "a", "x"}]
    assert tree.assign(new, [0, 1], similarity=0.9).tolist() == [0, -1]


def test_rejects_new_rows_that_dropped_features_of_tree():
    tree = tl.cluster([{"a", "b"}, {"c"}])
    with pytest.raises(ValueError, match="'a'"):
        tree.assign(tl.Bits([{"a", "b"}, {"a", "c"}]).drop_core(), [0, 1])


def test_rejects_another_fingerprint_type(reload_tree, tmp_path):
    morgan, path = (write_fps(tmp_path / f"{x}.fps", f"{x}/1") for x in ("Morgan", "Path"))
    tree = reload_tree(tl.cluster(morgan))
    assert np.array_equal(tree.assign(morgan, LABELS), LABELS)
    for new in path, tl.read(path):
        with pytest.raises(ValueError, match=r"Path/1.*Morgan/1|Morgan/1.*Path/1"):
            tree.assign(new, LABELS)


def test_rejects_unseen_features_if_metric_counts_joint_absences():
    tree, new = tl.cluster([{"a", "b"}, {"c"}], metric="hamming"), [{"a", "x"}]
    with pytest.raises(ValueError, match=r"'x'.*known_only"):
        tree.assign(new, [0, 1])
    assert tree.assign(new, [0, 1], known_only=True, distance=0.34).tolist() == [0]


def test_matches_numeric_columns_by_name():
    frame = pd.DataFrame({"x": [1.5, 7.5], "y": [8.5, 2.5]})
    tree = tl.cluster(frame, metric="euclidean")
    assert tree.assign(frame[["y", "x"]], [0, 1]).tolist() == [0, 1]
    assert tree.assign(frame.assign(z=5), [0, 1], known_only=True, distance=0).tolist() == [0, 1]
    with pytest.raises(ValueError, match=r"'z'.*'y'|'y'.*'z'"):
        tree.assign(frame.rename(columns={"y": "z"}), [0, 1])


def test_rejects_distance_outside_metric_range():
    with pytest.raises(ValueError, match=r"distance.* 7"):
        tl.cluster(BINARY, metric="hamming").assign(BINARY, LABELS, distance=7)
