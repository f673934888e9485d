"""The table of metrics, and resolution of the `metric` and `theta` arguments."""

from collections.abc import Callable
from enum import Enum
from typing import Any, Literal, NamedTuple

from thetalink._runtime.validation import validate_positive


class Default(Enum):
    """The default value of a `metric` parameter."""

    METRIC = "Jaccard on Bits, else Euclidean"

    def __repr__(self) -> str:
        return f"<{self.value}>"


type Metric = str | Callable[..., Any] | Default


class MetricSpec(NamedTuple):
    """A resolved metric."""

    name: Any  # SciPy's name if SciPy has the metric, or a callable.
    formula: str | None = None  # The key in `_core.FORMULAS` for 0/1 data; None if SciPy computes.
    # For values other than 0 and 1: raise an error, treat nonzero values as present, use the
    # core's floating-point kernels, or call SciPy.
    non_binary_policy: Literal["refused", "non-zero", "points", "scipy"] = "scipy"
    theta: float = 1.0
    n_roots: int = 0  # The number of square roots that the metric applies to the formula.
    is_centered: bool = False  # Whether each row's mean is subtracted first, which excludes bits.

    @property
    def has_theta(self) -> bool:
        """Whether the metric is in the T or S family."""
        return self.formula in MIN_EUCLIDEAN_THETA

    @property
    def rounding_tolerance(self) -> float:
        """The largest distance between equal rows that rounding can cause."""
        return 2e-15 if self.formula == "cosine" else 0.0


PRECOMPUTED = "precomputed"
PRECOMPUTED_SIMILARITY = "precomputed-similarity"
EUCLIDEAN = MetricSpec("euclidean", "squares", "points", n_roots=1)
JACCARD = MetricSpec("jaccard", "t", "non-zero")
HAMMING = MetricSpec("hamming", "s")
MISMATCHES = MetricSpec("mismatches", "mismatches")

# Each metric with its space-separated aliases, which include SciPy's abbreviations and R's names.
_ALIASES = {
    JACCARD: "j ja jacc binary",
    MetricSpec("tanimoto", "t", "refused"): "",
    MetricSpec("dice", "t", "refused", 1 / 2): "sorensen-dice",
    MetricSpec("sorensen-4a", "t", "refused", 1 / 4): "",
    MetricSpec("anderberg", "t", "refused", 1 / 8): "",
    MetricSpec("sokalsneath", "t", "non-zero", 2): "",
    HAMMING: "h ha hamm matching",
    MISMATCHES: "",
    MetricSpec("simpson", "simpson", "non-zero"): "",
    MetricSpec("rogerstanimoto", "s", "non-zero", 2): "",
    MetricSpec("russellrao", "russellrao", "non-zero"): "",
    MetricSpec("yule", "yule", "non-zero"): "",
    EUCLIDEAN: "e eu euclid",
    EUCLIDEAN._replace(name="minkowski"): "m mi pnorm",
    MetricSpec("sqeuclidean", "squares", "points"): "sqe sqeuclid",
    MetricSpec("cityblock", "mismatches", "points"): "c cb cblock manhattan",
    MetricSpec("canberra", "mismatches"): "",
    MetricSpec("chebyshev", "any"): "ch cheb cheby chebychev maximum",
    MetricSpec("braycurtis", "braycurtis", "points"): "bray",
    MetricSpec("cosine", "cosine", "points"): "cos",
    MetricSpec("correlation", "cosine", "points", is_centered=True): "co",
    MetricSpec("jensenshannon"): "js",
    MetricSpec("mahalanobis"): "mah mahal",
    MetricSpec("seuclidean"): "s se",
}
_SPEC_BY_NAME = {
    name: spec for spec, aliases in _ALIASES.items() for name in (spec.name, *aliases.split())
}
# The lowest theta at which a family's square root is Euclidean (Gower and Legendre 1986).
MIN_EUCLIDEAN_THETA = {"t": 0.5, "s": 1.0}
_FORMULA_BY_FAMILY = {"t_theta": "t", "s_theta": "s"}


def is_precomputed(metric: Metric) -> bool:
    return isinstance(metric, str) and metric.lower() == PRECOMPUTED


def resolve_tree_metric(metric: Metric, theta: float | None) -> MetricSpec | None:
    """Resolve the arguments of `cluster`, whose default is Jaccard. Return None if precomputed."""
    if is_precomputed(metric) or str(metric).lower() == PRECOMPUTED_SIMILARITY:
        return None
    return resolve_metric(metric, theta, JACCARD)


def resolve_metric(metric: Metric, theta: float | None, default: MetricSpec) -> MetricSpec:
    """Validate `metric` and `theta`. Return `default` if neither was given."""
    if metric is Default.METRIC:
        if theta is None:
            return default
        metric = "t_theta"
    name = metric.lower() if isinstance(metric, str) else None
    if name in _FORMULA_BY_FAMILY:
        if theta is None:
            raise ValueError(f"metric={name!r} requires theta=")
        theta = validate_positive("theta", theta)
        return MetricSpec(name, _FORMULA_BY_FAMILY[name], "refused", theta)
    if theta is not None:
        raise ValueError(
            f'theta={theta} requires metric="t_theta", "s_theta" or the default, not {metric!r}'
        )
    if name in _SPEC_BY_NAME:
        return _SPEC_BY_NAME[name]
    # In SciPy, the prefix "test_" selects the Python implementation of a metric.
    if callable(metric) or (name and name.startswith("test_")):
        return MetricSpec(metric)
    if name is None:
        raise TypeError(f"metric must be a string or a callable, not {metric!r}")
    if name == PRECOMPUTED_SIMILARITY:
        raise ValueError(
            f"metric={metric!r} applies only to cluster. Elsewhere, pass to_dissimilarity(S) with "
            'metric="precomputed".'
        )
    if name in ("sorensen", "sørensen"):
        raise ValueError(
            f'metric={metric!r} is ambiguous: use "sorensen-dice" for 2a/(2a+s), the usual '
            'meaning in ecology, or "sorensen-4a" for 4a/(4a+s)'
        )
    choices = sorted([*(spec.name for spec in _ALIASES), *_FORMULA_BY_FAMILY])
    raise ValueError(f"Unknown Distance Metric: {metric!r}. Choose from {', '.join(choices)}.")
