"""The shapes of a dendrogram that is truncated to a maximum number of displayed leaves.

Truncating to the last merges fails on real data, where those merges only attach outliers to one
large cluster. Merges are therefore ranked by the size of their smaller child, after the merges
that separate the clusters of the cut. A displayed leaf is one of:

- a single row;
- a *wedge* (a triangle), for a collapsed subtree;
- a *band*, for consecutive small side branches between two displayed merges. They are on the left,
  or in an optimized leaf order on both sides, which gives two bands.

A *position* is an index into the leaf order of the full tree. An *x coordinate* runs across the
displayed leaves, and a *level* runs along the `Scale`.
"""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from thetalink._analysis.leaf_order import LeafOrder
from thetalink._data.arrays import Array
from thetalink._plotting.layout.cuts import MIXED, Cut
from thetalink._plotting.layout.scales import Scale
from thetalink._plotting.layout.text import format_sentence, get_display_name


class Shape(NamedTuple):
    points: list[tuple[float, float]]  # (x, level)
    label: int  # the cluster that contains the shape, or MIXED


class DendrogramGeometry(NamedTuple):
    scale: Scale
    rows: Array  # the row at each position
    leaf_bounds: Array  # the first position of each displayed leaf, then the number of positions
    leaf_edges: Array  # the x coordinates of `leaf_bounds`
    lines: list[Shape]
    wedges: list[Shape]
    bands: list[Shape]
    root_stems: list[Shape]  # from each root of a forest to the top of the axis

    @property
    def leaf_sizes(self) -> Array:
        return np.diff(self.leaf_bounds)

    @property
    def leaf_centers(self) -> Array:
        centers: Array = (self.leaf_edges[:-1] + self.leaf_edges[1:]) / 2
        return centers

    def interpolate_x(self, positions: Array) -> Array:
        coordinates: Array = np.interp(positions, self.leaf_bounds, self.leaf_edges)
        return coordinates

    def format_leaf_names(self, names: tuple[str, ...] | None) -> list[str]:
        """Return the row name of each displayed leaf, or its size if it has several rows."""
        first_rows = self.rows[self.leaf_bounds[:-1]].tolist()
        return [
            get_display_name(names, row) if size == 1 else f"({size:,})"
            for row, size in zip(first_rows, self.leaf_sizes.tolist(), strict=True)
        ]

    def format_notes(self, has_names: bool = True) -> list[str]:
        """Return caption sentences on the scale and on the shapes that occur."""
        parts = ["a triangle is a subtree"] if self.wedges else []
        parts += ["a band is a run of small branches"] if self.bands else []
        parts += ["sizes are in brackets"] if parts and has_names else []
        return [*self.scale.notes, *([format_sentence("; ".join(parts))] if parts else [])]


def build_geometry(
    order: LeafOrder, scale: Scale, cut: Cut | None, max_leaves: int, proportional: bool = False
) -> DendrogramGeometry:
    """Each displayed leaf is one unit wide, or one unit per row if `proportional` is true."""
    order = _sort_forest_by_size(order)
    labels = cut.node_labels if cut else np.full(len(order.sizes), MIXED)
    merges, roots, bounds = _select_nodes(order, labels if cut else None, max_leaves)
    edges = bounds.astype(float) if proportional else np.arange(len(bounds), dtype=float)
    if len(roots) == len(order.roots) - 1:  # A single omitted tree is drawn as a wedge.
        roots = order.roots
    if len(bounds) <= len(order.leaves):
        scale = scale.zoom_to_nodes(np.concatenate([merges, roots]))
    geometry = DendrogramGeometry(scale, order.leaves, bounds, edges, [], [], [], [])
    widths = sizes = geometry.leaf_sizes
    if not proportional:
        widths = 0.25 + 0.7 * np.sqrt(sizes / np.quantile(sizes, 0.95)).clip(0, 1)
    builder = _GeometryBuilder(geometry, order, labels, widths)
    for node in merges.tolist():
        builder.add_merge(node)
    for root in roots.tolist():
        x = builder.add_subtree(root)
        if len(order.roots) > 1:
            stem = Shape([(x, scale.levels[root]), (x, scale.top)], labels[root])
            geometry.root_stems.append(stem)
    if len(roots) < len(order.roots):
        builder.add_forest_band(order.roots[: len(order.roots) - len(roots)])
    return geometry


def _sort_forest_by_size(order: LeafOrder) -> LeafOrder:
    """Reorder the trees of a forest by ascending size, so that the omitted trees are adjacent."""
    if len(order.roots) == 1:
        return order
    tree_indices, sizes = order.get_position_labels(len(order.children)), order.sizes[order.roots]
    permutation = np.argsort(sizes[tree_indices], kind="stable")
    return order._replace(
        starts=np.argsort(permutation)[order.starts],
        roots=order.roots[np.argsort(sizes, kind="stable")],
        leaves=order.leaves[permutation],
        split_merges=order.split_merges[permutation],
    )


def _select_nodes(
    order: LeafOrder, labels: Array | None, max_leaves: int
) -> tuple[Array, Array, Array]:
    """Return the merge nodes and the roots to display, in tree order, and the leaf bounds."""
    n_rows, n_merges, starts, sizes = order.n_rows, len(order.children), order.starts, order.sizes
    # The candidates are all merges, followed by all roots.
    nodes = np.concatenate([np.arange(n_rows, n_rows + n_merges), order.roots])
    split_positions = starts[np.concatenate([order.children[:, 1], order.roots])]
    priorities = np.concatenate([sizes[order.children].min(axis=1), sizes[order.roots]])
    is_required = np.arange(len(nodes)) >= n_merges
    if labels is not None:
        is_required[:n_merges] = labels[n_rows:] == MIXED
    if np.count_nonzero(is_required) <= max_leaves:
        priorities = priorities + n_rows * is_required
    ranking = np.argsort(priorities, kind="stable")[::-1]

    def compute_bounds(count: int) -> Array:
        selected = ranking[:count]
        begins = starts[nodes[selected]]
        ends = begins + sizes[nodes[selected]]
        return np.unique(np.concatenate([[0], begins, split_positions[selected], ends]))

    count = len(ranking)
    if len(order.leaves) > max_leaves:
        counts = range(1, max_leaves + 1)
        count = bisect_right(counts, max_leaves, key=lambda count: len(compute_bounds(count)) - 1)
    selected = np.sort(ranking[:count])
    is_merge = selected < n_merges
    return nodes[selected[is_merge]], nodes[selected[~is_merge]], compute_bounds(count)


class _GeometryBuilder:
    """Appends shapes to a DendrogramGeometry. Children must be added before their parents."""

    def __init__(
        self, geometry: DendrogramGeometry, order: LeafOrder, labels: Array, widths: Array
    ) -> None:
        self.geometry, self.order, self.labels = geometry, order, labels
        self.levels, self.base = geometry.scale.levels, geometry.scale.base
        centers = geometry.leaf_centers
        spans = zip(centers - widths / 2, centers + widths / 2, strict=True)
        # The x range of each displayed leaf, by its first position.
        self.leaf_spans = dict(zip(geometry.leaf_bounds[:-1].tolist(), spans, strict=True))
        self.leaf_ends = dict(pairwise(geometry.leaf_bounds.tolist()))  # by first position
        # The highest merge added so far and its x coordinate, by its first position.
        self.top_merges: dict[int, tuple[int, float]] = {}

    def add_merge(self, node: int) -> float:
        """Add the three lines of a merge, and return its x coordinate."""
        left, right = self.order.children[node - self.order.n_rows].tolist()
        left_x, right_x, level = self.add_subtree(left), self.add_subtree(right), self.levels[node]
        self.geometry.lines.extend(
            [
                Shape([(left_x, self.levels[left]), (left_x, level)], self.labels[left]),
                Shape([(right_x, self.levels[right]), (right_x, level)], self.labels[right]),
                Shape([(left_x, level), (right_x, level)], self.labels[node]),
            ]
        )
        x = (left_x + right_x) / 2
        self.top_merges[self.order.starts[node]] = node, x
        return x

    def add_subtree(self, node: int) -> float:
        """Add the shapes from `node` down to the merges already added, and return its x."""
        order, base, level, label = self.order, self.base, self.levels[node], self.labels[node]
        start, end = self._get_position_range(node)
        # At most one band precedes the highest displayed merge within `node`.
        inner_start = start if start in self.top_merges else self.leaf_ends[start]
        if inner_start == end:
            left_x, right_x = self.leaf_spans[start]
            x = float(left_x + right_x) / 2
            if node >= order.n_rows:
                corners = [(left_x, base), (x, level), (right_x, base)]
                self.geometry.wedges.append(Shape(corners, label))
            return x
        descendant, x = self.top_merges[inner_start]
        if descendant == node:
            return x
        inner_end = self._get_position_range(descendant)[1]
        splits = [position for position in (inner_start, inner_end) if start < position < end]
        parent = order.n_rows + order.split_merges[splits].min()  # of `descendant`
        if parent == node:  # There is only one side branch.
            return self.add_merge(node)
        low = self.levels[parent]
        band_spans = [self.leaf_spans[start]] if start < inner_start else []
        band_spans += [self.leaf_spans[inner_end][::-1]] if inner_end < end else []
        for outer_x, inner_x in band_spans:
            corners = [(outer_x, base), (outer_x, level), (x, level), (x, low)]
            self.geometry.bands.append(Shape([*corners, (inner_x, low), (inner_x, base)], label))
        self.geometry.lines.extend(
            [
                Shape([(x, self.levels[descendant]), (x, low)], self.labels[descendant]),
                Shape([(x, low), (x, level)], label),
            ]
        )
        return x

    def add_forest_band(self, roots: Array) -> None:
        """Add one band for all trees of a forest that have no displayed leaf of their own."""
        (left_x, right_x), base = self.leaf_spans[0], self.base
        levels, labels = self.levels[roots], self.labels[roots]
        level = levels[np.abs(levels - base).argmax()]
        corners = [(left_x, base), (left_x, level), (right_x, level), (right_x, base)]
        self.geometry.bands.append(Shape(corners, MIXED if np.ptp(labels) else labels[0]))

    def _get_position_range(self, node: int) -> tuple[int, int]:
        start = int(self.order.starts[node])
        return start, start + int(self.order.sizes[node])
