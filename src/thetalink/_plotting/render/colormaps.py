"""The color map of a heatmap, and its color bar or legend."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize, PowerNorm, to_rgb
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._plotting.render.style import (
    GRID_COLOR,
    MUTED_COLOR,
    SMALL_FONT_SIZE,
    get_text_style,
    style_axes,
)

_BLUES = LinearSegmentedColormap.from_list("presence", ["#f7f8fa", "#7fa3c7", "#14304f"])
# By the names in layout/cell_classes.py. The red is neither a mixture of blues nor a cluster color.
_CLASS_COLORS = {
    "absent": "#f7f8fa",
    "present": "#14304f",
    "commonest": "#f7f8fa",
    "second": "#9dbbdb",
    "third": "#4a7bb0",
    "rarer": "#14304f",
    "missing": "#e0173c",
}


def mix_class_colors(classes: dict[str, Array]) -> Array:
    """Return RGB cells, in which the color of each class is weighted by its fraction."""
    palette = np.array([to_rgb(_CLASS_COLORS[name]) for name in classes], np.float32)
    cells: Array = np.stack(list(classes.values()), axis=-1, dtype=np.float32) @ palette
    return cells.clip(0, 1)


def draw_class_legend(ax: Axes, names: Iterable[str]) -> None:
    ax.set_axis_off()
    names = list(names)
    ax.legend(
        [Patch(facecolor=_CLASS_COLORS[name], edgecolor=GRID_COLOR) for name in names],
        names,
        loc="center left",
        ncols=1 + (len(names) > 3),
        columnspacing=0.8,
        fontsize=SMALL_FONT_SIZE,
        frameon=False,
        labelcolor=MUTED_COLOR,
        handlelength=1,
        handleheight=1,
    )


def select_colormap(tree: TreeData, means: Array) -> tuple[Colormap | str, Normalize]:
    """Return a color map and a norm whose limits exclude the extreme 0.5% at each end."""
    values = means[np.isfinite(means) & (means != 0)]
    low, high = np.quantile(values, [0.005, 0.995], method="nearest") if len(values) else (0, 1)
    if tree.is_binary:
        # A square-root norm keeps rare features visible.
        gamma = 0.5 if len(values) and np.median(values) < 0.25 else 1
        return _BLUES, PowerNorm(gamma, 0, float(f"{high:.1g}") if high < 0.5 else 1)
    if tree.metric_spec is None:
        return _BLUES.reversed(), Normalize(low if low < high else min(low, 0), max(high, 0) or 1)
    if low < 0 < high:
        return "RdBu_r", Normalize(-max(-low, high), max(-low, high))
    if (means == 0).any() or low == high:
        low, high = min(low, 0), max(high, 0)
    return _BLUES if low == 0 else "viridis", Normalize(low, high)


def draw_color_legend(ax: Axes, tree: TreeData, image: AxesImage) -> None:
    """Draw a legend if every cell of binary data is 0 or 1, and otherwise a color bar."""
    ax.set_axis_off()
    means, norm = np.asarray(image.get_array()), cast("Normalize", image.norm)
    if tree.is_binary and ((means == 0) | (means == 1)).all():
        draw_class_legend(ax, ["present", "absent"])
        return
    ticks: Any = MaxNLocator(3, steps=[1, 2, 5, 10])
    if tree.is_binary:
        title, ticks = "Share present", norm.inverse(np.linspace(0, 1, 3))
    elif tree.metric_spec is None:
        title = "Distance"
    else:
        title = "Standardised value" if tree.scaling else "Value"
    has_underflow, has_overflow = (means < norm.vmin).any(), (means > norm.vmax).any()
    colorbar = ax.figure.colorbar(
        image,
        cax=ax.inset_axes((0.06, 0.42, 0.76, 0.13)),
        orientation="horizontal",
        extend=("neither", "min", "max", "both")[has_underflow + 2 * has_overflow],
        ticks=ticks,
        format=FuncFormatter(lambda x, _: f"{100 * x:.3g}%") if tree.is_binary else None,
    )
    style_axes(colorbar.ax, "outline")
    colorbar.ax.spines["outline"].set_color(GRID_COLOR)
    colorbar.ax.set_title(title, pad=4, **get_text_style(SMALL_FONT_SIZE, MUTED_COLOR))
