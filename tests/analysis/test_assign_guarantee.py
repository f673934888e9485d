"""`assign` keeps the guarantee of the cut, whichever form its labels have."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import make_sample
from scipy.spatial.distance import cdist, pdist, squareform

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")
X = make_sample("clustered", 400, 80)
TRAINING, NEW = X[:300], X[300:]
LINE = [[0], [4], [20], [21]]


def compute_linkage_distances(tree, method, distances, squared=False):
    """Return the distance of each new row to each node, by the Lance-Williams recurrences."""
    columns, sizes = list(distances.T), [1] * len(tree)
    for left, right, height, size in tree.linkage:
        (a, n_a), (b, n_b) = ((columns[int(node)], sizes[int(node)]) for node in (left, right))
        square_sum = n_a * a**2 + n_b * b**2
        match method:
            case "single":
                column = np.minimum(a, b)
            case "complete" | "diana":
                column = np.maximum(a, b)
            case "average":
                column = np.sqrt(square_sum / size) if squared else (n_a * a + n_b * b) / size
            case "weighted":
                column = (a + b) / 2
            case "ward":
                column = np.sqrt((square_sum + a**2 + b**2 - height**2) / (size + 1))
            case "centroid":
                column = np.sqrt(square_sum / size - n_a * n_b * (height / size) ** 2)
        columns.append(column)
        sizes.append(size)
    return np.array(columns).T


def find_cluster_nodes(tree, labels):
    members = [frozenset([row]) for row in range(len(tree))]
    for left, right in tree.linkage[:, :2].astype(int):
        members.append(members[left] | members[right])
    return [members.index(frozenset(np.flatnonzero(labels == c))) for c in range(labels.max() + 1)]


@pytest.mark.parametrize("max_memory", [None, "40kB"])
@pytest.mark.parametrize(
    ("method", "height", "options"),
    [
        ("single", 0.3, {}),
        ("complete", 0.6, {}),
        ("complete", 0.8, {"sqrt": True}),
        ("diana", 0.6, {}),
        ("average", 0.55, {}),
        ("average", 0.55, {"squared": True}),
        ("weighted", 0.55, {}),
        ("ward", 0.6, {}),
        ("centroid", 0.2, {}),
    ],
)
def test_assigns_nearest_cluster_within_cut_height(method, height, options, max_memory):
    tree = tl.cluster(TRAINING, method, **options)
    tree.max_memory = max_memory
    labels = tree.cut(height=height, min_size=2)
    distances = cdist(NEW, TRAINING, "jaccard") ** (0.5 if "sqrt" in options else 1)
    node_distances = compute_linkage_distances(tree, method, distances, "squared" in options)
    is_admitted = node_distances[:, find_cluster_nodes(tree, labels)] <= height * (1 + 1e-12)
    is_eligible = (is_admitted[:, labels] | (distances == 0)) & (labels >= 0)
    minima = np.where(is_eligible, distances, np.inf).min(axis=1)

    actual = tree.assign(NEW, labels)
    assert np.array_equal(actual >= 0, is_eligible.any(axis=1))
    assert 0 < np.count_nonzero(actual >= 0) < len(NEW)
    for query in np.flatnonzero(actual >= 0):
        assert (
            distances[query, is_eligible[query] & (labels == actual[query])].min() == minima[query]
        )


@pytest.mark.parametrize("options", [{}, {"similarity": 0.4}], ids=str)
def test_complete_linkage_guarantee_survives_files(options, tmp_path):
    tree = tl.cluster(TRAINING, "complete")
    tree.members(tree.cut(similarity=0.4)).to_csv(tmp_path / "clusters.csv")
    tree.save(tmp_path / "saved.tree")
    labels = pd.read_csv(tmp_path / "clusters.csv")["cluster"].to_numpy()
    tree = tl.load(tmp_path / "saved.tree")
    similarities = 1 - cdist(NEW, TRAINING, "jaccard")

    def compute_min_similarity(assigned):
        return similarities[assigned[:, None] == labels].min()

    assert compute_min_similarity(tree.assign(NEW, labels, **options)) >= 0.4 - 1e-12
    assert compute_min_similarity(tree.assign(NEW, labels, by="nearest", **options)) < 0.35


@pytest.mark.parametrize(
    ("convert", "expected"),
    [
        (lambda labels: labels, [0, 0, -1]),
        (lambda labels: labels.copy(), [0, 0, -1]),
        (lambda labels: pickle.loads(pickle.dumps(labels)), [0, 0, -1]),
        (lambda labels: labels.tolist(), [0, -1, -1]),  # the lowest such cut is at 4
        (lambda labels: 1 - labels, [1, -1, -1]),
        (lambda _: ["a", "a", None, None], ["a", None, None]),
        (lambda _: [0, 1, 0, 1], [0, 1, 1]),  # not a cut
    ],
)
def test_cut_height_is_recorded_or_inferred(convert, expected):
    tree = tl.cluster(LINE, "complete", "euclidean")
    assert tree.assign([[1], [5], [7]], convert(tree.cut(height=6))).tolist() == expected


def test_cut_into_k_clusters_limits_no_distance():
    tree = tl.cluster(LINE, "complete", "euclidean")
    assert tree.assign([[7], [99]], tree.cut(2)).tolist() == [0, 1]
    assert tree.assign([[7], [99]], tree.cut(2, min_size=2), distance=5).tolist() == [0, -1]


def test_early_stop_height_is_cut_height():
    tree = tl.cluster(LINE, "complete", "euclidean", until_height=6)
    for labels in tree.cut(2), [0, 0, 1, 1]:
        assert tree.assign([[5], [7]], labels).tolist() == [0, -1]


def test_explicit_limit_relaxes_or_adds_to_cut_height():
    tree = tl.cluster(LINE, "complete", "euclidean")
    labels, new = tree.cut(height=6), [[5], [6], [7], [9]]
    assert tree.assign(new, labels, distance=8).tolist() == [0, 0, 0, -1]
    assert tree.assign(new, labels, distance=1).tolist() == [0, -1, -1, -1]
    assert tree.assign(new, labels, distance=np.inf).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("method", ["average", "weighted", "ward", "median"])
def test_training_rows_keep_their_clusters(method):
    tree = tl.cluster(TRAINING, method)
    labels = tree.cut(30).tolist()
    assert tree.assign(TRAINING, labels).tolist() == labels


def test_precomputed_tree_gives_same_assignment():
    trees = tl.cluster(TRAINING, "complete"), tl.cluster(pdist(TRAINING, "jaccard"), "complete")
    labels = trees[0].cut(height=0.6)
    expected = trees[0].assign(NEW, labels)
    assert np.array_equal(trees[1].assign(cdist(NEW, TRAINING, "jaccard"), labels), expected)


def test_precomputed_columns_are_matched_by_name():
    tree = tl.cluster(squareform(pdist(LINE)), "complete", "precomputed", names="abcd")
    new = pd.DataFrame(cdist([[1], [22]], LINE), columns=list("abcd"))
    assert tree.assign(new.iloc[:, ::-1], tree.cut(2)).tolist() == [0, 1]
    with pytest.raises(ValueError, match="'d'"):
        tree.assign(new.rename(columns={"d": "e"}), tree.cut(2))


def test_cut_labels_behave_as_plain_array():
    labels = tl.cluster(LINE, "complete", "euclidean").cut(height=6)
    assert repr(labels) == "array([0, 0, 1, 1])"
    assert (type(labels.max()), type(labels == 0)) == (np.int64, np.ndarray)
    assert pd.Series(labels).value_counts().to_dict() == {0: 2, 1: 2}
