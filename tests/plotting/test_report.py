"""The HTML report and the notebook preview."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from figures import ParsedPage
from samples import make_sample
from sklearn.datasets import load_iris

import thetalink as tl

SECTIONS = ["dendrogram", "clusters", "heatmap", "number-of-clusters", "last-merges", "settings"]
MARKUP = '<script src="x">&lt;$_'


def get_omitted_sections(page):
    return [name for name in SECTIONS if "Omitted:" in page.get_text(name)]


def test_report_matches_tree(tmp_path):
    X = make_sample("uniform", 50, 30, 8)
    frame = pd.DataFrame(X, [f"r{i}" for i in range(50)], [f"f{i}" for i in range(30)])
    tree, comparison = tl.cluster(frame, "ward"), tl.compare_thetas(X, k=3)
    html = tree.report(tmp_path / "a.html", notes=["Read 50 sites."], comparison=comparison)
    assert (tmp_path / "a.html").read_bytes() == html.encode()
    page, k = ParsedPage(html), tree.suggest_k().k
    assert not get_omitted_sections(page)
    assert "Read 50 sites." in page.get_text()
    assert f"suggested k = {k}" in page.get_text()
    assert "method ward metric jaccard" in page.get_text("settings")

    labels, columns = tree.cut(k), page.get_columns("clusters")
    description, indicators = tree.describe(labels), tree.indicators(labels, 3)
    assert columns["Size"] == [str(size) for size in np.bincount(labels)]
    assert columns["Medoid"] == description["medoid_name"].tolist()
    assert np.array(columns["Diameter"], float) == pytest.approx(description["diameter"], abs=1e-4)
    assert re.findall(r"f\d+", " ".join(columns["Indicator features"])) == list(
        indicators["feature"]
    )
    members = [re.findall(r"r\d+", cell) for cell in columns["Members"]]
    assert members == [frame.index[labels == c].tolist() for c in range(k)]
    heights = np.array(page.get_columns("last-merges")["Height"], float)
    assert heights == pytest.approx(tree.linkage[-15:, 2], abs=1e-4)
    assert sum(tag == "img" for tag, _ in page.tags) == 4


def test_report_is_self_contained_and_escaped():
    names = pd.Index([f"{MARKUP}{i}" for i in range(7)] + ["\ud800\0"], dtype=object)
    tree = tl.cluster(pd.DataFrame(make_sample("uniform", 8, 8, 4), names, names))
    html = tree.report(k=2, title=MARKUP, notes=MARKUP + "note")
    page = ParsedPage(html.encode().decode())
    assert "<script" not in html
    assert page.texts[""].count(MARKUP) == 2
    assert MARKUP + "note" in page.texts[""]
    assert all(MARKUP in page.get_text(name) for name in ("clusters", "last-merges"))
    for _, attributes in page.tags:
        assert attributes.get("href", "#").startswith("#")
        if "src" in attributes:
            kind, content = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            assert not ElementTree.fromstring(base64.b64decode(content)).findall(".//{*}script")

    preview = ParsedPage(tree._repr_html_())
    assert "script" not in dict(preview.tags)
    assert set(names[:-1]) < set(preview.texts[""])


def test_tied_cut_from_labels_is_flagged():
    tree = tl.cluster(np.eye(5, dtype=bool))
    with pytest.warns(tl.TiedCutWarning):
        labels = tree.cut(3)
    assert "tied at height 1" in ParsedPage(tree.report(labels=labels)).get_text()


def test_tree_without_data_keeps_dendrogram_and_sizes(tmp_path):
    tl.cluster(make_sample("uniform", 20, 32), "ward").save(tmp_path / "tree", data=False)
    tree = tl.load(tmp_path / "tree")
    page = ParsedPage(tree.report(k=3))
    assert get_omitted_sections(page) == SECTIONS[1:5]
    assert all("data=False" in page.get_text(name) for name in SECTIONS[1:5])
    assert page.get_columns("clusters")["Size"] == [str(size) for size in np.bincount(tree.cut(3))]
    assert "none can be suggested" in ParsedPage(tree.report()).get_text()


@pytest.mark.parametrize(
    ("data", "options", "missing"),
    [
        ([[1, 0], [1, 1]], {}, ["clusters", "number-of-clusters"]),
        (np.zeros((6, 3), bool), {}, []),
        (np.eye(4, dtype=bool), {"until_similarity": 0.5}, ["number-of-clusters", "last-merges"]),
        (load_iris().data, {"method": "twostage", "metric": "euclidean", "n_neighbors": 8}, []),
        (np.arange(1.0, 11), {"metric": "precomputed"}, []),
    ],
)
def test_omits_only_unavailable_sections(data, options, missing):
    assert get_omitted_sections(ParsedPage(tl.cluster(data, **options).report())) == missing


def test_early_stop_is_default_cut_and_largest_clusters_are_listed():
    tree = tl.cluster(make_sample("duplicates", 900, 64), until_similarity=0.9)
    page, sizes = ParsedPage(tree.report()), np.bincount(tree.cut(similarity=0.9))
    assert page.get_columns("clusters")["Size"] == [str(size) for size in sorted(sizes)[:-51:-1]]
    assert f"50 largest of {len(sizes)} clusters" in page.get_text("clusters")


def test_indicators_are_shown_only_for_abundances():
    for X, expected in (3 * make_sample("uniform", 9, 16), True), (load_iris().data[::9], False):
        page = ParsedPage(tl.cluster(X, metric="braycurtis").report(k=2))
        assert ("Indicator features" in page.get_columns("clusters")) == expected


def test_rejects_invalid_geometry():
    with pytest.raises(ValueError, match="geometry"):
        tl.cluster(make_sample("uniform", 9, 16)).report(geometry="flat")


def test_preview_matches_heights_without_data(tmp_path):
    tl.cluster(make_sample("uniform", 20, 32)).save(tmp_path / "tree", data=False)
    tree = tl.load(tmp_path / "tree")
    (commands,) = (
        attributes["d"] for tag, attributes in ParsedPage(tree._repr_html_()).tags if tag == "path"
    )
    lines = np.array(re.findall(r"[\d.]+", commands), float).reshape(-1, 2, 2)
    levels = lines[..., 1].max() - lines[lines[:, 0, 0] != lines[:, 1, 0], 0, 1]
    heights = tree.linkage[:, 2]
    assert np.sort(levels) / levels.max() == pytest.approx(heights / heights.max(), abs=0.002)


def test_notebook_shows_report_in_iframe():
    html = tl.cluster([[1, 0], [1, 1]]).report(title=MARKUP)
    ((tag, attributes),) = ParsedPage(html._repr_html_()).tags
    assert (tag, ParsedPage(attributes["srcdoc"]).texts) == ("iframe", ParsedPage(html).texts)
    assert len(repr(html)) < 50


def test_summary_reports_outlier_cut_and_empty_rows():
    X = np.vstack([make_sample("clustered", 300, 64), np.zeros((2, 64), bool)])
    X[:300, 0] = True
    tree = tl.cluster(X, names=[*range(300), "methane", "water"])
    summary = ParsedPage(tree.report(k=2)).get_text()
    assert all(text in summary for text in ("2 outliers", "min_size=", "methane", "water"))
