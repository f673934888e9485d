"""Every printed digit of published results. fixtures/published/README.md gives the sources."""

import csv
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from samples import FINGERPRINTS

import thetalink as tl

PUBLISHED = Path(__file__).parents[1] / "fixtures" / "published"
DUNE = FINGERPRINTS.parent / "real" / "dune.csv"
COLUMN_NAMES = {
    "ncl": "k",
    "freq": "size",
    "sprsq": "semipartial_r2",
    "rsq": "r2",
    "ersq": "expected_r2",
    "psf": "pseudo_f",
    "pst2": "pseudo_t2",
}


def read_table(name):
    return list(csv.DictReader((PUBLISHED / f"{name}.csv").read_text().splitlines()))


def load_iris(by_species=False):
    rows = sorted(read_table("iris"), key=lambda row: by_species and row["species"])
    cells = np.array([list(row.values()) for row in rows])
    return cells[:, :4].astype(float), np.unique(cells[:, 4], return_inverse=True)[1]


def cluster_mileages(method, **options):
    return tl.cluster(PUBLISHED / "mileages.csv", method, "precomputed", **options)


def matches_printed(value, text):
    if text == "NaN":
        return np.isnan(value)
    return abs(value - float(text)) <= 0.5 * 10.0 ** Decimal(text).as_tuple().exponent * (1 + 1e-9)


def assert_history_matches(history, name):
    for row in read_table(name):
        (index,) = np.flatnonzero(history["k"] == int(row["ncl"]))
        joined = {row.pop("joined_1"), row.pop("joined_2")} - {""}
        assert joined <= {history["joined_1"][index], history["joined_2"][index]}, row
        for column, text in row.items():
            value = history[COLUMN_NAMES.get(column, column)][index]
            assert not text or matches_printed(float(value), text), (
                row["ncl"],
                column,
                value,
                text,
            )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("average", {"squared": True}),
        ("centroid", {}),
        ("single", {}),
        ("ward", {}),
        ("density_k3", {"n_neighbors": 3}),
        ("twostage_k3", {"n_neighbors": 3}),
    ],
)
def test_mileages_history(name, options):
    history = cluster_mileages(name.removesuffix("_k3"), **options).history()
    assert_history_matches(history, f"mileages_{name}")
    assert matches_printed(history.rms_distance, "1580.242")
    assert matches_printed(history.mean_distance, "1417.133")
    assert history.n_modal_clusters == (2 if "k3" in name else None)


@pytest.mark.parametrize(
    ("method", "other_method", "options"),
    [
        ("complete", "ward", {}),
        ("flexible", "ward", {}),
        ("mcquitty", "average", {"squared": True}),
        ("median", "centroid", {}),
    ],
)
def test_mileages_methods_give_same_clusters(method, other_method, options):
    def list_clusters(tree):
        cuts = [tree.cut(k) for k in range(1, 10)]
        return {tuple(np.flatnonzero(cut == c)) for cut in cuts for c in set(cut)}

    assert list_clusters(cluster_mileages(method)) == list_clusters(
        cluster_mileages(other_method, **options)
    )


def test_standardized_iris_history():
    tree = tl.cluster(load_iris()[0], "ward", "euclidean", standardize=True)
    assert_history_matches(tree.history(), "iris_std_ward")
    assert matches_printed(tree.beale(3, 2).f, "2.30104")
    assert tree.suggest_k().candidates["ccc"] == (3,)


@pytest.mark.parametrize("unit", [1, 0.1])
def test_two_stage_iris_history(unit):
    X, species = load_iris(by_species=True)
    tree = tl.cluster(X * unit, "twostage", "euclidean", n_neighbors=8)
    history = tree.history()
    assert_history_matches(history, "iris_twostage_k8")
    assert (tree.n_merges, history.n_modal_clusters) == (148, 3)
    assert np.count_nonzero(tree.cut(3) != species) == 6


def test_raw_iris_ward():
    X, species = load_iris(by_species=True)
    tree = tl.cluster(X, "ward", "euclidean")
    assert matches_printed(tree.history()["rmsstd"][-1], "10.69224")
    assert np.count_nonzero(tree.cut(3) != species) == 16


def test_poverty_history():
    tree = tl.cluster(PUBLISHED / "poverty_canonical.csv", "ward", "euclidean")
    assert_history_matches(tree.history(last=15), "poverty_ward")
    assert not tree.history()["tie"].any()
    candidates = tree.suggest_k(14).candidates
    assert candidates["pseudo_f"] == (3, 11)
    assert candidates["pseudo_t2"] == (2, 3, 6, 11)


def test_ccc_cases():
    for row in read_table("ccc_cases"):
        deviations = [float(row[f"s{j}"]) for j in (1, 2, 3, 4)]
        expected_r2, ccc = tl.cubic_clustering_criterion(
            int(row["n"]), int(row["ncl"]), float(row["rsq"]), deviations
        )
        assert matches_printed(expected_r2, row["ersq"])
        assert matches_printed(ccc, row["ccc"])


@pytest.mark.skipif(not DUNE.exists(), reason="the dune data set is absent")
def test_dune_matches_r():
    """The expected values are from R's vegan, hclust and labdsv."""
    tree = tl.cluster(DUNE, "average", "jaccard")
    assert matches_printed(tree.cophenetic_correlation(), "0.8408249")
    assert matches_printed(tree.linkage[-1, 2], "0.8215609")
    widths = ["0.2665", "0.2396", "0.2002", "0.1714", "0.2498", "0.2891", "0.2964"]
    assert all(map(matches_printed, tree.silhouette(range(2, 9)), widths, strict=True))
    actual = tree.indicators(tree.cut(4))
    best = sorted(zip(-actual["value"].round(4), actual["feature"], strict=True))[:5]
    assert best == [
        (-1, "Airaprae"),
        (-0.9286, "Eleopalu"),
        (-0.9286, "Hyporadi"),
        (-0.8667, "Ranuflam"),
        (-0.7647, "Anthodor"),
    ]
