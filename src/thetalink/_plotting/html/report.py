"""The sections of the HTML report."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from thetalink import __version__
from thetalink._analysis.clusters.indicators import compute_indicators, explain_no_indicators
from thetalink._analysis.clusters.membership import Membership
from thetalink._analysis.clusters.summary import describe_clusters, find_medoids
from thetalink._analysis.colors import get_cluster_color
from thetalink._analysis.evaluation.history import build_history
from thetalink._analysis.evaluation.suggestion import Suggestion, suggest_k
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.geometry import GeometryName
from thetalink._analysis.table import Table, format_cells
from thetalink._data.arrays import Array
from thetalink._data.encoded_rows import EncodedRows
from thetalink._plotting.html import markup
from thetalink._plotting.html.markup import Html, render_tag
from thetalink._plotting.layout import captions, text
from thetalink._plotting.layout.cuts import Cut, resolve_cut
from thetalink._plotting.render.criteria import draw_criteria
from thetalink._plotting.render.dendrogram import draw_dendrogram
from thetalink._plotting.render.figures import render_figure
from thetalink._plotting.render.heatmap import draw_heatmap
from thetalink._plotting.render.thetas import draw_theta_comparison

_MAX_CLUSTERS, _MAX_MEMBERS, _INDICATOR_COUNT, _MERGE_COUNT = 50, 200, 3, 15
# The dendrogram is horizontal if its names are too many or too wide for a vertical one, unless
# there are more than _MAX_HORIZONTAL_NAMES.
_MAX_VERTICAL_NAMES, _MAX_VERTICAL_NAME_EM, _MAX_HORIZONTAL_NAMES = 80, 9, 200
_COLUMN_HEADINGS = captions.COLUMN_TITLES | {
    "k": "k",
    "size": "Size",
    "joined_1": "Joins",
    "joined_2": "With",
    "rmsstd": "RMSSTD",
}


class Report:
    """Implements `Tree.report`. A section that raises ValueError is replaced by the message."""

    def __init__(
        self,
        cache: StatisticsCache,
        cut: Cut | None,
        max_k: int | None,
        geometry: GeometryName | None,
    ) -> None:
        self.cache, self.tree = cache, cache.tree
        self.max_k, self.geometry = max_k, geometry
        if max_k is not None or geometry is not None:
            self._suggest_k()  # An invalid argument must raise, and not just omit a section.
        self.cut, self.cut_note = (
            (cut, f"The cut: {cut.summary}") if cut else self._select_default_cut()
        )

    def render_html(self, title: str | None, notes: Iterable[str], comparison: Table | None) -> str:
        renderers: dict[str, Callable[[], list[Html]]] = {
            "Dendrogram": self._render_dendrogram,
            "Clusters": self._render_clusters,
            "Heatmap": self._render_heatmap,
            "Number of clusters": self._render_criteria,
        }
        if comparison is not None:
            renderers["Theta"] = lambda: [
                _embed_figure(draw_theta_comparison(comparison, title=""), "Agreement")
            ]
        renderers |= {"Last merges": self._render_history, "Settings": self._render_settings}
        sections = {}
        for heading, render_section in renderers.items():
            try:
                sections[heading] = render_section()
            except ValueError as error:
                sections[heading] = [_render_omission(error)]
        return markup.render_document(
            captions.format_title(self.tree) if title is None else title,
            [*(render_tag("p", str(note)) for note in notes), *self._render_summary()],
            sections,
            f"Made with thetalink {__version__}.",
        )

    def _suggest_k(self) -> Suggestion:
        self.tree.get_dataset("choosing the number of clusters")
        return suggest_k(self.cache, self.max_k, self.geometry)

    def _select_default_cut(self) -> tuple[Cut | None, str]:
        """Return the cut and a sentence on how it was chosen."""
        if not self.tree.is_complete:
            cut = resolve_cut(self.cache, self.tree.min_clusters)
            return cut, "The cut is where the clustering stopped."
        try:
            suggestion = self._suggest_k()
        except ValueError as error:
            return None, f"No cut was given, and none can be suggested: {error}."
        note = f"The cut is at the suggested k = {suggestion.k}, {suggestion.reason}."
        return resolve_cut(self.cache, suggestion.k), " ".join([note, *suggestion.doubts])

    def _render_summary(self) -> list[Html]:
        tree, cut = self.tree, self.cut
        summary = {"Items": f"{tree.n_rows:,}"}
        if tree.n_features:
            summary["Features"] = f"{tree.n_features:,}"
        summary["Method"] = captions.format_method(tree)
        metric = captions.format_distance(tree) if tree.metric_spec else "precomputed"
        summary["Metric"] = text.capitalize_first(metric)
        if cut:
            summary["Clusters"] = f"{len(np.unique(cut.labels[cut.labels >= 0])):,}"
        notes = " ".join([self.cut_note, *captions.describe_omissions(tree)])
        empty_rows, incomplete_rows = tree.describe_empty_rows(), tree.describe_incomplete_rows()
        warnings = [
            empty_rows and f"The items include {empty_rows}",
            incomplete_rows and f"The items include {incomplete_rows}",
            cut and cut.tie_warning,
            # A user's grouping can be unbalanced without being a cut of outliers.
            cut and cut.n_merges is not None and captions.describe_outlier_cut(tree, cut.labels),
        ]
        return [
            markup.render_definition_list(summary),
            render_tag("p", notes),
            *(
                render_tag("aside", text.format_sentence(x), class_="warning")
                for x in warnings
                if x
            ),
        ]

    def _render_dendrogram(self) -> list[Html]:
        names = () if text.are_default_names(self.tree.names) else self.tree.names or ()
        is_horizontal = len(names) <= _MAX_HORIZONTAL_NAMES and (
            len(names) > _MAX_VERTICAL_NAMES
            or text.estimate_width_em(names) > _MAX_VERTICAL_NAME_EM
        )
        orientation = "horizontal" if is_horizontal else "vertical"
        figure = draw_dendrogram(self.cache, self.cut, orientation=orientation, title="")
        return [_embed_figure(figure, "Dendrogram")]

    def _render_heatmap(self) -> list[Html]:
        return [_embed_figure(draw_heatmap(self.cache, self.cut, title=""), "Clustered heatmap")]

    def _render_criteria(self) -> list[Html]:
        suggestion = self._suggest_k()
        figure = draw_criteria(suggestion, title="")
        return [_embed_figure(figure, f"Criteria against k, which suggest {suggestion.k}")]

    def _render_clusters(self) -> list[Html]:
        if self.cut is None or self.cut.labels.max() < 0:
            raise ValueError("there is no cut with at least one cluster")
        tree, cut, notes, omissions = self.tree, self.cut, [], []
        displayed = membership = Membership.from_labels(tree, cut.labels)
        n_clusters = len(membership.labels)
        display_order = np.arange(n_clusters)
        if n_clusters > _MAX_CLUSTERS:
            largest = np.argsort(-membership.sizes, kind="stable")[:_MAX_CLUSTERS]
            displayed = membership.select_clusters(np.isin(display_order, largest))
            display_order = largest.argsort().argsort()
            notes.append(f"These are the {_MAX_CLUSTERS} largest of {n_clusters:,} clusters.")
        columns: dict[str, list[str]] = {
            "Cluster": [_render_cluster_name(cut, label) for label in displayed.labels.tolist()],
            "Size": [f"{size:,}" for size in displayed.sizes],
            "Share": [f"{size / tree.n_rows:.1%}" for size in displayed.sizes],
        }
        try:
            description = describe_clusters(self.cache, displayed)
            for name in ("diameter", "least_similarity"):
                if name in description.columns:
                    columns[_format_heading(name)] = format_cells(description[name])
            medoids = find_medoids(self.cache, displayed)
            columns["Medoid"] = [text.get_display_name(tree.names, row) for row in medoids]
            notes.append("A medoid is the member nearest to the rest of its cluster.")
            # Numeric data without a zero holds measurements and not abundances.
            items: Any = tree.items
            is_encoded = isinstance(items, EncodedRows)
            if not explain_no_indicators(tree) and (is_encoded or items.min() == 0):
                columns["Indicator features"] = self._render_indicators(membership, displayed)
                notes.append(
                    "Indicator values run from 0 to 1, where all of a cluster has the feature "
                    "and no other cluster does."
                )
        except ValueError as error:
            omissions.append(_render_omission(error))
        member_rows = np.split(displayed.rows, displayed.sizes.cumsum()[:-1])
        columns["Members"] = [self._render_members(rows) for rows in member_rows]
        columns = {name: [cells[i] for i in display_order] for name, cells in columns.items()}
        table = markup.render_table(columns, {"Size", "Share", "Diameter", "Least similarity"})
        return [table, render_tag("p", " ".join(notes)), *omissions]

    def _render_indicators(self, membership: Membership, displayed: Membership) -> list[str]:
        """Return a cell for each `displayed` cluster. The values depend on all clusters."""
        table = compute_indicators(self.tree, membership, _INDICATOR_COUNT)

        def render_feature(index: int) -> Html:
            name, value = table["feature"][index], table["value"][index]
            name = f"#{name}" if self.tree.feature_names is None else text.truncate_name(name)
            if "category" in table.columns:
                name += f" = {text.truncate_name(str(table['category'][index]))}"
            value_tag = render_tag("small", f"{value:.2f}")
            return render_tag("span", name, " ", value_tag, class_="feature")

        return [
            Html(" ".join(map(render_feature, np.flatnonzero(table["cluster"] == label).tolist())))
            for label in displayed.labels
        ]

    def _render_members(self, rows: Array) -> Html:
        names = self.tree.names
        listed = [str(row) if names is None else names[row] for row in rows[:_MAX_MEMBERS]]
        suffix = f" and {len(rows) - len(listed):,} more" if len(rows) > len(listed) else ""
        return render_tag("details", render_tag("summary", "list"), ", ".join(listed) + suffix)

    def _render_history(self) -> list[Html]:
        self.tree.get_dataset("the history")
        if not self.tree.n_merges:
            raise ValueError("the tree has no merges")
        table = build_history(self.cache, _MERGE_COUNT, self.geometry)
        columns = {
            _format_heading(name): list(map(text.truncate_name, format_cells(table[name])))
            for name in table
        }
        numeric = {_format_heading(name) for name in table if table[name].dtype.kind in "if"}
        return [markup.render_table(columns, numeric), render_tag("p", " ".join(table.notes))]

    def _render_settings(self) -> list[Html]:
        settings = {key: getattr(x, "__name__", str(x)) for key, x in self.tree.settings.items()}
        return [markup.render_definition_list(settings)]


def _format_heading(column: str) -> str:
    heading = _COLUMN_HEADINGS.get(column, column.replace("_", " ").capitalize())
    return heading.replace("-", "\N{NON-BREAKING HYPHEN}")


def _render_cluster_name(cut: Cut, label: int) -> Html:
    swatch = render_tag("span", class_="swatch", style=f"background:{get_cluster_color(label)}")
    return render_tag("span", swatch, cut.get_name(label))


def _embed_figure(figure: Figure, alt_text: str) -> Html:
    return markup.render_image(render_figure(figure, "svg"), alt_text)


def _render_omission(error: ValueError) -> Html:
    return render_tag("aside", f"Omitted: {str(error).rstrip('.')}.")
