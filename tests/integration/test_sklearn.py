import numpy as np
import pandas as pd
import pytest
from samples import make_sample
from scipy.sparse import csr_array
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import thetalink as tl
from thetalink.sklearn import AgglomerativeClustering

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")
POINTS = np.random.default_rng(0).normal(size=(150, 4))
X = make_sample("clustered", 150, 80)


@parametrize_with_checks(
    [
        AgglomerativeClustering(),
        AgglomerativeClustering(metric="jaccard", linkage="average", threshold=0),
        AgglomerativeClustering(linkage="diana", metric="manhattan", standardize=True),
    ]
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize(
    "cut", [{"n_clusters": 7}, {"n_clusters": None, "distance_threshold": 0.75}], ids=str
)
@pytest.mark.parametrize(
    ("data", "options"),
    [
        (POINTS, {}),
        (POINTS, {"linkage": "single"}),
        (POINTS, {"linkage": "complete", "metric": "l1"}),
        (POINTS, {"connectivity": kneighbors_graph(POINTS, 8)}),
        (X, {"linkage": "complete", "metric": "jaccard"}),  # with merges at exactly 0.75
        (X, {"linkage": "average", "metric": "dice"}),
        (POINTS, {"linkage": "average", "metric": manhattan_distances}),
        (POINTS, {"linkage": "complete", "metric": lambda X: pairwise_distances(X) ** 0.5}),
        (pairwise_distances(POINTS), {"linkage": "average", "metric": "precomputed"}),
    ],
    ids=range(9),
)
def test_matches_scikit_learn(data, options, cut):
    actual = AgglomerativeClustering(**options, **cut).fit(data)
    expected = cluster.AgglomerativeClustering(**options, **cut, compute_distances=True).fit(data)
    assert adjusted_rand_score(actual.labels_, expected.labels_) == 1
    assert np.array_equal(np.sort(actual.children_), np.sort(expected.children_))
    np.testing.assert_allclose(actual.distances_, expected.distances_)
    for name in ("n_clusters_", "n_leaves_", "n_connected_components_", "n_features_in_"):
        assert getattr(actual, name) == getattr(expected, name)
    assert np.array_equal(actual.predict(data), actual.labels_)


def test_has_scikit_learn_parameters_and_defaults():
    assert (
        AgglomerativeClustering().get_params().items()
        >= cluster.AgglomerativeClustering().get_params().items()
    )


@pytest.mark.parametrize("convert", [csr_array, tl.Bits, pd.DataFrame])
def test_additional_parameters(convert, tmp_path):
    options = {"metric": "t_theta", "theta": 0.3, "linkage": "complete", "memory": str(tmp_path)}
    model = AgglomerativeClustering(None, similarity_threshold=0.7, min_cluster_size=3, **options)
    tree = tl.cluster(X[:100], "complete", theta=0.3)
    labels = tree.cut(similarity=0.7, min_size=3)
    for _ in ("computed", "from memory"):
        assert np.array_equal(model.fit_predict(convert(X[:100])), labels)
    assert np.array_equal(model.predict(convert(X[100:])), tree.assign(X[100:], labels))


def test_works_in_pipeline():
    pipeline = make_pipeline(Binarizer(), AgglomerativeClustering(5, metric="dice", n_jobs=-1))
    assert np.array_equal(pipeline.fit_predict(3 * X), tl.cluster(X, "ward", "dice").cut(5))


def test_rejects_invalid_parameters():
    for options, message in [
        ({"distance_threshold": 1}, "n_clusters=2, distance_threshold=1"),
        ({"metric": np.ravel}, r"metric.*\(150, 150\)"),
        ({"n_clusters": 151}, "n_clusters"),
        ({"connectivity": np.ones((150, 150)), "sqrt": True}, "sqrt=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            AgglomerativeClustering(**options).fit(POINTS)


def test_tree_has_data_frame_names():
    frame = pd.DataFrame(np.tri(4, 5), list("abcd"), list("vwxyz"))
    model = AgglomerativeClustering(metric="jaccard").fit(frame)
    assert (model.tree_.names, model.tree_.feature_names) == (tuple("abcd"), tuple("vwxyz"))
    assert np.array_equal(model.predict(frame), model.labels_)


@pytest.mark.parametrize("convert", [np.asarray, csr_array, pd.DataFrame])
def test_callable_metric_predicts_like_named_metric(convert):
    training, new = convert(POINTS[:40]), convert(POINTS[40:])
    actual = AgglomerativeClustering(5, metric=manhattan_distances, linkage="average")
    expected = AgglomerativeClustering(5, metric="manhattan", linkage="average")
    assert np.array_equal(actual.fit(training).predict(new), expected.fit(training).predict(new))
    assert actual.tree_.names == expected.tree_.names


def test_callable_metric_receives_binarized_rows():
    def compute_jaccard(X):
        assert X.dtype == bool
        return pairwise_distances(X, metric="jaccard")

    options = {"linkage": "average", "threshold": 0.2}
    actual = AgglomerativeClustering(metric=compute_jaccard, **options).fit(POINTS)
    expected = AgglomerativeClustering(metric="jaccard", **options).fit(POINTS)
    assert np.array_equal(actual.distances_, expected.distances_)


@pytest.mark.parametrize("metric", ["manhattan", manhattan_distances])
def test_predict_keeps_distance_threshold(metric):
    model = AgglomerativeClustering(None, metric=metric, linkage="complete", distance_threshold=5)
    model.fit([[0.0], [4.0], [20.0]])
    assert model.predict([[4.5], [5.0], [7.0], [23.0]]).tolist() == [0, -1, -1, 1]
