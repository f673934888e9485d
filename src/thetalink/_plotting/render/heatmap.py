"""The clustered heatmap."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._data.categorical import Categorical
from thetalink._plotting.layout import binning, captions, cell_classes
from thetalink._plotting.layout.binning import HeatmapData
from thetalink._plotting.layout.cuts import Cut
from thetalink._plotting.layout.geometry import build_geometry
from thetalink._plotting.layout.scales import Scale, build_scale
from thetalink._plotting.layout.text import are_default_names, format_count, get_display_name
from thetalink._plotting.render import colormaps, style
from thetalink._plotting.render.dendrogram import STRIP_INCHES, draw_tree
from thetalink._plotting.render.figures import create_figure
from thetalink._plotting.render.style import MUTED_COLOR, SMALL_FONT_SIZE

_MAX_NAMES, _MAX_DEFAULT_NAMES = 160, 40  # per axis; default names are indices
_INCHES_PER_NAME, _INCHES_PER_LEAF = 0.1, 0.05
_DEFAULT_HEIGHT_INCHES, _DEFAULT_WIDTH_INCHES = 6, 7
_ROW_TREE_INCHES, _FEATURE_TREE_INCHES = 1.9, 0.8
_SCREEN_PIXELS = 550  # the approximate size of the image on a screen
_PARTIAL_LABELS_FONT_SIZE = 6.0  # used when only some columns are labeled
_MAX_GRID_LINES, _MAX_OUTLINED_CLUSTERS = 60, 25


class _Float32Image(AxesImage):
    """An image that is resampled in single precision, which halves Matplotlib's largest buffers."""

    def to_rgba(self, *args: Any, **kwargs: Any) -> Array:
        rgba = super().to_rgba(*args, **kwargs)
        return rgba.astype(np.float32) if rgba.dtype == np.float64 else rgba


class _AxisLayout(NamedTuple):
    """The size and tick labels of the row axis or the column axis."""

    length: int  # the number of rows or features before binning
    ticks: Array
    labels: list[str]
    inches: float

    @classmethod
    def from_indices(
        cls, indices: Array, names: tuple[str, ...] | None, default_inches: float
    ) -> _AxisLayout:
        length = len(indices)
        max_labels = _MAX_DEFAULT_NAMES if are_default_names(names) else _MAX_NAMES
        labels = [get_display_name(names, i) for i in indices] if length <= max_labels else []
        inches = max(min(max(0.3 * length, 2), default_inches), _INCHES_PER_NAME * len(labels))
        return cls(length, np.arange(len(labels)) + 0.5, labels, inches)

    def label_frequent_features(
        self, data: HeatmapData, names: tuple[str, ...] | None
    ) -> _AxisLayout:
        """Label features by descending frequency, skipping those whose labels would overlap."""
        min_spacing = _INCHES_PER_NAME * self.length / self.inches
        ranking = np.argsort(-data.means.mean(axis=0), kind="stable")
        columns: list[int] = []
        for column in ranking[: self.length // 2].tolist():
            if all(abs(column - other) >= min_spacing for other in columns):
                columns.append(column)
        labels = [get_display_name(names, feature) for feature in data.features[columns]]
        return self._replace(ticks=np.add(columns, 0.5), labels=labels)

    @property
    def max_leaves(self) -> int:
        return int(self.inches / _INCHES_PER_LEAF)

    @property
    def font_size(self) -> float:
        return style.fit_font_size(self.length, self.inches) or _PARTIAL_LABELS_FONT_SIZE

    @property
    def label_inches(self) -> float:
        return style.estimate_width_inches(self.labels, self.font_size)


def draw_heatmap(
    cache: StatisticsCache,
    cut: Cut | None,
    *,
    cluster_features: bool = True,
    title: str | None = None,
    is_shown: bool = False,
) -> Figure:
    """Implement `Tree.plot_heatmap`."""
    tree = cache.tree
    values, scale = tree.get_dataset("a heatmap").rows, build_scale(cache, "height", cut)
    # `build_geometry` needs the size of the row axis, and may then reorder the trees of a forest.
    rows = _AxisLayout.from_indices(tree.leaf_order.leaves, tree.names, _DEFAULT_HEIGHT_INCHES)
    dendrogram = build_geometry(tree.display_order, scale, cut, rows.max_leaves, proportional=True)
    rows = _AxisLayout.from_indices(dendrogram.rows, tree.names, _DEFAULT_HEIGHT_INCHES)
    items = tree.item_indices[dendrogram.rows]
    if tree.metric_spec is None:
        assert isinstance(values, np.ndarray)
        data, columns = HeatmapData(binning.bin_distances(values, items), dendrogram.rows), rows
    else:
        has_classes = cell_classes.has_cell_classes(values)
        bin_rows: Any = cell_classes.bin_classes if has_classes else binning.bin_rows
        data = bin_rows(values, items, cluster_features, cache.threads, tree.memory_budget)
        columns = _AxisLayout.from_indices(data.features, tree.feature_names, _DEFAULT_WIDTH_INCHES)
        is_crowded = _MAX_NAMES < columns.length <= binning.MAX_COLUMN_BINS
        if is_crowded and tree.is_binary and not are_default_names(tree.feature_names):
            columns = columns.label_frequent_features(data, tree.feature_names)

    widths = [_ROW_TREE_INCHES + (STRIP_INCHES if cut else 0), columns.inches]
    heights = [_FEATURE_TREE_INCHES, rows.inches]
    figure = create_figure(
        sum(widths) + rows.label_inches + 0.6,
        sum(heights) + max(columns.label_inches, 0.5) + 0.3,
        captions.format_title(tree) if title is None else title,
        [
            *(cut.notes if cut else []),
            *captions.describe_omissions(tree),
            *_describe_binning(tree, data),
            *dendrogram.format_notes(has_names=False),
        ],
        is_shown,
        cut,
    )
    layout_engine: Any = figure.get_layout_engine()
    layout_engine.set(w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    grid = figure.add_gridspec(2, 2, width_ratios=widths, height_ratios=heights)

    ax = figure.add_subplot(grid[1, 0], label="tree")
    draw_tree(ax, dendrogram, cut, False, rows.inches, widths[0])
    axis_label = style.wrap_text(scale.label, widths[0], SMALL_FONT_SIZE)
    ax.xaxis.label.set(text=axis_label, fontsize=SMALL_FONT_SIZE)
    image = _draw_cells(figure.add_subplot(grid[1, 1], label="cells"), tree, data, rows, columns)
    if cut:
        _draw_cluster_boundaries(image.axes, cut.labels[dendrogram.rows], tree.metric_spec is None)
    if data.feature_order is not None and data.feature_linkage is not None:
        levels = np.concatenate([np.zeros(columns.length), data.feature_linkage[:, 2]])
        scale = Scale(levels, 0, levels.max() or 1)
        dendrogram = build_geometry(
            data.feature_order, scale, None, columns.max_leaves, proportional=True
        )
        ax = figure.add_subplot(grid[0, 1], label="features")
        draw_tree(ax, dendrogram, None, True, columns.inches, heights[0])
    ax = figure.add_subplot(grid[0, 0], label="legend")
    if data.classes:
        colormaps.draw_class_legend(ax, data.classes)
    else:
        colormaps.draw_color_legend(ax, tree, image)
    return figure


def _describe_binning(tree: TreeData, data: HeatmapData) -> list[str]:
    """Return caption sentences on the bin sizes and on omitted features."""
    notes, n_features = [], len(data.features)
    counts = {"rows": tree.n_items, "features" if tree.metric_spec else "columns": n_features}
    bin_sizes = [
        f"{_format_bin_size(count, n_bins)} {noun}"
        for (noun, count), n_bins in zip(counts.items(), data.means.shape, strict=True)
        if n_bins < count
    ]
    is_categorical = isinstance(tree.items, Categorical)
    if is_categorical:
        notes.append("Categories are colored by how common they are within their feature.")
    if bin_sizes:
        operation = "mixes the colors" if data.classes else "is the mean"
        notes.append(f"Each cell {operation} of {' by '.join(bin_sizes)}.")
    if tree.metric_spec is not None and n_features < tree.n_features:
        noun = "rarer feature" if n_features == binning.MAX_FEATURES else "empty feature"
        if is_categorical:
            noun = "less variable feature" if noun == "rarer feature" else "constant feature"
        notes.append(f"Not shown: {format_count(tree.n_features - n_features, noun)}.")
    return notes


def _format_bin_size(count: int, n_bins: int) -> str:
    size, remainder = divmod(count, n_bins)
    if size < 10 and remainder:
        return f"{size} or {size + 1}"
    return f"{'about ' if remainder else ''}{count / n_bins:,.0f}"


def _draw_cells(
    ax: Axes, tree: TreeData, data: HeatmapData, rows: _AxisLayout, columns: _AxisLayout
) -> AxesImage:
    # An image with more cells than screen pixels needs antialiasing. Repeating the cells along
    # its shorter dimension keeps their edges sharp.
    cells = colormaps.mix_class_colors(data.classes) if data.classes else data.means
    needs_antialiasing = max(data.means.shape) > _SCREEN_PIXELS
    if needs_antialiasing:
        for dimension, length in enumerate(data.means.shape):
            cells = cells.repeat(max(2 * _SCREEN_PIXELS // length, 1), axis=dimension)
    colormap, norm = colormaps.select_colormap(tree, data.means)
    interpolation = "hanning" if needs_antialiasing else "none"
    image = _Float32Image(ax, cmap=colormap, norm=norm, interpolation=interpolation, origin="upper")
    image.set_data(cells)
    ax.add_image(image)
    image.set_extent((0, columns.length, rows.length, 0))
    style.style_axes(ax)
    ax.yaxis.tick_right()
    rotate = columns.label_inches > 0.85 * columns.inches / columns.length
    style.set_tick_labels(ax.xaxis, columns.ticks, columns.labels, columns.font_size, rotate)
    style.set_tick_labels(ax.yaxis, rows.ticks, rows.labels, rows.font_size)
    if len(columns.labels) < columns.length and tree.metric_spec is not None:
        label = format_count(columns.length, "feature")
        label += ", with some of the commonest named" if columns.labels else ""
        ax.set_xlabel(label, **style.get_text_style(SMALL_FONT_SIZE))
        ax.tick_params(axis="x", length=2.5, pad=1.5)
    if max(rows.length, columns.length) <= _MAX_GRID_LINES:
        ax.hlines(np.arange(1, rows.length), 0, columns.length, "white", linewidth=0.6)
        ax.vlines(np.arange(1, columns.length), 0, rows.length, "white", linewidth=0.6)
    return image


def _draw_cluster_boundaries(ax: Axes, ordered_labels: Array, is_distance_matrix: bool) -> None:
    boundaries = np.flatnonzero(np.diff(ordered_labels)) + 1
    if len(boundaries) < _MAX_OUTLINED_CLUSTERS:
        ax.hlines(boundaries, *ax.get_xlim(), MUTED_COLOR, linewidth=0.6, gid="boundaries")
        if is_distance_matrix:
            ax.vlines(boundaries, *ax.get_ylim(), MUTED_COLOR, linewidth=0.6)
