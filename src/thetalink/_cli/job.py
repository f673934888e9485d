"""Runs one command line: reads the inputs, builds or loads the tree, and writes the outputs."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
lazy import logging

from thetalink._analysis.export.serialization import is_saved_tree
from thetalink._analysis.optimal_order import require_ordering_memory
from thetalink._cli.console import log_info
from thetalink._cli.defaults import apply_defaults
from thetalink._cli.options import Options
from thetalink._cli.outputs import write_outputs
from thetalink._cli.results import Results
from thetalink._cli.validation import validate_cut_values, validate_options, validate_outputs
from thetalink._cluster import cluster
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.rows import LabeledRows
from thetalink._distance.metrics import Default, MetricSpec, resolve_tree_metric
from thetalink._distance.sources import resolve_metric_for_rows
from thetalink._input import get_output_kind, load_new_rows, load_rows
from thetalink._runtime.kernels import active_kernel
from thetalink._runtime.memory import get_memory_limit, parse_bytes
from thetalink._runtime.validation import validate_integer
from thetalink._sweep.backends.dask_client import connect_client
from thetalink._tree import load

_MIN_ROWS_FOR_STATISTICS_PROGRESS = 50_000  # With fewer rows, a sweep takes under a second.
# An early stop, trimming and density linkage can give smaller trees.
_FOREST_OPTIONS = ("until_k", "until_height", "until_similarity", "n_neighbors", "radius", "hybrid")


def run_job(options: Options) -> None:
    is_saved = is_saved_tree(Path(options.file))
    apply_defaults(options, is_saved)
    validate_options(options, is_saved)
    show_progress = sys.stderr.isatty() and not options.quiet
    results = _load_tree(options) if is_saved else _build_tree(options, show_progress)
    results.tree.threads = options.threads
    results.tree.progress = show_progress and len(results.tree) >= _MIN_ROWS_FOR_STATISTICS_PROGRESS
    if options.optimize_leaf_order:
        progress, results.tree.progress = results.tree.progress, show_progress
        results.tree = results.tree.optimize_leaf_order()
        results.tree.progress = progress
    write_outputs(results)


def _load_tree(options: Options) -> Results:
    tree = load(options.file)
    if options.theta is not None:
        tree = tree.at_theta(options.theta)
    if options.max_memory is not None:
        tree.max_memory = options.max_memory
    log_info(options, "read", f"{options.file}: a saved tree")
    log_info(options, "tree", tree._data.summary)
    read_rows = partial(load_new_rows, tree._data)
    new_rows = _read_new_rows(options, tree._data.metric_spec, read_rows)
    return Results(options, tree, "a saved tree", None, new_rows)


def _build_tree(options: Options, show_progress: bool) -> Results:
    keywords, read_options = options.get_group("clustering"), options.get_group("reading")
    metric = options.metric or Default.METRIC
    metric_spec = resolve_tree_metric(metric, options.theta)

    def read_rows(path: str, read_options: dict[str, Any]) -> LabeledRows:
        return load_rows(path, get_output_kind(metric_spec, metric), read_options)

    with connect_client(keywords.pop("scheduler", None)) as executor:
        if executor is not None:  # Dask would log a traceback for each error that `main` reports.
            logging.disable(logging.ERROR)
        rows = _record_input(options, options.file, read_rows(options.file, read_options))
        new_rows = _read_new_rows(options, metric_spec, read_rows)
        if metric_spec is not None and isinstance(rows.rows, EncodedRows):
            validate_cut_values(options, resolve_metric_for_rows(metric, options.theta, rows.rows))
        for k in options.k or ():
            if isinstance(k, int) and len(rows.rows.shape) == 2:
                validate_integer("--k", k, 1, rows.rows.shape[0], "the number of items")
        _check_ordering_memory(options, rows)
        start_time = time.perf_counter()
        keywords |= read_options | {"threads": options.threads, "progress": show_progress}
        tree = cluster(rows, executor=executor, **keywords)
        elapsed_seconds = time.perf_counter() - start_time
    settings = tree.settings
    ties = ", SciPy's ties" if settings["scipy_ties"] else ""
    engine = f"{settings['algorithm']} on {settings['store']}{ties}, {active_kernel()} kernels"
    log_info(options, "tree", f"{tree._data.summary}, in {elapsed_seconds:.2f} s ({engine})")
    return Results(options, tree, str(rows.read_summary), rows, new_rows)


def _check_ordering_memory(options: Options, rows: LabeledRows) -> None:
    """Reject --optimize-leaf-order before clustering, if one tree will hold all the rows."""
    is_one_tree = len(rows.rows.shape) == 2 and not options.select_given(*_FOREST_OPTIONS)
    if options.optimize_leaf_order and is_one_tree:
        budget = parse_bytes(options.max_memory or get_memory_limit() // 2)
        require_ordering_memory(rows.rows.shape[0], budget)


def _read_new_rows(
    options: Options,
    metric_spec: MetricSpec | None,
    read_rows: Callable[[str, dict[str, Any]], LabeledRows],
) -> LabeledRows | None:
    """Read the --assign file, if there is one. `read_rows` takes a path and the read options."""
    if options.assign is None:
        return None
    if metric_spec is None:
        raise ValueError("--assign requires a tree of feature rows, not of precomputed distances")
    # These filters select features by their frequency in the clustered rows, not in the new rows.
    filters, given = ("drop_core", "drop_rare"), options.get_group("reading")
    read_options = {name: value for name, value in given.items() if name not in filters}
    return _record_input(options, options.assign, read_rows(options.assign, read_options))


def _record_input(options: Options, path: str, rows: LabeledRows) -> LabeledRows:
    """Log how `path` was read, and check that no output replaces a file that was read."""
    validate_outputs(options, rows.paths)  # A reader can open files besides `path`.
    log_info(options, "read", f"{Path(path).name}: {rows.read_summary}")
    return rows
