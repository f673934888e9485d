"""The plot of agreement between the trees of several thetas."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thetalink._analysis.colors import TEXT_COLOR
from thetalink._analysis.table import Table
from thetalink._plotting.render.figures import create_figure
from thetalink._plotting.render.style import (
    LABEL_FONT_SIZE,
    SMALL_FONT_SIZE,
    get_text_style,
    set_tick_labels,
    style_axes,
)

_PANEL_TITLES = {
    "shared_clusters": "Clusters in common, at all levels",
    "adjusted_rand": "Adjusted Rand index of the cuts",
}


def draw_theta_comparison(
    table: Table, *, title: str | None = None, is_shown: bool = False
) -> Figure:
    n_thetas = len(np.union1d(table["theta_1"], table["theta_2"]))
    panel_inches = max(0.5 * n_thetas + 0.7, 3.7)
    notes = ["Each cell compares the trees of two thetas. At 1, theta makes no difference."]
    notes += table.notes
    title = "Does theta matter?" if title is None else title
    figure = create_figure(2 * panel_inches + 0.6, panel_inches, title, notes, is_shown)
    for index, (column, panel_title) in enumerate(_PANEL_TITLES.items(), start=1):
        ax = figure.add_subplot(1, 2, index, label=column)
        _draw_lower_triangle(ax, table, column)
        ax.set_title(panel_title, loc="left", weight="bold", **get_text_style(LABEL_FONT_SIZE))
    return figure


def _draw_lower_triangle(ax: Axes, table: Table, column: str) -> None:
    pairs = np.sort([table["theta_1"], table["theta_2"]], axis=0)
    thetas = np.unique(pairs)
    xs, ys = np.searchsorted(thetas, pairs) - [[0], [1]]
    cells = np.full((len(thetas) - 1,) * 2, np.nan)
    cells[ys, xs] = table[column]
    ax.pcolormesh(cells, cmap="Oranges_r", vmin=0, vmax=1.04, edgecolors="white", linewidth=1.5)
    for x, y, value in zip(xs, ys, table[column].tolist(), strict=True):
        text = "1" if value == 1 else f"{min(value, 0.99):.2f}"  # Never round up to 1.
        style = get_text_style(LABEL_FONT_SIZE, "white" if value < 0.35 else TEXT_COLOR)
        ax.text(x + 0.5, y + 0.5, text, ha="center", va="center", **style)
    style_axes(ax)
    labels, ticks = [f"{theta:.3g}" for theta in thetas], np.arange(len(cells)) + 0.5
    set_tick_labels(ax.xaxis, ticks, labels[:-1], SMALL_FONT_SIZE)
    set_tick_labels(ax.yaxis, ticks, labels[1:], SMALL_FONT_SIZE)
    ax.set_xlabel("θ", **get_text_style(LABEL_FONT_SIZE))
    ax.set_ylabel("θ", rotation=0, **get_text_style(LABEL_FONT_SIZE))
    ax.invert_yaxis()
