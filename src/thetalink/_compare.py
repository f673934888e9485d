"""Comparison of the hierarchies that several values of theta produce."""

import os
from collections.abc import Iterable
from itertools import combinations
from typing import Any

lazy from matplotlib.figure import Figure

from thetalink._analysis.agreement import (
    compute_adjusted_rand,
    compute_shared_fraction,
    hash_clusters,
)
from thetalink._analysis.cut import compute_labels, count_merges_for_k, describe_tie
from thetalink._analysis.table import Table
from thetalink._analysis.theta_conversion import convert_theta, explain_not_convertible
from thetalink._cluster import cluster
from thetalink._distance.metrics import Metric, resolve_tree_metric
from thetalink._input import load_rows, pop_read_options
from thetalink._plotting.file_formats import validate_plot_path
from thetalink._runtime.validation import validate_positive
lazy from thetalink._plotting.render.figures import save_figure
lazy from thetalink._plotting.render.thetas import draw_theta_comparison

DEFAULT_THETAS = (0.125, 0.25, 0.5, 1, 2, 4)


class Comparison(Table):
    """The result of `compare_thetas`: a row for each pair of thetas.

    Attributes
    ----------
    k : int
        The number of clusters at which the cuts were compared.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.compare_thetas([{"a", "b"}, {"a"}, {"c"}], k=2).columns
    ('theta_1', 'theta_2', 'shared_clusters', 'adjusted_rand')
    """

    k: int

    def plot(
        self, path: str | os.PathLike[str] | None = None, *, title: str | None = None
    ) -> Figure:
        """Draw both measures of agreement. `path` and `title` are as in `Tree.plot`.

        Examples
        --------
        >>> import thetalink as tl
        >>> figure = tl.compare_thetas([{"a", "b"}, {"a"}, {"c"}], k=2).plot()
        """
        validate_plot_path(path)
        return save_figure(draw_theta_comparison(self, title=title, is_shown=path is None), path)


def validate_thetas(thetas: Iterable[float]) -> list[float]:
    """Return the distinct values of `thetas`, in order."""
    values = list(dict.fromkeys(validate_positive("theta", theta) for theta in thetas))
    if len(values) < 2:
        raise ValueError(f"thetas must have 2 or more distinct values, not {values}")
    return values


def get_metric_family(metric: Metric) -> str:
    """Return "t_theta" or "s_theta", whichever includes `metric`."""
    is_family = isinstance(metric, str) and metric.lower() in ("t_theta", "s_theta")
    spec = resolve_tree_metric(metric, 1 if is_family else None)
    if spec is None or not spec.has_theta:
        raise ValueError(f"theta applies to the T and S metrics, not to {metric=}")
    return f"{spec.formula}_theta"


def compare_thetas(
    data: Any,
    method: str = "average",
    thetas: Iterable[float] = DEFAULT_THETAS,
    *,
    k: int | None = None,
    **options: Any,
) -> Comparison:
    """Measure the agreement between the hierarchies of several values of theta.

    Parameters
    ----------
    data, method, **options
        As in `cluster`. `metric` selects only the family, T or S.
    thetas : iterable of float
        Two or more distinct values.
    k : int, optional
        The cut to compare. The default is from `suggest_k`, at the theta nearest to 1.

    Returns
    -------
    Comparison
        For each pair of thetas, the fraction of the clusters at all levels that both trees have,
        and the adjusted Rand index of their cuts. Both are 1 if theta makes no difference.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.compare_thetas([{"a", "b"}, {"a"}, {"c"}], thetas=[0.5, 2], k=2)["adjusted_rand"]
    array([1.])
    """
    thetas = validate_thetas(thetas)
    for option in ("checkpoint", "until_height", "until_similarity"):
        if options.get(option) is not None:
            raise ValueError(f"compare_thetas does not support {option}=, which depends on theta")
    options["metric"] = get_metric_family(options.get("metric", "t_theta"))
    rows = load_rows(data, "bits", pop_read_options(options))
    base_theta = min(thetas, key=lambda theta: max(theta, 1 / theta))
    base_tree = cluster(rows, method, theta=base_theta, **options)
    k = base_tree.suggest_k().k if k is None else k

    hashes, labels, notes = {}, {}, [f"The adjusted Rand index is at k = {k}."]
    for theta in thetas:
        if theta == base_theta:
            tree = base_tree._data
        elif explain_not_convertible(base_tree._data, theta) is None:
            tree = convert_theta(base_tree._data, theta)
        else:
            tree = cluster(rows, method, theta=theta, **options)._data
        n_merges = count_merges_for_k(tree, k)
        hashes[theta], labels[theta] = hash_clusters(tree), compute_labels(tree, n_merges)
        if describe_tie(tree, n_merges):
            notes.append(f"At theta {theta:g} that cut falls between tied merges.")
    pairs = list(combinations(thetas, 2))
    columns = {
        "theta_1": [a for a, _ in pairs],
        "theta_2": [b for _, b in pairs],
        "shared_clusters": [compute_shared_fraction(hashes[a], hashes[b]) for a, b in pairs],
        "adjusted_rand": [compute_adjusted_rand(labels[a], labels[b]) for a, b in pairs],
    }
    comparison = Comparison(columns, notes)
    comparison.k = k
    return comparison
