"""`Tree.at_theta` and `compare_thetas`."""

import numpy as np
import pytest
from samples import KINDS, make_sample
from sklearn.metrics import adjusted_rand_score

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


@pytest.mark.parametrize("method", ["single", "complete"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [{}, {"sqrt": True}, {"metric": "s_theta"}, {"until_k": 9, "ties": "canonical"}],
    ids=str,
)
def test_conversion_equals_clustering(kind, method, options):
    X = make_sample(kind, 200, 3000 if kind == "uniform" else 300)
    tree = tl.cluster(X, method, theta=1, **options)
    for theta in (0.5, 0.3, 1e-3, 7, 1):
        tree, expected = tree.at_theta(theta), tl.cluster(X, method, theta=theta, **options)
        assert np.array_equal(tree.linkage, expected.linkage)
        assert tree.settings == expected.settings
    assert tree.silhouette(12) == expected.silhouette(12)


def test_converts_early_stop_height():
    tree = tl.cluster(make_sample("clustered", 200, 90), "complete", until_similarity=0.5).at_theta(
        0.5
    )
    assert tree.cut(similarity=2 / 3).max() == 199 - tree.n_merges
    with pytest.raises(ValueError, match="height="):
        tree.cut(similarity=0.6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "average"}, "method='average'"),
        ({"method": "single", "metric": "cosine"}, "cosine"),
        ({"method": "single", "trim": 0.1, "n_neighbors": 3}, "trim="),
    ],
)
def test_rejects_unconvertible_tree(options, message):
    with pytest.raises(ValueError, match=message):
        tl.cluster(make_sample("clustered", 30, 90), **options).at_theta(2)


@pytest.mark.parametrize("method", ["complete", "average", "ward"])
def test_comparison_matches_sets_and_scikit_learn(method):
    X, thetas = make_sample("uniform", 80, 60), [0.1, 1, 8]
    table = tl.compare_thetas(X, method, thetas, k=6)
    trees = {theta: tl.cluster(X, method, theta=theta) for theta in thetas}

    def list_clusters(tree):
        members = [frozenset([row]) for row in range(80)]
        for a, b in tree.linkage[:-1, :2].astype(int):
            members.append(members[a] | members[b])
        return set(members[80:])

    assert len(table) == 3
    for a, b, shared, rand in zip(*(table[column] for column in table), strict=True):
        assert shared == len(list_clusters(trees[a]) & list_clusters(trees[b])) / 78
        assert rand == pytest.approx(adjusted_rand_score(trees[a].cut(6), trees[b].cut(6)))
    assert (table["shared_clusters"] == 1).all() == (method == "complete")
    assert tl.compare_thetas(X, method, thetas).k == trees[1].suggest_k().k


@pytest.mark.parametrize(("metric", "family"), [("dice", "t_theta"), ("hamming", "s_theta")])
def test_named_metric_selects_its_family(metric, family):
    X = make_sample("uniform", 40, 30, 9)
    actual, expected = (tl.compare_thetas(X, k=3, metric=name) for name in (metric, family))
    assert actual.to_csv() == expected.to_csv()
    with pytest.raises(ValueError, match="metric='cosine'"):
        tl.compare_thetas(X, metric="cosine")
