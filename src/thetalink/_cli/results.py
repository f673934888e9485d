"""The cuts, statistics and tables that the options request, each computed once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thetalink._analysis.cut import unassign_small_clusters
from thetalink._analysis.evaluation.suggestion import Suggestion
from thetalink._analysis.table import Table, make_name_column
from thetalink._cli.console import log_info
from thetalink._cli.options import K_AT_EARLY_STOP, STDOUT, CutSpec, Options
from thetalink._compare import DEFAULT_THETAS, Comparison, compare_thetas
from thetalink._data.arrays import Array
from thetalink._data.rows import LabeledRows
from thetalink._tree import Tree


@dataclass
class Results:
    options: Options
    tree: Tree
    read_summary: str
    rows: LabeledRows | None  # None for a saved tree
    new_rows: LabeledRows | None  # from --assign

    @cached_property
    def suggestion(self) -> Suggestion:
        return self.tree.suggest_k(self.options.max_k, geometry=self.options.geometry)

    @cached_property
    def labels_by_cut(self) -> dict[CutSpec, Array]:
        return {cut: self._compute_labels(cut) for cut in self.options.cuts}

    @property
    def labels(self) -> Array:
        """The labels of the only cut, for the options in SINGLE_CUT_OPTIONS."""
        (labels,) = self.labels_by_cut.values()
        return labels

    def _compute_labels(self, cut: CutSpec) -> Array:
        min_size = self.options.min_size or 1
        if cut.value not in ("auto", K_AT_EARLY_STOP):
            return self.tree.cut(**{cut.option: cut.value}, min_size=min_size)
        if cut.value == "auto":
            log_info(self.options, "k", f"{self.suggestion.k}, {self.suggestion.reason}")
            for doubt in self.suggestion.doubts:
                log_info(self.options, "note", doubt)
        # Unlike an explicit k, this k includes the clusters below `min_size`.
        return unassign_small_clusters(self.tree.cut(self.count_clusters(cut)), min_size)

    def count_clusters(self, cut: CutSpec) -> int:
        """Return the number of clusters of `cut`, ignoring --min-size."""
        if cut.value == "auto":
            return self.suggestion.k
        if cut.value == K_AT_EARLY_STOP:
            return self.tree._data.min_clusters
        if cut.option == "k":
            return int(cut.value)
        return int(self.tree.cut(**{cut.option: cut.value}).max()) + 1

    @cached_property
    def comparison(self) -> Comparison:
        options = self.options
        keywords = options.get_group("clustering")
        keywords.pop("theta", None)
        return compare_thetas(
            self.rows,
            thetas=options.compare_thetas or DEFAULT_THETAS,
            k=self.count_clusters(options.cuts[0]) if options.cuts else self.suggestion.k,
            threads=options.threads,
            progress=self.tree.progress,
            **keywords,
        )

    def build_membership_table(self) -> Table:
        """Return the table for --output: the clustered items, then those of --assign."""
        if len(self.options.cuts) == 1:
            table = self.tree.members(self.labels)
        else:
            table = self._tabulate_cuts(self.tree.names, self.labels_by_cut)
        if self.new_rows is None:
            return table
        is_new = np.repeat([False, True], [len(table), len(self.assignments)])
        new_columns = {"representative": np.zeros(len(self.assignments), bool)}
        new_columns |= dict(self.assignments)
        columns = {name: np.concatenate([table[name], new_columns[name]]) for name in table}
        return Table(columns | {"new": is_new})

    @cached_property
    def assignments(self) -> Table:
        assert self.new_rows is not None
        labels_by_cut = {cut: self._assign_new_rows(cut) for cut in self.options.cuts}
        return self._tabulate_cuts(self.new_rows.names, labels_by_cut)

    def _assign_new_rows(self, cut: CutSpec) -> Array:
        options = self.options
        distance, similarity = options.assign_distance, options.assign_similarity
        if options.assign_by in ("nearest", "medoid") and distance is None and similarity is None:
            # These rules ignore the height of the cut, so its similarity becomes their limit.
            similarity = cut.value if cut.option == "similarity" else options.until_similarity
        return self.tree.assign(
            self.new_rows,
            self.labels_by_cut[cut],
            by=options.assign_by or "cut",
            distance=distance,
            similarity=similarity,
            known_only=bool(options.drop_core or options.drop_rare) or None,
        )

    @staticmethod
    def _tabulate_cuts(names: tuple[str, ...] | None, labels_by_cut: dict[CutSpec, Array]) -> Table:
        """The column of a single cut is "cluster". Several have names such as "height_4"."""
        columns = {
            f"{cut.option}_{cut.format_value()}" if len(labels_by_cut) > 1 else "cluster": labels
            for cut, labels in labels_by_cut.items()
        }
        row_count = len(next(iter(columns.values())))
        return Table({"label": make_name_column(names, row_count), **columns})

    def iter_tables(self) -> Iterator[Table]:
        """Yield the tables for stdout."""
        options, tree = self.options, self.tree
        if options.history:
            last = None if options.history == "all" else options.history
            yield tree.history(last, geometry=options.geometry)
        if options.suggest:
            yield Table(dict(self.suggestion.table))
            yield self.suggestion.summary()
        if options.cophenetic:
            yield Table({"cophenetic_correlation": [tree.cophenetic_correlation()]})
        if options.beale:
            f, p_value, (df_1, df_2) = tree.beale(*options.beale, geometry=options.geometry)
            yield Table({"beale_f": [f], "df_1": [df_1], "df_2": [df_2], "p_value": [p_value]})
        if options.compare_thetas:
            yield self.comparison
        if options.describe:
            yield tree.describe(self.labels)
        if options.silhouette:
            yield self._build_silhouette_table()
        if options.indicators:
            yield tree.indicators(self.labels, options.indicators)
        if options.assign and options.output != STDOUT:  # That output includes the new items.
            yield self.assignments

    def _build_silhouette_table(self) -> Table:
        is_assigned = self.labels >= 0
        widths = self.tree.silhouette_widths(self.labels)[is_assigned]
        sizes = np.bincount(self.labels[is_assigned])
        means = np.bincount(self.labels[is_assigned], widths) / sizes
        columns = {"cluster": np.arange(len(sizes)), "size": sizes, "silhouette": means}
        return Table(columns, [f"The mean silhouette width is {widths.mean():.4f}."])
