"""Titles, axis labels and captions that describe a tree."""

from thetalink._analysis.clusters.outliers import detect_outlier_cut
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._plotting.layout.text import capitalize_first, format_count

# Display names that differ from the title-cased identifier.
_METRIC_TITLES = {
    "braycurtis": "Bray-Curtis",
    "cityblock": "city-block",
    "correlation": "correlation",
    "cosine": "cosine",
    "jensenshannon": "Jensen-Shannon",
    "rogerstanimoto": "Rogers-Tanimoto",
    "russellrao": "Russell-Rao",
    "seuclidean": "standardised Euclidean",
    "sokalsneath": "Sokal-Sneath",
    "sqeuclidean": "squared Euclidean",
}
_METHOD_TITLES = {
    "diana": "Divisive clustering",
    "eml": "EML clustering",
    "twostage": "Two-stage density linkage",
}
# For methods whose heights are derived from distances but are not distances between rows.
_HEIGHT_PREFIXES = {
    "ward": "Ward linkage on ",
    "diana": "diameter in ",
    "flexible": "flexible linkage on ",
    "centroid": "centroid linkage on ",
    "median": "median linkage on ",
}
COLUMN_TITLES = {
    "k": "Number of clusters",
    "size": "Rows in the cluster",
    "norm_distance": "Normalised distance",
    "rmsstd": "RMS standard deviation",
    "semipartial_r2": "Semipartial R²",
    "r2": "R²",
    "expected_r2": "Expected R²",
    "ccc": "CCC",
    "pseudo_f": "Pseudo-F",
    "pseudo_t2": "Pseudo-t²",
    "beale_p": "Beale's F",
    "kelley": "Kelley's penalty",
    "silhouette": "Silhouette",
    "fusion_density": "Fusion density (% of the greatest)",
    "lesser_density": "Peak density of the lesser side (%)",
    "greater_density": "Peak density of the greater side (%)",
}


def format_metric(tree: TreeData, noun: str = "distance") -> str:
    if tree.metric_spec is None or not isinstance(tree.metric, str):
        return noun
    if tree.metric == "mismatches":
        return "number of mismatches"
    if tree.theta is not None:
        return f"{tree.metric[0].upper()}θ {noun} (θ = {tree.theta:g})"
    return f"{_METRIC_TITLES.get(tree.metric, tree.metric.title())} {noun}"


def format_distance(tree: TreeData) -> str:
    return f"square root of {format_metric(tree)}" if tree.sqrt else format_metric(tree)


def format_height_label(tree: TreeData) -> str:
    """Return the axis label for merge heights."""
    method = tree.method
    if method.spec.is_density_based:
        power = "" if method.dim in (None, 1) else f", to the power 1/{method.dim:g}"
        return f"Greatest density / fusion density{power}"
    if method.name == "eml":
        return "Sum of squares within all clusters"
    prefix = _HEIGHT_PREFIXES.get(method.name, "root mean square of " if method.squared else "")
    return capitalize_first(prefix + format_distance(tree))


def format_method(tree: TreeData) -> str:
    return _METHOD_TITLES.get(tree.method.name, f"{tree.method.name.title()} linkage")


def format_title(tree: TreeData) -> str:
    return f"{format_method(tree)} of {format_count(tree.n_rows, 'item')}"


def describe_omissions(tree: TreeData) -> list[str]:
    """Return caption sentences for rows that were left out and merges that were not made."""
    notes = []
    if tree.n_incomplete_rows:
        rows = format_count(tree.n_incomplete_rows, "row")
        notes.append(f"Not shown: {rows} with too few known features.")
    if tree.n_trimmed_rows:
        notes.append(f"Not shown: {format_count(tree.n_trimmed_rows, 'trimmed row')}.")
    if tree.min_clusters > 1:
        reason = "No link joins the last" if tree.is_complete else "Clustering stopped early, at"
        notes.append(f"{reason} {tree.min_clusters:,} clusters.")
    return notes


def describe_outlier_cut(tree: TreeData, labels: Array) -> str | None:
    """Return a warning with the options to pass, if the cut only separates outliers."""
    if (cut := detect_outlier_cut(tree, labels)) is None:
        return None
    hints = [f"k={labels.max() + 1} with min_size={cut.min_size}"] if cut.min_size else []
    hints += ['method="ward"'] if tree.method.name != "ward" else []
    return (
        f"the cut only separates {format_count(cut.outlier_count, 'outlier')} from one cluster; "
        f"to split that cluster, pass {', or '.join(hints) or 'a larger k'}"
    )
