"""The linkage methods, their properties and their options."""

import math
import numbers
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from thetalink._runtime.validation import validate_integer, validate_positive, validate_real


class Algorithm(StrEnum):
    """The rule that selects the next merge."""

    PRIM = "prim"
    NN_CHAIN = "nn-chain"
    SCIPY_GENERIC = "scipy-generic"
    HEAP = "heap"
    BOUNDED = "bounded"
    EML = "eml"
    DIANA = "diana"
    KRUSKAL = "kruskal"


class MethodSpec(NamedTuple):
    """The properties of a linkage method."""

    name: str
    algorithm: Algorithm  # the default when memory allows
    # How a cluster distance follows from the distances of member pairs. The NN-chain, the bounded
    # engine, checkpoints and executors require one.
    reduction: Literal["min", "max", "mean", "mean-square"] | None = None
    is_monotone: bool = True  # no merge is lower than the one before it
    needs_euclidean: bool = False  # the update formula assumes Euclidean distances
    is_scipy_method: bool = False  # SciPy has it; otherwise negative distances are invalid
    options: frozendict[str, float | None] = frozendict()  # its own options, with their defaults

    @property
    def is_density_based(self) -> bool:
        return self.algorithm is Algorithm.KRUSKAL


_ScipyMethod = partial(MethodSpec, is_scipy_method=True)
_DENSITY_OPTIONS: frozendict[str, float | None] = frozendict(hybrid=None, mode=2, dim=None)

METHOD_SPECS = {
    spec.name: spec
    for spec in (
        _ScipyMethod("single", Algorithm.PRIM, "min"),
        _ScipyMethod("complete", Algorithm.NN_CHAIN, "max"),
        _ScipyMethod("average", Algorithm.NN_CHAIN, "mean", options=frozendict(squared=None)),
        _ScipyMethod("weighted", Algorithm.NN_CHAIN, "mean"),
        _ScipyMethod("ward", Algorithm.NN_CHAIN, "mean-square", needs_euclidean=True),
        _ScipyMethod("centroid", Algorithm.SCIPY_GENERIC, is_monotone=False, needs_euclidean=True),
        _ScipyMethod("median", Algorithm.SCIPY_GENERIC, is_monotone=False, needs_euclidean=True),
        MethodSpec("flexible", Algorithm.HEAP, options=frozendict(beta=-0.25)),
        MethodSpec(
            "eml", Algorithm.EML, needs_euclidean=True, options=frozendict(penalty=2, dim=None)
        ),
        MethodSpec("density", Algorithm.KRUSKAL, options=_DENSITY_OPTIONS),
        MethodSpec("twostage", Algorithm.KRUSKAL, is_monotone=False, options=_DENSITY_OPTIONS),
        MethodSpec("diana", Algorithm.DIANA),
    )
}
# The names in R and in the literature, in any letter case.
_ALIASES = {
    "upgma": "average",
    "mcquitty": "weighted",
    "wpgma": "weighted",
    "ward.d2": "ward",
    "upgmc": "centroid",
    "wpgmc": "median",
}
METHOD_NAMES = (*METHOD_SPECS, *_ALIASES)


class MethodOptions(TypedDict, total=False):
    """Keywords of `linkage` and `cluster`. None is the same as omitting one."""

    beta: float | None
    penalty: float | None
    squared: bool | None
    n_neighbors: int | None
    radius: float | None
    hybrid: Any
    mode: int | None
    dim: float | None
    trim: float | None
    standardize: bool | None
    ties: Literal["input", "canonical"] | None


class MethodConfig(NamedTuple):
    """A method with validated options, and with the defaults that do not depend on the data."""

    name: str
    beta: float | None = None
    penalty: float | None = None
    squared: bool = False
    n_neighbors: int | None = None
    radius: float | None = None
    hybrid: Any = None
    mode: int | None = None
    dim: float | None = None
    trim: float | None = None  # a fraction
    standardize: bool = False
    ties: str = "input"

    @property
    def spec(self) -> MethodSpec:
        return METHOD_SPECS[self.name]


def format_methods(predicate: Callable[[MethodSpec], object]) -> str:
    """List the methods that satisfy `predicate`, for an error message."""
    return ", ".join(name for name, spec in METHOD_SPECS.items() if predicate(spec))


def validate_method(name: str, options: MethodOptions) -> MethodConfig:
    spec = METHOD_SPECS.get(_ALIASES.get(str(name).lower(), name))
    if spec is None:
        raise ValueError(f"Invalid method: {name!r}. Choose from {', '.join(METHOD_SPECS)}.")
    values: dict[str, Any] = {}
    for option, value in options.items():
        if option not in _VALIDATORS:
            raise TypeError(f"got an unexpected keyword argument {option!r}")
        if value is not None and value is not False and value is not np.False_:
            _check_applicable(spec, option, is_trimmed=options.get("trim") is not None)
            values[option] = _VALIDATORS[option](option, value)
    if values or spec.is_density_based:
        _check_density_estimator(spec, values)
    if spec.is_density_based and "n_neighbors" in values:
        values.setdefault("mode", values["n_neighbors"])
    for option, default in spec.options.items():
        if default is not None:
            values.setdefault(option, _VALIDATORS[option](option, default))
    return MethodConfig(spec.name, **values)


def _check_applicable(spec: MethodSpec, option: str, is_trimmed: bool) -> None:
    methods = format_methods(lambda other: option in other.options)
    if methods and option not in spec.options and not (option == "dim" and is_trimmed):
        alternative = ", or to trim=" if option == "dim" else ""
        raise ValueError(
            f"{option}= does not apply to method={spec.name!r}; "
            f"it applies to {methods}{alternative}"
        )


def _check_density_estimator(spec: MethodSpec, values: dict[str, Any]) -> None:
    estimators = [option for option in ("n_neighbors", "radius", "hybrid") if option in values]
    if len(estimators) > 1:
        raise ValueError(
            f"{estimators[0]}= and {estimators[1]}= are alternative density estimators; pass one"
        )
    if "trim" in values and estimators in ([], ["hybrid"]):
        raise ValueError("trim= requires n_neighbors= or radius= to estimate densities")
    if spec.is_density_based and not estimators:
        raise ValueError(f"method={spec.name!r} requires n_neighbors=, radius= or hybrid=")
    if estimators and not spec.is_density_based and "trim" not in values:
        raise ValueError(
            f"{estimators[0]}= does not apply to method={spec.name!r}; it applies to "
            f"{format_methods(lambda other: other.is_density_based)}, or to trim="
        )


def _validate_boolean(option: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{option} must be True or False, not {value!r}")
    return bool(value)


def _validate_hybrid(option: str, value: Any) -> Any:
    """Accept a number of clusters, or labels, which are validated against the data."""
    return validate_integer(option, value, 2) if isinstance(value, numbers.Number) else value


def _validate_trim(option: str, value: Any) -> float:
    allowed = "a fraction under 1 or a percentage under 100"
    amount = validate_real(option, value, allowed, lambda x: 0 <= x < 100)
    return amount if amount < 1 else amount / 100


def _validate_ties(option: str, value: Any) -> Any:
    if value not in ("input", "canonical"):
        raise ValueError(f'{option} must be "input" or "canonical", not {value!r}')
    return value


_VALIDATORS: dict[str, Callable[[str, Any], Any]] = {
    "beta": lambda name, value: validate_real(
        name, value, "finite and under 1", lambda x: -math.inf < x < 1
    ),
    "penalty": lambda name, value: validate_real(
        name, value, "from 0 to 100", lambda x: 0 <= x <= 100
    ),
    "squared": _validate_boolean,
    "n_neighbors": lambda name, value: validate_integer(name, value, 2),
    "radius": validate_positive,
    "hybrid": _validate_hybrid,
    "mode": lambda name, value: validate_integer(name, value, 1),
    "dim": lambda name, value: validate_real(
        name, value, "from 1 to 2^30", lambda x: 1 <= x <= 2**30
    ),
    "trim": _validate_trim,
    "standardize": _validate_boolean,
    "ties": _validate_ties,
}
