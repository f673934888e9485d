"""The public Tree class: a facade over `_analysis` and `_plotting`."""

import os
import warnings
from collections.abc import Iterable
from copy import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, overload

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from thetalink._analysis.clusters import assignment, summary
from thetalink._analysis.clusters.indicators import compute_indicators
from thetalink._analysis.clusters.membership import Membership
from thetalink._analysis.cut import TiedCutWarning
from thetalink._analysis.evaluation.cophenetic import compute_cophenetic_correlation
from thetalink._analysis.evaluation.criteria import Beale, compute_beale
from thetalink._analysis.evaluation.history import History, build_history
from thetalink._analysis.evaluation.suggestion import Suggestion, cut_tree, suggest_k
from thetalink._analysis.export.newick import format_itol_strip, format_newick
from thetalink._analysis.export.serialization import load_tree, save_tree
from thetalink._analysis.optimal_order import optimize_leaf_order
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.geometry import GeometryName
from thetalink._analysis.table import Table, write_text
from thetalink._analysis.theta_conversion import convert_theta
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._input import load_new_rows
from thetalink._plotting.file_formats import validate_plot_path
from thetalink._plotting.layout.cuts import resolve_cut
from thetalink._runtime.context import Progress
from thetalink._runtime.memory import parse_bytes
from thetalink._runtime.validation import validate_integer
lazy from thetalink._plotting.html.notebook import render_preview
lazy from thetalink._plotting.html.report import Report
lazy from thetalink._plotting.render.criteria import draw_criteria
lazy from thetalink._plotting.render.dendrogram import draw_dendrogram
lazy from thetalink._plotting.render.figures import save_figure
lazy from thetalink._plotting.render.heatmap import draw_heatmap

type ClusterCount = int | Literal["auto"] | None
type OutputPath = str | os.PathLike[str] | None


class Tree:
    """A hierarchy of clusters and its data. `cluster` and `load` create one.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.cluster([{"a", "b"}, {"a"}, {"c"}])
    <Tree: 3 items, average linkage on jaccard>
    """

    def __init__(self, data: TreeData, threads: int | None = None) -> None:
        if not isinstance(data, TreeData):
            raise TypeError(f"use `cluster` or `load` to create a Tree from {type(data).__name__}")
        self._data, self._cache = data, StatisticsCache(data, threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._data, self.threads)

    def __len__(self) -> int:
        return self._data.n_rows

    def __repr__(self) -> str:
        return f"<Tree: {self._data.summary}>"

    def _repr_html_(self) -> str:
        return render_preview(self._cache)

    @cached_property
    def linkage(self) -> Array:
        """SciPy's linkage matrix, as a copy. The rows from `n_merges` on are padding.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}]).linkage.tolist()
        [[0.0, 1.0, 0.5, 2.0]]
        """
        return self._data.create_display_linkage()

    @property
    def n_merges(self) -> int:
        """The number of merges: under n - 1 with omitted rows, after an early stop, or in a forest.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}, {"c"}], until_k=2).n_merges
        1
        """
        return self._data.n_merges

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names of the rows, or None.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster({"x": {"a", "b"}, "y": {"a"}}).names
        ('x', 'y')
        """
        return self._data.names

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the columns, or None.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}]).feature_names
        ('a', 'b')
        """
        return self._data.feature_names

    @property
    def leaves(self) -> Array:
        """The row indices from left to right, as in Newick and in an untruncated dendrogram.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}, {"c"}]).leaves
        array([2, 0, 1])
        """
        return self._data.display_order.leaves.copy()

    @property
    def settings(self) -> dict[str, Any]:
        """The method and its options, the metric, and the algorithm and store that ran.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}]).settings["metric"]
        'jaccard'
        """
        return self._data.settings

    @property
    def read_summary(self) -> str | None:
        """How the input file was interpreted. None for data that did not come from a file.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}]).read_summary is None
        True
        """
        return self._data.read_summary

    @property
    def threads(self) -> int | None:
        """The maximum number of threads for statistics, as in `linkage`. Writable.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}], threads=1).threads
        1
        """
        return self._cache.threads

    @threads.setter
    def threads(self, threads: int | None) -> None:
        self._cache.threads = threads

    @property
    def progress(self) -> Progress:
        """The progress reporting of statistics, as in `linkage`. Writable.

        Examples
        --------
        >>> import thetalink as tl
        >>> tree, fractions = tl.cluster([{"a", "b"}, {"a"}]), []
        >>> tree.progress = fractions.append
        >>> tree.medoids([0, 0]), fractions[-1]
        (array([0]), 1.0)
        """
        return self._cache.progress

    @progress.setter
    def progress(self, progress: Progress) -> None:
        self._cache.progress = progress

    @property
    def max_memory(self) -> int | None:
        """The memory budget of statistics in bytes, initially that of `cluster`. Writable.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}], max_memory="2GB").max_memory
        2000000000
        """
        return self._data.max_memory

    @max_memory.setter
    def max_memory(self, max_memory: float | str | None) -> None:
        byte_count = None if max_memory is None else parse_bytes(max_memory)
        progress, self._data = self.progress, replace(self._data, max_memory=byte_count)
        self._cache = StatisticsCache(self._data, self.threads)
        self.progress = progress

    def at_theta(self, theta: float) -> Self:
        """Return the single or complete linkage tree for `theta`, without clustering again.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}], "single").at_theta(3).linkage.tolist()
        [[0.0, 1.0, 0.75, 2.0]]
        """
        return type(self)(convert_theta(self._data, theta), self.threads)

    def optimize_leaf_order(self) -> Self:
        """Return this tree with the minimum sum of distances between adjacent leaves.

        `leaves`, `linkage`, Newick and the plots follow the new order, and the clusters stay the
        same. Each tree of a forest is ordered separately. For n leaves, this takes 4 n² bytes of
        `max_memory`, and at most cubic time.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([[0], [1], [3], [9]], metric="euclidean").optimize_leaf_order().leaves
        array([3, 2, 1, 0])
        """
        with self._cache.create_context() as context:
            return type(self)(optimize_leaf_order(context, self._data), self.threads)

    def cut(
        self,
        k: ClusterCount = None,
        *,
        height: float | None = None,
        similarity: float | None = None,
        min_size: int = 1,
    ) -> Array:
        """Return the cluster of each row. Give one of `k`, `height` and `similarity`.

        Parameters
        ----------
        k : int or "auto"
            Exactly this many clusters, or the number from `suggest_k`. A cut between merges of
            equal height issues a `TiedCutWarning`.
        height, similarity : float
            Apply the merges up to this height, or down to this similarity, inclusive.
        min_size : int
            Leave the rows of smaller clusters unassigned. They do not count toward an integer `k`.

        Returns
        -------
        ndarray of int
            Clusters are numbered from 0 in order of first appearance. An unassigned row has -1.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}, {"c"}]).cut(similarity=0.5)
        array([0, 0, 1])
        """
        labels, tie_message = cut_tree(self._cache, k, height, similarity, min_size)
        if tie_message:
            warnings.warn(tie_message, TiedCutWarning, stacklevel=2)
        return labels

    def members(self, labels: Any) -> Table:
        """Return each row's name, its cluster, and whether it is the cluster's medoid.

        Parameters
        ----------
        labels : array_like, dict or Series
            A cut or any other grouping: an integer or a string for each row, with -1 or None for
            no cluster. A dict, or a Series with an index of its own, is matched by row name.

        Examples
        --------
        >>> import thetalink as tl
        >>> tree = tl.cluster({"x": {"a", "b"}, "y": {"a"}, "z": {"c"}})
        >>> tree.members(tree.cut(2)).to_csv().split()
        ['label,cluster,representative', 'x,0,1', 'y,0,0', 'z,1,1']
        """
        return summary.build_membership_table(self._cache, self._get_membership(labels))

    def describe(self, labels: Any) -> Table:
        """Return each cluster's size, medoid, diameter and minimum similarity. See `members`.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([{"a", "b"}, {"a"}, {"c"}]).describe([0, 0, 1])["diameter"].tolist()
        [0.5, 0.0]
        """
        return summary.describe_clusters(self._cache, self._get_membership(labels))

    def medoids(self, labels: Any) -> Array:
        """Return the row with the minimum sum of distances in each cluster, the lowest on ties.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([[0], [1], [3], [9]], metric="euclidean").medoids([0, 0, 0, 1])
        array([1, 3])
        """
        return summary.find_medoids(self._cache, self._get_membership(labels))

    def indicators(self, labels: Any, top: int = 5) -> Table:
        """Return the `top` features of each cluster by indicator value, which is from 0 to 1.

        For a `Categorical`, each row of the table is one category of a feature.

        Examples
        --------
        >>> import thetalink as tl
        >>> tree = tl.cluster([{"a", "b"}, {"a"}, {"c"}])
        >>> tree.indicators([0, 0, 1], top=1)["feature"].tolist()
        ['a', 'c']
        """
        top = validate_integer("top", top, 1)
        return compute_indicators(self._data, self._get_membership(labels), top)

    def assign(
        self,
        data: Any,
        labels: Any,
        *,
        by: Literal["cut", "nearest", "medoid"] = "cut",
        distance: float | None = None,
        similarity: float | None = None,
        known_only: bool | None = None,
        **options: Any,
    ) -> Array:
        """Return the cluster of each new row, or -1 (None among text labels) if it has none.

        Parameters
        ----------
        data
            New rows, as for `cluster`. Named features are matched by name. For a precomputed
            tree, each new item's distances or similarities to all rows of the tree. A row under the
            tree's `min_known` gets no cluster.
        labels : array_like, dict or Series
            As in `members`.
        by : {"cut", "nearest", "medoid"}
            Use the cluster of the nearest assigned row, or of the nearest medoid. "cut" is
            "nearest" among the clusters that the row would join within the height of the cut.
        distance, similarity : float, optional
            The limit for that row or medoid. If it is looser than the cut, it relaxes the cut.
        known_only : bool, optional
            Ignore features that the tree does not have, instead of counting them as mismatches.
            The default is true if the tree's file was read with `drop_core` or `drop_rare`.
        **options
            Options of `read`, for a file or a DataFrame. `threshold`, `present`, `missing_values`,
            ``missing="pairwise"`` and a categorical `format` default to those of the tree.

        Examples
        --------
        >>> import thetalink as tl
        >>> tree = tl.cluster([[0], [4], [20]], "complete", "euclidean")
        >>> tree.assign([[5], [7]], tree.cut(height=5))  # 7 is too far from 0
        array([ 0, -1])
        """
        max_distance = assignment.get_max_distance(self._data, distance, similarity)
        rows = load_new_rows(self._data, data, options)
        return assignment.assign_rows(self._cache, rows, labels, by, max_distance, known_only)

    def history(self, last: int | None = None, *, geometry: GeometryName | None = None) -> History:
        """Return the cluster history, a table of statistics with a row per merge.

        Parameters
        ----------
        last : int, optional
            Include only this many final merges, which is faster.
        geometry : {"coordinates", "root", "distances"}, optional
            Where sums of squares are measured: in the data's columns, in the square roots of the
            distances, or in the distances. The default for the T and S families is "root".

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([[0], [1], [5]], "ward", "euclidean").history()["r2"].round(3).tolist()
        [0.964, 0.0]
        """
        return build_history(self._cache, last, geometry)

    def beale(self, more: int, fewer: int, *, geometry: GeometryName | None = None) -> Beale:
        """Return Beale's F test of whether `more` clusters fit better than `fewer`.

        Examples
        --------
        >>> import thetalink as tl
        >>> round(tl.cluster([[0], [1], [10], [11]], "ward", "euclidean").beale(2, 1).f, 6)
        20.0
        """
        return compute_beale(self._data, self._cache.get_sums_of_squares(geometry), more, fewer)

    def cophenetic_correlation(self) -> float:
        """Return Pearson's r between distances and merge heights, or NaN if either is constant.

        Examples
        --------
        >>> import thetalink as tl
        >>> round(tl.cluster([[0], [1], [5]], metric="euclidean").cophenetic_correlation(), 3)
        0.971
        """
        return compute_cophenetic_correlation(self._cache)

    @overload
    def silhouette(self, k: int) -> float: ...
    @overload
    def silhouette(self, k: Iterable[int]) -> Array: ...
    def silhouette(self, k: int | Iterable[int]) -> float | Array:
        """Return the mean silhouette width at `k` clusters. Several values share one sweep.

        Examples
        --------
        >>> import thetalink as tl
        >>> round(tl.cluster([[0], [1], [5]], metric="euclidean").silhouette(2), 3)
        0.517
        """
        k_values = list(k) if isinstance(k, Iterable) else [k]
        if len(k_values) == len(self) and 0 in k_values:
            raise ValueError("k must be numbers of clusters; for labels, use silhouette_widths")
        means = self._cache.get_mean_silhouettes([validate_integer("k", x, 2) for x in k_values])
        return means if isinstance(k, Iterable) else float(means[0])

    def silhouette_widths(self, labels: Any) -> Array:
        """Return each row's silhouette width: 0 in a cluster of one row, NaN if unassigned.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([[0], [1], [5]], metric="euclidean").silhouette_widths([0, 0, 1]).tolist()
        [0.8, 0.75, 0.0]
        """
        return summary.compute_silhouette_widths(self._cache, self._get_membership(labels))

    def suggest_k(
        self, max_k: int | None = None, *, geometry: GeometryName | None = None
    ) -> Suggestion:
        """Return the number of clusters with the widest silhouette, and other candidates.

        Parameters
        ----------
        max_k : int, optional
            Evaluate every k up to this. By default, the range from 2 to n - 1 is searched.
        geometry : str, optional
            As in `history`.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster([[0], [1], [3], [20], [21], [23]], metric="euclidean").suggest_k().k
        2
        """
        return suggest_k(self._cache, max_k, geometry)

    def to_newick(self, path: OutputPath = None, *, quote: bool = True) -> str:
        """Return the tree in Newick. The path between two leaves has the height of their merge.

        Parameters
        ----------
        path : path-like, optional
            A file to write the text to.
        quote : bool
            Quote names that contain Newick syntax. If false, replace that with underscores.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster({"x": {"a", "b"}, "y z": {"a"}}).to_newick()
        "(x:0.25,'y z':0.25);"
        """
        text = format_newick(self._data, quote)
        write_text(path, text + "\n")
        return text

    def to_itol(self, labels: Any, path: OutputPath = None, *, quote: bool = True) -> str:
        """Return an iTOL color strip of `labels`. Pass the same `quote` as to `to_newick`.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.cluster({"x": {"a", "b"}, "y": {"a"}}).to_itol([0, -1]).split()[-4:]
        ['x', '#0072b2', 'cluster', '0']
        """
        return write_text(path, format_itol_strip(self._data, self._get_membership(labels), quote))

    def save(self, path: str | os.PathLike[str], *, data: bool = True) -> None:
        """Write the tree to `path`, for `load`.

        Parameters
        ----------
        path : path-like
        data : bool
            Include the data. Without it the tree can be cut, drawn and exported.

        Examples
        --------
        >>> import tempfile, thetalink as tl
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     tl.cluster([{"a", "b"}, {"a"}]).save(f"{directory}/a.tree")
        """
        with self._cache.create_context() as context:
            save_tree(context, self._data, Path(path), data)

    def plot(
        self,
        path: OutputPath = None,
        *,
        k: ClusterCount = None,
        height: float | None = None,
        similarity: float | None = None,
        labels: Any = None,
        min_size: int = 1,
        orientation: Literal["vertical", "horizontal"] = "vertical",
        axis: str = "height",
        geometry: GeometryName | None = None,
        max_leaves: int | None = None,
        title: str | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw the dendrogram and return the Matplotlib figure.

        Parameters
        ----------
        path : path-like, optional
            A .png, .svg or .pdf file to write. Without one, the figure belongs to pyplot.
        k, height, similarity, min_size
            Color the clusters of this cut, as in `cut`.
        labels : array_like, dict or Series, optional
            Color this grouping instead, as in `members`. Unassigned rows are gray.
        orientation : {"vertical", "horizontal"}
        axis, geometry : str
            The scale: "height", "similarity", or a numeric column of `history` in that geometry.
        max_leaves : int, optional
            Collapse subtrees to this many leaves. The default is 64 above 500 rows.
        title : str, optional
        ax : Axes, optional
            Draw in these axes, without a heading.

        Examples
        --------
        >>> import thetalink as tl
        >>> figure = tl.cluster([{"a", "b"}, {"a"}, {"c"}]).plot(k=2)
        """
        validate_plot_path(path)
        figure = draw_dendrogram(
            self._cache,
            resolve_cut(self._cache, k, height, similarity, labels, min_size),
            orientation=orientation,
            axis=axis,
            geometry=geometry,
            max_leaves=max_leaves,
            title=title,
            ax=ax,
            is_shown=path is None,
        )
        return save_figure(figure, path)

    def plot_heatmap(
        self,
        path: OutputPath = None,
        *,
        k: ClusterCount = None,
        height: float | None = None,
        similarity: float | None = None,
        labels: Any = None,
        min_size: int = 1,
        cluster_features: bool = True,
        title: str | None = None,
    ) -> Figure:
        """Draw the data or the precomputed distances beside the dendrogram.

        Adjacent rows or features are averaged if they outnumber the pixels.

        Parameters
        ----------
        path, k, height, similarity, labels, min_size, title
            As in `plot`.
        cluster_features : bool
            Order the features by clustering them.

        Examples
        --------
        >>> import thetalink as tl
        >>> figure = tl.cluster([{"a", "b"}, {"a"}, {"c"}]).plot_heatmap(k=2)
        """
        validate_plot_path(path)
        cut = resolve_cut(self._cache, k, height, similarity, labels, min_size)
        figure = draw_heatmap(
            self._cache, cut, cluster_features=cluster_features, title=title, is_shown=path is None
        )
        return save_figure(figure, path)

    def plot_criteria(
        self,
        path: OutputPath = None,
        *,
        max_k: int | None = None,
        geometry: GeometryName | None = None,
        title: str | None = None,
    ) -> Figure:
        """Draw the criteria of `suggest_k` against k. `path` and `title` are as in `plot`.

        Examples
        --------
        >>> import thetalink as tl
        >>> figure = tl.cluster([[0], [1], [3], [20], [21]], metric="euclidean").plot_criteria()
        """
        validate_plot_path(path)
        suggestion = self.suggest_k(max_k, geometry=geometry)
        return save_figure(draw_criteria(suggestion, title=title, is_shown=path is None), path)

    def report(
        self,
        path: OutputPath = None,
        *,
        k: ClusterCount = None,
        height: float | None = None,
        similarity: float | None = None,
        labels: Any = None,
        min_size: int = 1,
        max_k: int | None = None,
        geometry: GeometryName | None = None,
        title: str | None = None,
        notes: Iterable[str] = (),
        comparison: Table | None = None,
    ) -> str:
        """Return a self-contained HTML page, and write it to `path` if one is given.

        Parameters
        ----------
        k, height, similarity, labels, min_size, title
            As in `plot`. The default cut is at the suggested k, or at an early stop.
        max_k, geometry
            As in `suggest_k`.
        notes : iterable of str
            Lines to show below the title.
        comparison : Comparison, optional
            A result of `compare_thetas`, which gets its own section.

        Examples
        --------
        >>> import thetalink as tl
        >>> "Baskets" in tl.cluster([{"a", "b"}, {"a"}, {"c"}]).report(title="Baskets")
        True
        """
        validate_plot_path()
        cut = resolve_cut(self._cache, k, height, similarity, labels, min_size)
        notes = [notes] if isinstance(notes, str) else notes
        report = Report(self._cache, cut, max_k, geometry)
        return write_text(path, report.render_html(title, notes, comparison))

    def _get_membership(self, labels: Any) -> Membership:
        return Membership.from_labels(self._data, labels)


def load(path: str | os.PathLike[str]) -> Tree:
    """Open a tree that `Tree.save` wrote. The file contains no code.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved tree, or has a later format.

    Examples
    --------
    >>> import tempfile, thetalink as tl
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     tl.cluster([{"a", "b"}, {"a"}]).save(f"{directory}/a.tree")
    ...     tl.load(f"{directory}/a.tree")
    <Tree: 2 items, average linkage on jaccard>
    """
    return Tree(load_tree(Path(path)))
