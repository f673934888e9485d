"""The tie flags of the history, against a naive replay of the merges."""

import naive
import pytest
from oracles import METHODS
from samples import KINDS, make_sample
from scipy.spatial.distance import pdist

import thetalink as tl
from thetalink._analysis.statistics.ties import replay_merges

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


@pytest.mark.parametrize("method", [*METHODS, "flexible"])
@pytest.mark.parametrize("kind", KINDS)
def test_tie_flags_match_naive_replay(kind, method):
    X = make_sample(kind, 280 if kind == "clustered" else 90, 40)
    tree = tl.cluster(X, method)
    levels = naive.replay_merges(
        pdist(X, "jaccard"), method, naive.get_lowest_rows(tree.linkage), -0.25
    )
    expected = [tied for *_, tied in levels]
    assert tree.history()["tie"].tolist() == expected
    if tree._data.method.spec.reduction and method != "single":
        with tree._cache.create_context() as context:
            flags = replay_merges(context, tree._data, tree.n_merges - 40)
        assert flags.tolist() == expected[-40:]


def test_flags_tie_between_unequal_heights():
    history = tl.cluster([[0], [1], [2]], "complete", "euclidean").history()
    assert (history["height"].tolist(), history["tie"].tolist()) == ([1, 2], [True, False])


@pytest.mark.parametrize("options", [{"method": "ward"}, {"method": "average", "squared": True}])
def test_flags_beyond_memory_budget_are_correct_or_unknown(options):
    X = make_sample("clustered", 700, 300)
    tree = tl.cluster(X, max_memory="600kB", **options)
    assert tree.settings["store"] == "neighbours"
    distances = pdist(X, "jaccard") ** (2 if "squared" in options else 1)
    levels = naive.replay_merges(distances, options["method"], naive.get_lowest_rows(tree.linkage))
    flags = tree.history()["tie"].tolist()
    assert None in flags[:-100]
    assert None not in flags[-100:]
    assert all(flag in (None, tied) for flag, (*_, tied) in zip(flags, levels, strict=True))
