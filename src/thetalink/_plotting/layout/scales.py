"""The value axis of a dendrogram: merge height or another column of the history."""

from typing import NamedTuple

import numpy as np

from thetalink._analysis.cut import similarity_to_height
from thetalink._analysis.evaluation import history
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.geometry import GeometryName
from thetalink._analysis.thresholds import distances_to_similarities
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._plotting.layout import captions
from thetalink._plotting.layout.cuts import Cut
from thetalink._plotting.layout.text import capitalize_first, format_count

# The columns that decrease toward the root, with their minimum value at the leaves.
_DESCENDING_COLUMNS = {
    "similarity": 1,
    "k": 1,
    "r2": 1,
    "expected_r2": 1,
    "fusion_density": 100,
    "lesser_density": 100,
    "greater_density": 100,
}
_SUM_OF_SQUARES_COLUMNS = (
    *("rmsstd", "semipartial_r2", "r2", "expected_r2"),
    *("ccc", "pseudo_f", "pseudo_t2"),
)
_MAX_ITEMS_FOR_LINEAR_COUNTS = 100  # larger trees get a logarithmic "k" or "size" axis
# If the displayed merges span less than _MIN_USED_FRACTION of the axis, the axis is shortened to
# _ZOOM_MARGIN times their span.
_MIN_USED_FRACTION, _ZOOM_MARGIN = 0.45, 1.4


class Scale(NamedTuple):
    levels: Array  # the axis value of each node
    base: float  # the level of the leaves
    top: float  # the level farthest from `base`, which is below it on a descending axis
    label: str = ""
    cut_level: float | None = None
    is_logarithmic: bool = False
    notes: tuple[str, ...] = ()

    def interpolate_level(self, fraction: float) -> float:
        """Return the level at `fraction` of the way from `base` to `top`."""
        if self.is_logarithmic:
            return float(self.base * (self.top / self.base) ** fraction)
        return self.base + (self.top - self.base) * fraction

    def zoom_to_nodes(self, nodes: Array) -> Scale:
        """Return a scale with a raised `base` if `nodes` and the cut are all far above it."""
        cut_level = self.top if self.cut_level is None else self.cut_level
        span = self.top - self.base
        used_fraction = float(((self.top - np.append(self.levels[nodes], cut_level)) / span).max())
        if self.is_logarithmic or not 1e-6 < used_fraction < _MIN_USED_FRACTION:
            return self
        base = self.top - span * used_fraction * _ZOOM_MARGIN
        low, high = sorted([base, self.top])
        notes = (*self.notes, f"The axis is cut off at {base:.3g}.")
        return self._replace(levels=self.levels.clip(low, high), base=base, notes=notes)


def build_scale(
    cache: StatisticsCache, axis: str, cut: Cut | None, geometry: GeometryName | None = None
) -> Scale:
    # Values are multiplied by `sign` so that they ascend toward the root, and restored at the end.
    tree, sign = cache.tree, -1 if axis in _DESCENDING_COLUMNS else 1
    column, notes = _compute_column(cache, axis, geometry)
    values = sign * column.astype(float)
    finite_values = values[np.isfinite(values)]
    if len(values) and not len(finite_values):
        raise ValueError(f"axis={axis!r} has no finite value at any merge of this tree")
    leaf_values = {"k": tree.n_items, "size": 1, "similarity": tree.max_similarity or 1}
    leaf_value = leaf_values.get(axis, _DESCENDING_COLUMNS.get(axis, 0))
    base = float(finite_values.min(initial=sign * leaf_value))
    top = float(finite_values.max(initial=base))

    if len(finite_values) and top == base:
        notes.append(f"Every merge is at {sign * base:g}.")
    levels = np.concatenate([np.full(tree.n_rows, base), np.clip(values, base, top)])
    if nan_merges := np.flatnonzero(np.isnan(values)).tolist():
        for merge in nan_merges:
            levels[tree.n_rows + merge] = levels[tree.leaf_order.children[merge]].max()
        count = format_count(len(nan_merges), "merge")
        notes.append(f"With no value, and drawn level with the branches beneath: {count}.")

    cut_level = _find_cut_level(tree, cut, axis, levels, base, top) if cut else None
    top = top if cut_level is None else max(top, cut_level)
    labels = captions.COLUMN_TITLES | {
        "height": captions.format_height_label(tree),
        "similarity": capitalize_first(captions.format_metric(tree, "similarity")),
    }
    is_count = axis in ("k", "size")
    return Scale(
        levels=sign * levels,
        base=sign * base,
        top=sign * (top if top > base else base + 1),
        label=labels.get(axis, axis),
        cut_level=None if cut_level is None else sign * cut_level,
        is_logarithmic=is_count and tree.n_items > _MAX_ITEMS_FOR_LINEAR_COUNTS and top > base,
        notes=tuple(notes),
    )


def _find_cut_level(
    tree: TreeData, cut: Cut, axis: str, levels: Array, base: float, top: float
) -> float | None:
    """Return the level of the cut on the ascending axis, or None if no line can show the cut."""
    if cut.height is not None and axis in ("height", "similarity"):
        level = cut.height if axis == "height" else -_to_similarity(tree, np.array(cut.height))
        return float(level) if base <= level <= top + (top - base) else None
    if cut.n_merges is None or cut.n_merges >= tree.n_merges:
        return None
    below, above = np.split(levels, [tree.n_rows + cut.n_merges])
    return float(below.max() + above.min()) / 2 if below.max() <= above.min() else None


def _to_similarity(tree: TreeData, heights: Array) -> Array:
    # This call raises if the heights do not correspond to similarities.
    similarity_to_height(0, tree.method, tree.metric_spec, tree.sqrt, tree.max_similarity)
    return np.asarray(distances_to_similarities(tree, heights))


def _compute_column(
    cache: StatisticsCache, axis: str, geometry: GeometryName | None
) -> tuple[Array, list[str]]:
    """Return the value of `axis` at each merge and caption notes, by the cheapest route."""
    tree = cache.tree
    match axis:
        case "height":
            return tree.heights, []
        case "similarity":
            return _to_similarity(tree, tree.heights), []
        case "size":
            return tree.leaf_order.sizes[tree.n_rows :], []
        case "k":
            return tree.n_items - 1 - np.arange(tree.n_merges), []
    # Unlike the full history, these columns need no search for ties.
    if axis in _SUM_OF_SQUARES_COLUMNS and (squares := cache.get_sums_of_squares(geometry)):
        deviations = cache.get_deviations(squares) if axis in ("expected_r2", "ccc") else None
        if axis in (
            columns := history.compute_sum_of_squares_columns(tree, squares, deviations, 0)
        ):
            return columns[axis], [f"Measured in {squares.geometry.description}."]
    table = history.build_history(cache, None, geometry)
    numeric_columns = [name for name in table if table[name].dtype.kind in "if"]
    if axis not in numeric_columns:
        raise ValueError(
            f"axis must be a numeric column of this tree's history ({', '.join(numeric_columns)}), "
            f"not {axis!r}. {' '.join(table.notes[1:])}".rstrip()
        )
    return table[axis], []
