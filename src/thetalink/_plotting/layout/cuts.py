"""The cut or grouping that colors a plot."""

from typing import Any, NamedTuple

import numpy as np

from thetalink._analysis.clusters.membership import Membership
from thetalink._analysis.cut import describe_tie, similarity_to_height
from thetalink._analysis.evaluation.suggestion import cut_tree
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._plotting.layout.text import format_count, truncate_name

# Special labels, besides -1 for unassigned rows.
MIXED = -2  # a subtree whose rows have different labels
SMALL_CLUSTER = -3  # a cluster too narrow for its own color in the strip
_MAX_LEGEND_ENTRIES = 20
_MAX_STRIP_CLUSTERS = 500


class Cut(NamedTuple):
    labels: Array  # the color index of each row, or -1
    names: tuple[str, ...] | None  # by color index, if the user's labels are strings
    node_labels: Array  # the label that all rows of a node share, or MIXED
    n_merges: int | None  # the number of merges below the cut, if the cut is horizontal
    height: float | None  # set if the user gave `height` or `similarity`
    summary: str
    tie_warning: str | None
    is_scattered: bool  # whether some cluster is not contiguous in leaf order
    min_strip_size: int  # smaller clusters share one color in the strip

    @property
    def notes(self) -> list[str]:
        notes = [f"Colours show {self.summary}"]
        if self.min_strip_size > 1:
            notes.append(f"In the strip, those of under {self.min_strip_size:,} items are pale.")
        if len(self.get_legend_entries()) == _MAX_LEGEND_ENTRIES:
            notes.append(f"The legend has the {_MAX_LEGEND_ENTRIES} largest.")
        if self.tie_warning:
            notes.append("The cut falls between tied merges.")
        return notes

    def get_name(self, label: int) -> str:
        return str(label) if self.names is None else truncate_name(self.names[label])

    def get_strip_labels(self) -> Array:
        """Return `labels`, with SMALL_CLUSTER for clusters below `min_strip_size`."""
        _, clusters, sizes = np.unique(self.labels, return_inverse=True, return_counts=True)
        is_small = (sizes[clusters] < self.min_strip_size) & (self.labels >= 0)
        return np.where(is_small, SMALL_CLUSTER, self.labels)

    def get_legend_entries(self) -> dict[int, str]:
        """Map the largest clusters to legend text. Contiguous numbered clusters need no legend."""
        if not self.is_scattered and self.names is None:
            return {}
        labels, sizes = np.unique(self.labels[self.labels >= 0], return_counts=True)
        largest = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_LEGEND_ENTRIES]).tolist()
        return {int(labels[i]): f"{self.get_name(labels[i])} ({sizes[i]:,})" for i in largest}


def resolve_cut(
    cache: StatisticsCache,
    k: int | str | None = None,
    height: float | None = None,
    similarity: float | None = None,
    labels: Any = None,
    min_size: int = 1,
) -> Cut | None:
    """Return the cut that the arguments of `Tree.plot` select, or None if they select none."""
    arguments = {"k": k, "height": height, "similarity": similarity, "labels": labels}
    given = [name for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{given[0]}= and {given[1]}= are mutually exclusive")
    if min_size != 1 and given in ([], ["labels"]):
        raise ValueError(f"min_size={min_size!r} requires k=, height= or similarity=")
    if not given:
        return None

    tree, names, location = cache.tree, None, ""
    if labels is None:
        labels = cut_tree(cache, k, height, similarity, min_size)[0]
    else:
        membership = Membership.from_labels(tree, labels)
        labels = membership.get_row_color_indices(tree.n_rows)
        names = tuple(membership.labels) if membership.has_text_labels else None
    if similarity is not None:
        height = similarity_to_height(
            similarity, tree.method, tree.metric_spec, tree.sqrt, tree.max_similarity
        )
        location = f" at similarity {similarity:g}"
    elif height is not None:
        location = f" at height {height:g}"
    return _build_cut(tree, labels, names, height, location)


def _build_cut(
    tree: TreeData,
    labels: Array,
    names: tuple[str, ...] | None,
    height: float | None,
    location: str,
) -> Cut:
    # A segment is a maximal range of leaf positions with one label.
    order = tree.leaf_order
    ordered_labels = labels[order.leaves]
    starts_segment = np.diff(ordered_labels, prepend=MIXED) != 0
    segment_ids = starts_segment.cumsum()
    segment_labels = ordered_labels[starts_segment & (ordered_labels >= 0)]
    is_uniform = segment_ids[order.starts] == segment_ids[order.starts + order.sizes - 1]

    n_clusters = len(np.unique(segment_labels))
    n_unassigned = int(np.count_nonzero(ordered_labels < 0))
    n_merges = tree.n_items - n_clusters
    is_horizontal = not n_unassigned and is_uniform[tree.n_rows :][:n_merges].sum() == n_merges
    summary = format_count(n_clusters, "cluster" if names is None else "group") + location
    if n_unassigned:
        summary += f", and {format_count(n_unassigned, 'item')} in none (grey)"
    is_crowded = n_clusters > _MAX_STRIP_CLUSTERS
    return Cut(
        labels=labels,
        names=names,
        node_labels=np.where(is_uniform, ordered_labels[order.starts], MIXED),
        n_merges=n_merges if is_horizontal else None,
        height=height,
        summary=f"{summary}.",
        tie_warning=describe_tie(tree, n_merges) if is_horizontal else None,
        is_scattered=len(segment_labels) > n_clusters,
        min_strip_size=-(-tree.n_items // _MAX_STRIP_CLUSTERS) if is_crowded else 1,
    )
