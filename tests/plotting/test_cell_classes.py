"""The heatmap and the report distinguish missing cells and categories."""

import numpy as np
import pytest
from figures import ParsedPage, find_axes, get_axis_labels, get_caption

import thetalink as tl


def get_legend_colors(figure):
    legend = find_axes(figure, "legend").get_legend()
    entries = zip(legend.get_texts(), legend.get_patches(), strict=True)
    return {text.get_text(): patch.get_facecolor()[:3] for text, patch in entries}


@pytest.mark.parametrize("kind", ["bits", "categories"])
def test_each_cell_has_color_of_its_class(kind):
    rng = np.random.default_rng(0)
    if kind == "bits":
        names = {0: "absent", 1: "present", None: "missing"}
    else:
        names = {7: "commonest", 2: "second", 9: "third", 1: "rarer", 4: "rarer", None: "missing"}
    column = np.repeat(np.array(list(names)), [*[9, 6, 4, 2, 1][: len(names) - 1], 2])
    cells = np.array([rng.permutation(column) for _ in range(20)]).T
    rows = tl.Bits(cells, missing="pairwise") if kind == "bits" else tl.Categorical(cells)
    figure = tl.cluster(rows, min_known=0.1).plot_heatmap()
    ax, colors = find_axes(figure, "cells"), get_legend_colors(figure)
    order = np.ix_(*(list(map(int, get_axis_labels(axis))) for axis in (ax.yaxis, ax.xaxis)))
    expected = [[colors[names[cell]] for cell in row] for row in cells[order]]
    assert np.allclose(ax.images[0].get_array(), expected, atol=1e-6)
    assert len(set(colors.values())) == len(set(names.values()))


def test_binned_cells_keep_fraction_of_missing_cells():
    rng = np.random.default_rng(0)
    cells = rng.choice([0, 1, np.nan], (1600, 40), p=[0.5, 0.3, 0.2])
    figure = tl.cluster(cells, missing="pairwise", min_known=0).plot_heatmap()
    colors = get_legend_colors(figure)
    fractions = {"absent": cells == 0, "present": cells == 1, "missing": np.isnan(cells)}
    expected = sum(mask.mean() * np.array(colors[name]) for name, mask in fractions.items())
    actual = np.asarray(find_axes(figure, "cells").images[0].get_array(), float).mean(axis=(0, 1))
    assert np.allclose(actual, expected, atol=1e-5)


def test_report_names_incomplete_rows_and_indicator_categories():
    rows = [list("aaaa"), list("aaab"), list("cccc"), list("cccd"), ["a", None, None, None]]
    tree = tl.cluster(tl.Categorical(rows, names=["v", "w", "x", "y", "partial"]))
    html = tree.report(k=2)
    assert "partial" in " ".join(ParsedPage(html).texts[""])
    assert "#0 = a" in html
    assert "Omitted" not in html
    assert "1 row" in get_caption(tree.plot(k=2))
