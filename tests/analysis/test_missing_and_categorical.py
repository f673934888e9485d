"""Trees of rows with missing cells or categories, against distances from the definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import thetalink as tl
from thetalink.sklearn import AgglomerativeClustering

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")
N_ROWS, WIDTH, INCOMPLETE_ROWS = 40, 100, [0, 17, 39]
KEPT_ROWS = np.delete(np.arange(N_ROWS), INCOMPLETE_ROWS)
KINDS = ["bits", "categories"]


def make_cells(kind, seed=0):
    """Return four noisy groups as floats, with NaN for 3% of the cells and most of three rows."""
    rng, n_values = np.random.default_rng(seed), 2 if kind == "bits" else 6
    cells = rng.integers(0, n_values, (4, WIDTH))[np.arange(N_ROWS) % 4].astype(float)
    cells = np.where(rng.random(cells.shape) < 0.1, rng.integers(0, n_values, cells.shape), cells)
    cells[rng.random(cells.shape) < 0.03] = np.nan
    cells[INCOMPLETE_ROWS, 5:] = np.nan
    return cells


def encode(kind, cells):
    return tl.Bits(cells, missing="pairwise") if kind == "bits" else tl.Categorical(cells)


def compute_distances(kind, first, second):
    """Return Jaccard distances or mismatch counts over the cells known in both rows."""
    first, second = first[:, None], second[None]
    mismatches = (abs(first - second) > 0).sum(axis=2)
    return mismatches / (first + second > 0).sum(axis=2) if kind == "bits" else 1.0 * mismatches


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
@pytest.mark.parametrize("kind", KINDS)
def test_equals_scipy_on_rows_that_meet_min_known(kind, method):
    cells = make_cells(kind)
    tree = tl.cluster(encode(kind, cells), method)
    distances = compute_distances(kind, cells[KEPT_ROWS], cells[KEPT_ROWS])
    expected = hierarchy.linkage(squareform(distances), method)
    assert np.array_equal(tree.linkage[: tree.n_merges, 2:], expected[:, 2:])
    assert hierarchy.is_valid_linkage(tree.linkage)
    height = expected[25, 2]
    labels = tree.cut(height=height)
    assert np.flatnonzero(labels < 0).tolist() == INCOMPLETE_ROWS
    expected_labels = hierarchy.fcluster(expected, height, "distance")
    assert adjusted_rand_score(labels[KEPT_ROWS], expected_labels) == 1
    assert "(0, 17, 39)" in repr(tree)
    assert tree.members(labels)["cluster"].tolist() == labels.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"ties": "canonical"},
        {"until_k": 6},
        {"trim": 0.2, "n_neighbors": 3},
        {"method": "density", "n_neighbors": 3},
        {"algorithm": "heap", "checkpoint": True},
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_min_known_equals_removing_rows(kind, options, tmp_path):
    def create_tree(cells, name):
        checkpoint = options.get("checkpoint") and tmp_path / name
        return tl.cluster(encode(kind, cells), **options | {"checkpoint": checkpoint})

    cells = make_cells(kind)
    tree, expected = create_tree(cells, "all"), create_tree(cells[KEPT_ROWS], "kept")
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert tree.cut(8)[KEPT_ROWS].tolist() == expected.cut(8).tolist()
    assert tree.silhouette(8) == expected.silhouette(8)


def test_min_known_is_inclusive_and_defaults_to_90_percent_of_median():
    known_counts = np.array([80, 80, 80, 80, 72, 71, 7])
    table = tl.Categorical(np.arange(100) < known_counts[:, None], missing_values=(0,))
    for min_known, expected in (None, [5, 6]), (0.07, []), (0.08, [6]), (0.8, [4, 5, 6]):
        labels = tl.cluster(table, min_known=min_known).cut(1)
        assert np.flatnonzero(labels < 0).tolist() == expected
    for min_known in 0.81, 95, -1, np.nan:
        with pytest.raises(ValueError, match="min_known"):
            tl.cluster(table, min_known=min_known)
    with pytest.raises(ValueError, match="min_known"):
        tl.cluster([[0.5], [2]], metric="euclidean", min_known=0.5)


def test_error_for_disjoint_rows_names_input_rows():
    table = tl.Categorical([[None, None], [1, None], [None, 1], [1, 1]])
    with pytest.raises(ValueError, match=r"'1' and '2'.*min_known="):
        tl.cluster(table, min_known=0.5)


def test_converts_data_in_memory():
    cells = make_cells("bits")
    expected = tl.cluster(encode("bits", cells)).linkage
    for data in cells, pd.DataFrame(cells):
        assert np.array_equal(tl.cluster(data, missing="pairwise").linkage, expected)
    answers = [["red", "S", "?"], ["red", "M", "x"], ["blue", "L", "y"]]
    for data in answers, np.array(answers), pd.DataFrame(answers, list("xyz")):
        tree = tl.cluster(data, "complete", "mismatches", missing_values="?", min_known=0)
        assert tree.linkage[:, 2].tolist() == [1, 3]
        assert tree.assign(data, [0, 1, 2], distance=0).tolist() == [0, 1, 2]
    assert tl.cluster([{"a", "b"}, {"c"}], metric="mismatches").linkage[0, 2] == 3


@pytest.mark.parametrize("kind", KINDS)
def test_statistics_use_pairwise_distances(kind):
    cells = make_cells(kind)
    tree = tl.cluster(encode(kind, cells))
    distances, labels = compute_distances(kind, cells[KEPT_ROWS], cells[KEPT_ROWS]), tree.cut(4)
    kept_labels = labels[KEPT_ROWS]
    expected = silhouette_samples(distances, kept_labels, metric="precomputed")
    assert tree.silhouette_widths(labels)[KEPT_ROWS] == pytest.approx(expected)
    within = [distances[np.ix_(kept_labels == i, kept_labels == i)] for i in range(4)]
    assert tree.describe(labels)["diameter"].tolist() == [block.max() for block in within]
    condensed = squareform(distances)
    correlation = hierarchy.cophenet(hierarchy.average(condensed), condensed)[0]
    assert tree.cophenetic_correlation() == pytest.approx(correlation)
    assert tree.suggest_k().k == 4

    history = tree.history(geometry="root")
    pooled = sum(block.sum() / len(block) for block in within)
    assert history["r2"][-4] == pytest.approx(1 - pooled * len(distances) / distances.sum())
    assert "missing cells" in history.geometry
    with pytest.raises(ValueError, match='geometry="coordinates"'):
        tree.history(geometry="coordinates")


def test_omits_sums_of_squares_if_missing_cells_distort_distances():
    rng = np.random.default_rng(0)
    cells = rng.integers(1, 4, (60, 80)) * (rng.random((60, 80)) < 0.5)
    history = tl.cluster(tl.Categorical(cells, (0,)), min_known=0).history()
    assert history.geometry is None
    assert "r2" not in history.columns


def test_sums_of_squares_of_complete_categories_equal_those_of_indicator_columns():
    codes = np.random.default_rng(0).integers(0, 3, (30, 20))
    indicator_columns = np.eye(3)[codes].reshape(30, -1)
    expected = tl.cluster(indicator_columns, "complete", "cityblock").history()
    actual = tl.cluster(tl.Categorical(codes), "complete").history()
    assert actual["r2"] == pytest.approx(expected["r2"])


@pytest.mark.parametrize("max_memory", [None, 50_000])
@pytest.mark.parametrize("kind", KINDS)
def test_indicators_count_known_cells_only(kind, max_memory):
    cells = make_cells(kind)
    tree = tl.cluster(encode(kind, cells))
    tree.max_memory, labels = max_memory, tree.cut(4)
    table = tree.indicators(labels, top=30)
    categories = table["category"] if kind == "categories" else np.ones(len(table))
    assert len(table) == 120
    for index, (cluster, feature) in enumerate(
        zip(table["cluster"], table["feature"], strict=True)
    ):
        columns = [cells[labels == i, feature] for i in range(4)]
        frequencies = [np.mean(x[~np.isnan(x)] == categories[index]) for x in columns]
        assert table["frequency"][index] == pytest.approx(frequencies[cluster])
        assert table["value"][index] == pytest.approx(frequencies[cluster] ** 2 / sum(frequencies))


@pytest.mark.parametrize("kind", KINDS)
def test_assign_uses_known_cells_and_min_known(kind):
    cells = make_cells(kind)
    old, new = cells[:20], cells[20:]
    new[3] = np.nan
    tree = tl.cluster(encode(kind, old), "single")
    labels = tree.cut(9)
    nearest = compute_distances(kind, new[:3], old[labels >= 0]).argmin(axis=1)
    actual = tree.assign(encode(kind, new), labels, by="nearest")
    assert actual[:3].tolist() == labels[labels >= 0][nearest].tolist()
    assert np.flatnonzero(actual < 0).tolist() == [3, 19]
    assert tree.assign(encode(kind, new[[3]]), labels).tolist() == [-1]


def test_assign_keeps_missing_cells_when_matching_features_by_name():
    old = pd.DataFrame({"a": [1, 0], "b": [1, 0], "c": [0, 1], "d": [None, 1]}, list("xy"))
    tree = tl.cluster(old, missing="pairwise", min_known=0.5)
    new = pd.DataFrame({"e": [0, 0], "d": [1, 1], "b": [None, 0], "a": [1, 1]}, list("uv"))
    assert tree.assign(new, [0, 1], distance=0).tolist() == [0, -1]
    assert tree.assign(np.array([[1, np.nan, 0, 1]]), [0, 1], distance=0).tolist() == [0]


def test_assign_does_not_treat_distance_zero_as_duplicate():
    table = tl.Categorical([[1, 1, 0, 0], [1, 2, 1, 1]], missing_values=(0,))
    tree = tl.cluster(table, "complete", min_known=0)
    new = tl.Categorical([[1, 1, 2, 2], [1, 1, 0, 0]], missing_values=(0,))
    assert tree.assign(new, tree.cut(height=1)).tolist() == [-1, 0]
    tree = tl.cluster([[1, 1, 0], [0, 1, 1]], "complete", "simpson")
    assert tree.assign([[1, 0, 0], [1, 1, 0]], tree.cut(similarity=0.5)).tolist() == [-1, 0]


def test_assign_reads_new_rows_in_format_of_tree(tmp_path):
    (tmp_path / "old.csv").write_text("id,a,b,c\nx,1,2,3\ny,4,5,6\n")
    (tmp_path / "new.csv").write_text("id,c,b,a\nu,INF-6,0,4\nv,7,2,1\n")
    tl.cluster(tl.read(tmp_path / "old.csv", format="alleles"), min_known=0.5).save(tmp_path / "t")
    tree = tl.load(tmp_path / "t")
    assert tree.assign(tmp_path / "new.csv", [0, 1], distance=0).tolist() == [1, -1]
    with pytest.raises(TypeError, match="missing_values="):
        tree.assign(np.array([[4, 0, 6]]), [0, 1])
    with pytest.raises(TypeError, match="Categorical"):
        tree.assign(tl.Bits([[1, 0, 1]]), [0, 1])


def test_thetas_use_known_cells():
    bits = encode("bits", make_cells("bits"))
    for metric in "t_theta", "s_theta":
        expected = tl.cluster(bits, "complete", metric, theta=0.3)
        actual = tl.cluster(bits, "complete", metric, theta=1).at_theta(0.3)
        assert np.array_equal(actual.linkage, expected.linkage)
    comparison = tl.compare_thetas(bits, "single", [0.5, 2], k=4, min_known=0.5)
    assert (comparison["shared_clusters"][0], comparison["adjusted_rand"][0]) == (1, 1)


def test_similarity_is_undefined_for_mismatch_counts():
    table = tl.Categorical([list("aaaa"), list("aaab"), list("cccc")])
    assert tl.cluster(table, metric="hamming").cut(similarity=0.75).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="similarity="):
        tl.cluster(table).cut(similarity=0.75)
    with pytest.raises(ValueError, match="similarity="):
        tl.cluster(table, until_similarity=0.75)


@pytest.mark.parametrize("kind", KINDS)
def test_round_trip_preserves_missing_cells(kind, tmp_path):
    rows = encode(kind, make_cells(kind))
    tree = tl.cluster(rows)
    tree.save(tmp_path / "t")
    for copy in tl.load(tmp_path / "t"), pickle.loads(pickle.dumps(tree)):
        assert (repr(copy), copy.settings) == (repr(tree), tree.settings)
        assert copy.history().to_csv() == tree.history().to_csv()
        assert copy.assign(rows, tree.cut(4)).tolist() == tree.cut(4).tolist()


@pytest.mark.parametrize(("kind", "metric"), [("bits", "jaccard"), ("categories", "mismatches")])
def test_estimator(kind, metric):
    rows = encode(kind, make_cells(kind))
    model = AgglomerativeClustering(4, metric=metric, linkage="average", min_known=0.5).fit(rows)
    assert model.labels_.tolist() == tl.cluster(rows).cut(4).tolist()
    assert model.predict(rows).tolist() == model.labels_.tolist()
    with pytest.raises(ValueError, match="callable"):
        AgglomerativeClustering(metric=np.corrcoef, linkage="average").fit(rows)
