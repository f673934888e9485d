"""Behavior common to all plots: files, pyplot, text and colors."""

import io
import itertools
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from figures import find_axes
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from samples import make_sample

import thetalink as tl
from thetalink._analysis.colors import TEXT_COLOR, UNASSIGNED_COLOR, get_cluster_color
from thetalink._plotting.render import figures

PLOT_METHODS = ("plot", "plot_heatmap", "plot_criteria")
SPECIAL_NAMES = [
    "$x$",
    r"$\frac{",
    "<script>&amp;",
    "_under",
    "東京",
    "Москва",
    "100%",
    "a\nb\0\ud800",
]


@pytest.fixture
def tree():
    return tl.cluster(make_sample("clustered", 12, 24))


@pytest.mark.parametrize(
    ("suffix", "signature"), [("PNG", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_suffix_selects_format_without_pyplot(tree, suffix, signature, tmp_path):
    settings, path = dict(matplotlib.rcParams.copy()), tmp_path / f"a.{suffix}"
    tree.plot_heatmap(str(path), k=2)
    assert path.read_bytes().startswith(signature)
    assert not pyplot.get_fignums()
    assert dict(matplotlib.rcParams.copy()) == settings


@pytest.mark.parametrize("method", PLOT_METHODS)
def test_rejects_unknown_suffix(tree, method, tmp_path):
    with pytest.raises(ValueError, match=r"a\.jpg.*\.png"):
        getattr(tree, method)(tmp_path / "a.jpg")
    assert not list(tmp_path.iterdir())


def test_failed_save_keeps_existing_file(tree, tmp_path, monkeypatch):
    def fail_savefig(self, file, **_):
        file.write(b"half")
        raise MemoryError

    (path := tmp_path / "a.png").write_bytes(b"old")
    monkeypatch.setattr(figures.NotebookFigure, "savefig", fail_savefig)
    with pytest.raises(MemoryError):
        tree.plot(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("method", PLOT_METHODS)
def test_figure_without_path_is_registered_with_pyplot(tree, method):
    matplotlib.use("agg")
    figure = getattr(tree, method)()
    assert [pyplot.figure(number) for number in pyplot.get_fignums()] == [figure]
    pyplot.close(figure)


def test_matplotlib_and_pyplot_are_imported_lazily(tmp_path):
    script = """
import sys, pytest, thetalink as tl
tree = tl.cluster([[1, 0], [1, 1], [0, 1]])
assert "<svg" in tree._repr_html_() and "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
for call in (tree.plot, tree.report):
    with pytest.raises(ModuleNotFoundError, match=r"pip install .thetalink.plot"):
        call()
del sys.modules["matplotlib"]
tree.plot("a.png"), tree.report()
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize("method", ["plot", "plot_heatmap"])
def test_names_are_drawn_literally(method, tmp_path):
    names = pd.Index(SPECIAL_NAMES, dtype=object)
    tree = tl.cluster(pd.DataFrame(make_sample("uniform", 8, 8, 4), names, names))
    getattr(tree, method)(tmp_path / "a.svg", k=2, title="$1 < $2")
    texts = [node.text for node in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")]
    for name in [*SPECIAL_NAMES[:-1], r"a\nb\x00\ud800"]:
        assert texts.count(name) == (1 if method == "plot" else 2)
    assert "$1 < $2" in texts


@pytest.mark.parametrize("n", [2, 20, 150])
@pytest.mark.parametrize(
    ("method", "options"),
    [("plot", {}), ("plot", {"orientation": "horizontal"}), ("plot_heatmap", {})],
)
def test_long_names_fit_without_overlap(n, method, options, tmp_path):
    names = [f"{i} SALMONELLA enterica subsp. enterica serovar Typhimurium {i}" for i in range(n)]
    tree = tl.cluster(make_sample("uniform", n, 30), names=names)
    figure = getattr(tree, method)(tmp_path / "a.svg", k=2, title="A long title " * 9, **options)
    figure.savefig(io.BytesIO(), format="raw")
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    boxes = [text.get_window_extent() for text in texts if "…" in text.get_text()]
    assert len(boxes) == n
    boxes += [text.get_window_extent() for text in figure.texts]
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not any(a.padded(-1).overlaps(b) for a, b in itertools.combinations(boxes, 2))
    if ax := find_axes(figure, "cells"):
        assert ax.bbox.intervaly == pytest.approx(find_axes(figure, "tree").bbox.intervaly)
        assert ax.bbox.intervalx == pytest.approx(find_axes(figure, "features").bbox.intervalx)


@pytest.mark.parametrize("orientation", ["vertical", "horizontal"])
def test_truncated_tree_names_fit_in_figure(orientation, tmp_path):
    tree = tl.cluster(
        make_sample("giant", 600, 64), names=[f"{'W' * (i % 30)}{i}" for i in range(600)]
    )
    figure = tree.plot(tmp_path / "a.svg", orientation=orientation)
    figure.savefig(io.BytesIO(), format="raw")
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) > 60
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not any(box.overlaps(figure.axes[0].bbox) for box in boxes)


def test_dark_style_does_not_change_output(tree, tmp_path):
    tree.plot(tmp_path / "a.png", k=2)
    with matplotlib.style.context("dark_background"):
        tree.plot(tmp_path / "b.png", k=2)
    assert np.array_equal(pyplot.imread(tmp_path / "a.png"), pyplot.imread(tmp_path / "b.png"))


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
DICHROMACIES = {
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("kind", DICHROMACIES)
def test_twenty_colors_are_distinct_under_dichromacy(kind):
    rgb = np.array(
        [
            to_rgb(c)
            for c in [*map(get_cluster_color, range(20)), UNASSIGNED_COLOR, TEXT_COLOR, "white"]
        ]
    )
    simulated = np.clip(rgb**2.2 @ np.transpose(DICHROMACIES[kind]), 0, 1) ** (1 / 2.2)
    assert 255 * tl.pdist(simulated).min() > 15


def test_itol_colors_match_plots(tree):
    labels = np.arange(12)
    rows = tree.to_itol(labels).split("DATA\n")[1].splitlines()
    assert [row.split("\t")[1] for row in rows] == [get_cluster_color(c) for c in labels]
    assert len({get_cluster_color(c) for c in range(200)}) == 200
