"""Validation of the options, which runs before the clustering starts."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from thetalink._analysis.cut import similarity_to_height, validate_height
from thetalink._analysis.incomplete_rows import validate_min_known
from thetalink._cli.options import (
    CUT_OPTIONS,
    OPTIONS_REQUIRING_CUT,
    SEPARATORS,
    SINGLE_CUT_OPTIONS,
    STDOUT,
    Options,
    format_flag,
)
from thetalink._compare import get_metric_family, validate_thetas
from thetalink._distance.metrics import Default, MetricSpec, resolve_tree_metric
from thetalink._linkage.methods import MethodConfig, MethodOptions, validate_method
from thetalink._linkage.options import validate_execution_options
from thetalink._plotting.file_formats import validate_plot_path
from thetalink._runtime.atomic_write import check_writable
from thetalink._runtime.validation import validate_integer, validate_real

_STDIN = Path("/dev/stdin")
_PLOT_OPTIONS = ("plot", "heatmap", "criteria", "theta_plot")
_COMPARISON_OPTIONS = ("compare_thetas", "theta_plot")
_EXCLUSIVE_OPTIONS = (CUT_OPTIONS, ("assign_distance", "assign_similarity"))
# Each key requires at least one of the options in its value.
_PREREQUISITES = {
    "assign_by": ("assign",),
    "assign_distance": ("assign",),
    "assign_similarity": ("assign",),
    "plain_labels": ("newick", "itol"),
    "without_data": ("save",),
    "orientation": ("plot",),
    "axis": ("plot",),
    "max_leaves": ("plot",),
}
_MIN_VALUES = {"min_size": 1, "history": 1, "indicators": 1, "max_k": 2, "max_leaves": 2}


def validate_options(options: Options, is_saved_tree: bool) -> None:
    _validate_combination(options)
    _validate_values(options)
    if is_saved_tree:
        _validate_saved_tree_options(options)
    else:
        _validate_clustering_options(options)
    validate_outputs(options, _get_named_inputs(options))


def _validate_combination(options: Options) -> None:
    for names in _EXCLUSIVE_OPTIONS:
        if len(flags := list(map(format_flag, options.select_given(*names)))) > 1:
            raise ValueError(f"{' and '.join(flags)} are mutually exclusive")
    for name in options.select_given(*_PREREQUISITES):
        if not options.select_given(*_PREREQUISITES[name]):
            prerequisites = " or ".join(map(format_flag, _PREREQUISITES[name]))
            raise ValueError(f"{format_flag(name)} requires {prerequisites}")
    cuts = options.cuts
    if not cuts and (names_given := options.select_given(*OPTIONS_REQUIRING_CUT)):
        hint = "; for the linkage matrix, use --linkage" if names_given[0] == "output" else ""
        raise ValueError(
            f"{format_flag(names_given[0])} requires a cut: "
            f"--k, --k auto, --height or --similarity{hint}"
        )
    if len(cuts) > 1 and (names_given := options.select_given(*SINGLE_CUT_OPTIONS)):
        raise ValueError(
            f"{format_flag(names_given[0])} requires a single cut, but "
            f"{format_flag(cuts[0].option)} has {len(cuts)} values; use --save to reuse the tree"
        )
    for comparison in options.select_given(*_COMPARISON_OPTIONS):
        for name in options.select_given(
            "until_height", "until_similarity", "checkpoint", "scheduler"
        ):
            raise ValueError(f"{format_flag(name)} cannot be used with {format_flag(comparison)}")


def _validate_values(options: Options) -> None:
    for name, min_value in _MIN_VALUES.items():
        if isinstance(value := getattr(options, name), int):
            validate_integer(format_flag(name), value, min_value)
    for k in options.k or ():
        if isinstance(k, int) and validate_integer("--k", k, 1) < (options.until_k or 0):
            raise ValueError(f"--k {k} is less than --until-k {options.until_k}")
    for height in options.height or ():
        validate_real("--height", height, "0 or more", lambda x: x >= 0)
    if options.beale and not options.beale[0] > options.beale[1] >= 1:
        more, fewer = options.beale
        raise ValueError(f"--beale requires MORE > FEWER >= 1, not {more} and {fewer}")
    if options.compare_thetas:
        validate_thetas(options.compare_thetas)


def _validate_saved_tree_options(options: Options) -> None:
    names = options.get_group("clustering").keys() - {"theta", "max_memory"}
    names |= set(options.select_given(*_COMPARISON_OPTIONS))
    if not options.assign:  # Otherwise the read options apply to the --assign file.
        names |= options.get_group("reading").keys()
    if names:
        raise ValueError(
            f"{format_flag(min(names))} requires a data file, but {options.file} is a saved tree"
        )


def validate_cut_values(options: Options, metric_spec: MetricSpec | None) -> None:
    """Raise if a cut is invalid for the metric.

    The range of precomputed similarities and of metrics for numbers depends on the data, so
    `Tree.cut` completes these checks.
    """
    method = _validate_method(options)
    for similarity in options.similarity or ():
        similarity_to_height(similarity, method, metric_spec, bool(options.sqrt), math.inf)
    if metric_spec is not None and metric_spec.has_theta:
        for height in options.height or ():
            validate_height("--height", height, method, metric_spec, bool(options.sqrt))


def _validate_method(options: Options) -> MethodConfig:
    given = options.get_group("clustering")
    method_options = {name: given[name] for name in MethodOptions.__annotations__ if name in given}
    return validate_method(options.method or "average", cast(MethodOptions, method_options))


def _validate_clustering_options(options: Options) -> None:
    method = _validate_method(options)
    metric_spec = resolve_tree_metric(options.metric or Default.METRIC, options.theta)
    # The range of heights under the default metric is known only once the data is read.
    if options.select_given("metric", "theta", "similarity"):
        validate_cut_values(options, metric_spec)
    if options.min_known is not None:
        validate_min_known(options.min_known)
    validate_execution_options(
        method.name,
        options.algorithm or "auto",
        options.max_memory,
        options.until_height,
        options.until_k,
        checkpoint=options.checkpoint,
    )
    if options.select_given(*_COMPARISON_OPTIONS):
        get_metric_family(options.metric or "t_theta")


def _get_named_inputs(options: Options) -> list[Path]:
    """Return the input files on the command line. Raise if one cannot be read."""
    names = [name for name in (options.file, options.assign) if name is not None]
    paths = [Path(name) for name in names if name != "-"]
    for path in paths:
        path.stat()
    if names.count("-") > 1:
        raise ValueError("FILE and --assign cannot both be standard input")
    if "-" in names and sys.stdin is None:
        raise ValueError("standard input is closed")
    if "-" in names and _STDIN.exists():  # It may be redirected from a file.
        paths.append(_STDIN)
    return paths


def validate_outputs(options: Options, inputs: Iterable[Path]) -> None:
    """Raise unless each output is writable, has a valid suffix and is not one of `inputs`."""
    inputs = list(inputs)
    if path := options.default_output:
        if path.exists(follow_symlinks=False):
            raise ValueError(
                f"the default output {path} exists; "
                f"pass --linkage {path} to replace it, or name another output"
            )
        check_writable(path, inputs)
    flags_by_path: dict[Path, str] = {}
    for name in options.select_given("checkpoint", *options.groups["files"]):
        path, flag = getattr(options, name), format_flag(name)
        if path == STDOUT:
            if name not in ("output", "newick", "itol"):
                raise ValueError(f"{flag} requires a file, not - (standard output)")
            continue
        suffixes = [*SEPARATORS, ".npy"] if name == "linkage" else SEPARATORS
        if name in ("output", "linkage") and path.suffix.lower() not in suffixes:
            raise ValueError(f"{flag} {path}: the suffix must be one of {', '.join(suffixes)}")
        if name in (*_PLOT_OPTIONS, "report"):
            validate_plot_path(None if name == "report" else path)
        if (other_flag := flags_by_path.setdefault(path.resolve(), flag)) != flag:
            raise ValueError(f"{other_flag} and {flag} both name {path}")
        check_writable(path, inputs)
