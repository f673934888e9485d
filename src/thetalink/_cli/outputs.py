"""Writes the requested files, the tables on stdout and the summary of each cut."""

import warnings
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from thetalink._cli.console import log_info, print_result
from thetalink._cli.options import K_AT_EARLY_STOP, SEPARATORS, STDOUT, format_flag
from thetalink._cli.results import Results
from thetalink._data.arrays import Array
from thetalink._plotting.layout.captions import describe_outlier_cut
from thetalink._plotting.layout.text import format_count
from thetalink._runtime.atomic_write import write_atomically


def write_outputs(results: Results) -> None:
    """Write the tree first, so that an error in a cut or a statistic cannot lose it."""
    options = results.options
    if options.default_output:
        path = _write_new_linkage(results.tree.linkage, options.default_output)
        log_info(options, "wrote", path)
    _write_files(results, "save", "linkage", "newick")
    for cut, labels in results.labels_by_cut.items():
        prefix = f"{format_flag(cut.option)} {cut.format_value()}: " * (len(options.cuts) > 1)
        log_info(options, "cut", prefix + _summarize_cut(labels))
        if message := describe_outlier_cut(results.tree._data, labels):
            log_info(options, "note", options.replace_keywords(message))
    _write_files(results, "output", "itol", "plot", "heatmap", "criteria", "theta_plot", "report")
    for index, table in enumerate(results.iter_tables()):
        text = table.to_csv() if options.csv else table.to_string() + "\n"
        print_result(f"\n{text}" if index else text)
        for note in table.notes if options.csv else ():
            log_info(options, "note", note)


def _summarize_cut(labels: Array) -> str:
    sizes = np.bincount(labels[labels >= 0])
    parts = [format_count(len(sizes), "cluster"), f"the largest of {sizes.max(initial=0):,}"]
    if singleton_count := int(np.count_nonzero(sizes == 1)):
        parts.append(format_count(singleton_count, "singleton"))
    if unassigned_count := int(np.count_nonzero(labels < 0)):
        parts.append(f"{format_count(unassigned_count, 'item')} unassigned")
    return ", ".join(parts)


def _write_files(results: Results, *names: str) -> None:
    for name in results.options.select_given(*names):
        if (path := getattr(results.options, name)) == STDOUT:
            print_result(_write_file(results, name, None).removesuffix("\n") + "\n")
        else:
            _write_file(results, name, path)
            log_info(results.options, "wrote", path)


def _write_file(results: Results, name: str, path: Any) -> Any:
    """Write the output of option `name`. With `path` None, a text format is only returned."""
    options, tree = results.options, results.tree
    match name:
        case "save":
            return tree.save(path, data=not options.without_data)
        case "linkage":
            return _write_linkage(tree.linkage, path)
        case "newick":
            return tree.to_newick(path, quote=not options.plain_labels)
        case "output":
            separator = SEPARATORS[path.suffix.lower()] if path else ","
            return results.build_membership_table().to_csv(path, separator)
        case "itol":
            return tree.to_itol(results.labels, path, quote=not options.plain_labels)
        case "plot":
            names = options.select_given("orientation", "axis", "max_leaves", "geometry")
            keywords = {name: getattr(options, name) for name in names}
            return tree.plot(path, **_get_cut_keywords(results), **keywords)
        case "heatmap":
            return tree.plot_heatmap(path, **_get_cut_keywords(results))
        case "criteria":
            return tree.plot_criteria(path, max_k=options.max_k, geometry=options.geometry)
        case "theta_plot":
            return results.comparison.plot(path)
        case "report":
            return _write_report(results, path)


def _get_cut_keywords(results: Results) -> dict[str, Any]:
    """Return the keywords that select the command's cut in `Tree.plot`."""
    if not results.options.cuts:
        return {}
    if results.options.min_size:
        return {"labels": results.labels}
    (cut,) = results.options.cuts
    return {cut.option: results.count_clusters(cut) if cut.option == "k" else cut.value}


def _write_report(results: Results, path: Path) -> str:
    options, tree = results.options, results.tree
    # A report that selects its own cut also explains the choice.
    default_k = "auto" if tree._data.is_complete else K_AT_EARLY_STOP
    is_default_cut = options.k == [default_k] and not options.min_size
    return tree.report(
        path,
        **{} if is_default_cut else _get_cut_keywords(results),
        title=None if options.file == "-" else Path(options.file).name,
        notes=[f"Read as {results.read_summary}."],
        comparison=results.comparison if options.compare_thetas or options.theta_plot else None,
        max_k=options.max_k,
        geometry=options.geometry,
    )


def _write_linkage(Z: Array, path: Path) -> None:
    with write_atomically(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, Z)
        else:
            np.savetxt(file, Z, ["%d", "%d", "%.17g", "%d"], SEPARATORS[path.suffix.lower()])


def _write_new_linkage(Z: Array, default_path: Path) -> Path:
    """Write `Z` without replacing any file, and return the path that was written.

    If another process created `default_path` after validation, a numbered name is used.
    """
    path = default_path
    for number in count(1):
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            path = default_path.with_suffix(f".{number}.npy")
    try:
        _write_linkage(Z, path)
    except BaseException:
        path.unlink()
        raise
    if path != default_path:
        warnings.warn(f"{default_path} now exists; wrote {path} instead", stacklevel=1)
    return path
