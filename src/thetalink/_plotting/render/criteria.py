"""The plot of the criteria for the number of clusters against k."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from thetalink._analysis.colors import TEXT_COLOR, get_cluster_color
from thetalink._analysis.evaluation.candidates import RULES
from thetalink._analysis.evaluation.suggestion import Suggestion
from thetalink._data.arrays import Array
from thetalink._plotting.layout.captions import COLUMN_TITLES
from thetalink._plotting.render.figures import create_figure
from thetalink._plotting.render.style import (
    ACCENT_COLOR,
    GRID_COLOR,
    LABEL_FONT_SIZE,
    MUTED_COLOR,
    SMALL_FONT_SIZE,
    get_text_style,
    style_axes,
    wrap_text,
)

_PLOTTED_CRITERIA = ("silhouette", "kelley", "ccc", "pseudo_f", "pseudo_t2", "r2")
_CURVE_COLOR = get_cluster_color(0)
_MAX_MARKERS = 40
# An axis is logarithmic if its largest value is over this multiple of a typical small value.
_MAX_LINEAR_RATIO = 40


def draw_criteria(
    suggestion: Suggestion, *, title: str | None = None, is_shown: bool = False
) -> Figure:
    table = suggestion.table
    available = [name for name in _PLOTTED_CRITERIA if name in table.columns]
    plotted = [name for name in available if np.isfinite(table[name][table["k"] > 1]).any()]
    notes = [
        f"The dashed line is at the suggested k = {suggestion.k}, {suggestion.reason}.",
        *suggestion.doubts,
        "Rings mark each criterion's candidates.",
    ]
    footnotes = list(table.notes)
    if undefined := [COLUMN_TITLES[name] for name in available if name not in plotted]:
        footnotes.append(
            f"The rows are too few or too alike for {', '.join(undefined)} at these k."
        )
    # The grid has two columns, and its last panel shows all candidates.
    n_rows, has_empty_panel = len(plotted) // 2 + 1, len(plotted) % 2 == 0
    notes += [] if has_empty_panel else footnotes
    title = f"Suggested number of clusters: {suggestion.k}" if title is None else title
    figure = create_figure(9, 2.15 * n_rows + 0.3, title, notes, is_shown)
    grid = figure.add_gridspec(n_rows, 2, wspace=0.05, hspace=0.07)
    for index, name in enumerate(plotted):
        _draw_curve(figure.add_subplot(grid[divmod(index, 2)], label=name), suggestion, name)
    _draw_all_candidates(figure.add_subplot(grid[-1, 1], label="candidates"), suggestion)
    for ax in figure.axes[-3 if has_empty_panel else -2 :]:
        ax.set_xlabel("Number of clusters, k", **get_text_style(SMALL_FONT_SIZE))
    if has_empty_panel:
        ax = figure.add_subplot(grid[-1, 0], label="notes")
        ax.set_axis_off()
        text = "\n\n".join(wrap_text(footnote, 3.4, SMALL_FONT_SIZE) for footnote in footnotes)
        style = get_text_style(SMALL_FONT_SIZE, MUTED_COLOR)
        ax.text(0, 1, text, va="top", linespacing=1.4, **style)
    return figure


def _draw_curve(ax: Axes, suggestion: Suggestion, name: str) -> None:
    ks, values = suggestion.table["k"], suggestion.table[name]
    marker = "o" if len(ks) <= _MAX_MARKERS else ""
    ax.plot(ks, values, color=_CURVE_COLOR, linewidth=1.3, marker=marker, markersize=3, gid="curve")
    is_candidate = np.isin(ks, suggestion.candidates[name])
    _mark_candidates(ax, ks[is_candidate], values[is_candidate])
    _style_panel(ax, suggestion, COLUMN_TITLES[name], RULES[name])
    positive = values[values > 0]
    is_ratio = name in ("pseudo_f", "pseudo_t2") and len(positive)
    if is_ratio and positive.max() > _MAX_LINEAR_RATIO * np.median(positive):
        ax.set_yscale("log", nonpositive="mask")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())
    else:
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.margins(y=0.12)


def _draw_all_candidates(ax: Axes, suggestion: Suggestion) -> None:
    """Draw one row of markers for each criterion."""
    candidates = suggestion.candidates
    points = [(k, index) for index, ks in enumerate(candidates.values()) for k in ks]
    _mark_candidates(ax, *np.reshape(points, (-1, 2)).T)
    _style_panel(ax, suggestion, "All candidates", "")
    ax.set_yticks(range(len(candidates)), [COLUMN_TITLES.get(name, name) for name in candidates])
    ax.set_ylim(len(candidates) - 0.4, -0.6)


def _mark_candidates(ax: Axes, ks: Array, values: Array) -> None:
    style: dict[str, Any] = {"markersize": 8, "markerfacecolor": "none", "markeredgewidth": 1.3}
    ax.plot(ks, values, "o", color=ACCENT_COLOR, gid="candidates", **style)


def _style_panel(ax: Axes, suggestion: Suggestion, title: str, subtitle: str) -> None:
    ks = suggestion.table["k"]
    style_axes(ax, "bottom")
    ax.axvline(suggestion.k, color=TEXT_COLOR, linewidth=0.8, dashes=(5, 3), zorder=1, gid="choice")
    ax.set_title(title, loc="left", weight="bold", **get_text_style(LABEL_FONT_SIZE))
    ax.set_title(subtitle, loc="right", **get_text_style(SMALL_FONT_SIZE, MUTED_COLOR))
    ax.ticklabel_format(useOffset=False)
    if ks[-1] > _MAX_LINEAR_RATIO * ks[0]:
        ax.set_xscale("log")
        ax.set_xlim(ks[0] / 1.15, ks[-1] * 1.15)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if ks[-1] < 10_000 else (1,)))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        margin = max(0.6, 0.02 * (ks[-1] - ks[0]))
        ax.set_xlim(ks[0] - margin, ks[-1] + margin)
        max_ticks = 12 if ks[-1] < 100 else 5
        ax.xaxis.set_major_locator(MaxNLocator(max_ticks, integer=True, steps=[1, 2, 5]))
    ax.tick_params(axis="y", length=0)
    ax.yaxis.grid(True, color=GRID_COLOR, linewidth=0.5)
