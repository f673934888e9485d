"""The dendrogram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from thetalink._analysis.colors import TEXT_COLOR, get_cluster_color, lighten_color
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.geometry import GeometryName
from thetalink._data.arrays import Array
from thetalink._plotting.layout import captions
from thetalink._plotting.layout.cuts import MIXED, SMALL_CLUSTER, Cut
from thetalink._plotting.layout.geometry import DendrogramGeometry, Shape, build_geometry
from thetalink._plotting.layout.scales import Scale, build_scale
from thetalink._plotting.layout.text import are_default_names, escape_unprintable
from thetalink._plotting.render import style
from thetalink._plotting.render.figures import create_figure
from thetalink._plotting.render.style import estimate_width_inches, get_text_style
from thetalink._runtime.validation import validate_integer

# By default, a tree of more than _MAX_UNTRUNCATED_ITEMS is truncated to _DEFAULT_MAX_LEAVES.
_MAX_UNTRUNCATED_ITEMS, _DEFAULT_MAX_LEAVES = 500, 64
# The figure grows to fit up to _MAX_NAMES leaf names.
_MAX_NAMES = {"vertical": 160, "horizontal": 500}
_INCHES_PER_NAME = {"vertical": 0.11, "horizontal": 0.135}
_AXIS_END = 1.03  # as a fraction of the distance from the leaves to the root
_MIXED_FILL_COLOR = "#5b7391"
# The strip is the bar of cluster colors along the leaves.
STRIP_INCHES, _STRIP_GAP_INCHES = 0.2, 0.03
_STRIP_FONT_SIZE = 7.5
_MAX_STRIP_BLOCKS = 1500
_SMALL_CLUSTER_COLOR = lighten_color(_MIXED_FILL_COLOR, 0.78)
_LUMA_WEIGHTS = (0.3, 0.59, 0.11)


def draw_dendrogram(
    cache: StatisticsCache,
    cut: Cut | None,
    *,
    orientation: str = "vertical",
    axis: str = "height",
    geometry: GeometryName | None = None,
    max_leaves: int | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    is_shown: bool = False,
) -> Figure:
    """Implement `Tree.plot`."""
    if orientation not in _MAX_NAMES:
        raise ValueError(f'orientation must be "vertical" or "horizontal", not {orientation!r}')
    tree, is_vertical = cache.tree, orientation == "vertical"
    if max_leaves is None:
        is_small = tree.n_items <= _MAX_UNTRUNCATED_ITEMS
        max_leaves = _MAX_UNTRUNCATED_ITEMS if is_small else _DEFAULT_MAX_LEAVES
    max_leaves = validate_integer("max_leaves", max_leaves, 2)
    scale = build_scale(cache, axis, cut, geometry)
    dendrogram = build_geometry(tree.display_order, scale, cut, max_leaves)
    n_leaves = len(dendrogram.leaf_sizes)
    is_truncated = n_leaves < tree.n_items
    has_names = is_truncated or not are_default_names(tree.names)
    max_names = _MAX_NAMES[orientation] if has_names else _DEFAULT_MAX_LEAVES
    names = dendrogram.format_leaf_names(tree.names) if n_leaves <= max_names else []

    # `breadth` is the size in inches across the leaves, and `depth` from the leaves to the root.
    if ax is None:
        breadth = min(0.3 * n_leaves + 2, 8.5 if is_vertical else 6)
        breadth = max(breadth, _INCHES_PER_NAME[orientation] * len(names))
        depth = 4.2 + estimate_width_inches(names, style.SMALL_FONT_SIZE)
        width, height = (breadth + 1, depth) if is_vertical else (depth + 2, breadth + 0.7)
        notes = [
            *(cut.notes if cut else []),
            *captions.describe_omissions(tree),
            *dendrogram.format_notes(bool(names)),
        ]
        title = captions.format_title(tree) if title is None else title
        ax = create_figure(max(width, 5), height, title, notes, is_shown, cut).add_subplot()
    else:
        box = ax.bbox.transformed(ax.figure.dpi_scale_trans.inverted())
        breadth, depth = (box.width, box.height) if is_vertical else (box.height, box.width)
        if title:
            title_style = get_text_style(style.LABEL_FONT_SIZE, TEXT_COLOR, [title])
            ax.set_title(escape_unprintable(title), loc="left", **title_style)

    draw_tree(ax, dendrogram, cut, is_vertical, breadth, min(depth, 4 if is_vertical else 5))
    if names and (font_size := style.fit_font_size(n_leaves, breadth)):
        rotate = is_vertical and estimate_width_inches(names, font_size) > 0.85 * breadth / n_leaves
        # Row names are tick labels, so that users can restyle them.
        draw_labels = style.draw_text_labels if is_truncated else style.set_tick_labels
        leaf_axis = ax.xaxis if is_vertical else ax.yaxis
        draw_labels(leaf_axis, dendrogram.leaf_centers, names, font_size, rotate)
    return ax.figure.figure


def draw_tree(
    ax: Axes,
    dendrogram: DendrogramGeometry,
    cut: Cut | None,
    is_vertical: bool,
    breadth: float,
    depth: float,
) -> None:
    """Draw the tree with its root at the top, or at the left unless `is_vertical`.

    `breadth` is the size of `ax` in inches across the leaves, and `depth` along the scale.
    """
    scale = dendrogram.scale
    style.style_axes(ax)
    line_width = 0.18 * style.POINTS_PER_INCH * breadth / len(dendrogram.leaf_sizes)
    _draw_branches(ax, dendrogram, is_vertical, min(max(line_width, 0.6), 0.5 + depth / 4, 1.3))
    if scale.cut_level is not None:
        draw_line = ax.axhline if is_vertical else ax.axvline
        draw_line(scale.cut_level, color=style.MUTED_COLOR, linewidth=0.8, dashes=(5, 3), gid="cut")
    start, end = (scale.interpolate_level(x) for x in (-_STRIP_GAP_INCHES / depth, _AXIS_END))
    if cut:
        strip_fraction = (_STRIP_GAP_INCHES + STRIP_INCHES) / (depth - STRIP_INCHES)
        start, strip_end = scale.interpolate_level(-strip_fraction), start
        _draw_strip(ax, dendrogram, cut, (start, strip_end), is_vertical, breadth)

    if scale.is_logarithmic:
        (ax.set_yscale if is_vertical else ax.set_xscale)("log")
    if is_vertical:
        ax.set(xticks=[], yticks=[], xlim=(0, dendrogram.leaf_edges[-1]), ylim=(start, end))
    else:
        ax.set(xticks=[], yticks=[], ylim=(dendrogram.leaf_edges[-1], 0), xlim=(end, start))
        ax.yaxis.tick_right()
    if scale.label:
        _draw_scale(ax, scale, is_vertical, depth)


def _draw_scale(ax: Axes, scale: Scale, is_vertical: bool, depth: float) -> None:
    axis, spine = (ax.yaxis, ax.spines["left"]) if is_vertical else (ax.xaxis, ax.spines["bottom"])
    low, high = sorted([scale.interpolate_level(-1e-9), scale.interpolate_level(_AXIS_END)])
    if scale.is_logarithmic:
        ticks = 10.0 ** np.arange(10)
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axis.minorticks_off()
    else:
        locator = MaxNLocator(max(int(2 * depth), 4), steps=[1, 2, 5, 10])
        ticks = np.asarray(locator.tick_values(low, high))
    axis.set_ticks(ticks[(low <= ticks) & (ticks <= high)])
    spine.set_visible(True)
    spine.set_bounds(low, high)
    axis.set_label_text(scale.label, **get_text_style(style.LABEL_FONT_SIZE))


def _to_vertices(points: list[tuple[float, float]], is_vertical: bool) -> Array:
    """Convert (x, level) points to data coordinates."""
    return np.array(points)[:, :: 1 if is_vertical else -1]


def _get_colors(shapes: list[Shape], mixed_color: str, lightness: float = 0) -> list[str]:
    labels = [int(shape.label) for shape in shapes]
    colors = {
        label: lighten_color(mixed_color if label == MIXED else get_cluster_color(label), lightness)
        for label in set(labels)
    }
    return [colors[label] for label in labels]


def _draw_branches(
    ax: Axes, dendrogram: DendrogramGeometry, is_vertical: bool, line_width: float
) -> None:
    for gid, shapes, face_lightness, edge_lightness in (
        ("bands", dendrogram.bands, 0.78, 0.55),
        ("wedges", dendrogram.wedges, 0.45, 0.01),
    ):
        polygons = PolyCollection(
            [_to_vertices(shape.points, is_vertical) for shape in shapes],
            facecolors=_get_colors(shapes, _MIXED_FILL_COLOR, face_lightness),
            edgecolors=_get_colors(shapes, _MIXED_FILL_COLOR, edge_lightness),
            linewidths=0.7 * line_width,
            joinstyle="round",
            gid=gid,
        )
        ax.add_collection(polygons, autolim=False)
    branches = sorted(dendrogram.lines, key=lambda line: line.label == MIXED)
    for gid, shapes, line_style in (
        ("stems", dendrogram.root_stems, {"linestyles": ":"}),
        ("branches", branches, {"capstyle": "round"}),
    ):
        lines = LineCollection(
            [_to_vertices(shape.points, is_vertical) for shape in shapes],
            colors=_get_colors(shapes, TEXT_COLOR),
            linewidths=line_width,
            gid=gid,
        )
        # A line that is snapped to pixels would miss the apex of its wedge.
        lines.set(snap=False if dendrogram.wedges else None, **line_style)
        ax.add_collection(lines, autolim=False)


def _draw_strip(
    ax: Axes,
    dendrogram: DendrogramGeometry,
    cut: Cut,
    level_range: tuple[float, float],
    is_vertical: bool,
    breadth: float,
) -> None:
    """Draw a block for each range of adjacent rows with one label, with text where it fits."""
    ordered_labels, max_x = cut.get_strip_labels()[dendrogram.rows], dendrogram.leaf_edges[-1]
    bounds = np.flatnonzero(np.diff(ordered_labels, prepend=MIXED, append=MIXED))
    labels, edges = ordered_labels[bounds[:-1]], dendrogram.interpolate_x(bounds)
    _, clusters, block_counts = np.unique(labels, return_inverse=True, return_counts=True)
    sizes = np.where(block_counts[clusters] == 1, np.diff(bounds), 0)  # 0 for a split cluster
    if len(labels) > _MAX_STRIP_BLOCKS:  # Sample the blocks at equal intervals.
        sample_xs = np.linspace(0, max_x, _MAX_STRIP_BLOCKS + 1)[:-1]
        sampled = np.unique(np.searchsorted(edges, sample_xs, "right") - 1)
        labels, sizes, edges = labels[sampled], sizes[sampled], np.append(edges[sampled], max_x)

    (low, high), blocks, colors = level_range, [], []
    for label, size, left, right in zip(
        labels.tolist(), sizes.tolist(), edges[:-1], edges[1:], strict=True
    ):
        corners = [(left, low), (left, high), (right, high), (right, low)]
        blocks.append(_to_vertices(corners, is_vertical))
        colors.append(_SMALL_CLUSTER_COLOR if label == SMALL_CLUSTER else get_cluster_color(label))
        name = cut.get_name(label) if label >= 0 else ""
        if text := _fit_block_text(name, size, (right - left) / max_x * breadth):
            is_light = np.dot(to_rgb(colors[-1]), _LUMA_WEIGHTS) > 0.55
            text_style: dict[str, Any] = {
                **get_text_style(_STRIP_FONT_SIZE, "black" if is_light else "white", [text]),
                "rotation": 0 if is_vertical or len(text) < 3 else 90,
                "rotation_mode": "anchor",
            }
            ((x, y),) = _to_vertices([((left + right) / 2, (low + high) / 2)], is_vertical)
            ax.text(x, y, text, ha="center", va="center_baseline", in_layout=False, **text_style)
    strip = PolyCollection(blocks, facecolors=colors, linewidths=0, antialiased=False, gid="strip")
    ax.add_collection(strip, autolim=False)


def _fit_block_text(name: str, size: int, width_inches: float) -> str:
    """Return the first that fits of `name` with `size`, `name` alone and the empty string."""
    for text in [f"{name}  (n = {size:,})", name] if name and size > 1 else [name]:
        if estimate_width_inches([text], _STRIP_FONT_SIZE) + 0.03 < width_inches:
            return text
    return ""
