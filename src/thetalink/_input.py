"""The one entry for the data of the public functions: rows as the metric needs them."""

import os
from dataclasses import fields
from typing import Any

import numpy as np
lazy import narwhals

from thetalink._analysis.tree_data import TreeData
from thetalink._data import packing
from thetalink._data.arrays import to_numeric_array
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.frames import get_index, is_data_frame, is_sparse_frame, wrap_frame
from thetalink._data.labels import as_names
from thetalink._data.provenance import UNKNOWN_PROVENANCE, Provenance
from thetalink._data.rows import LabeledRows, to_labeled_rows
from thetalink._distance.metrics import (
    HAMMING,
    MISMATCHES,
    PRECOMPUTED_SIMILARITY,
    Metric,
    MetricSpec,
)
from thetalink._io.options import CATEGORICAL_FORMATS, ReadOptions
from thetalink._io.parsed_data import OutputKind
from thetalink._io.read import read_data

_READ_OPTION_NAMES = tuple(field.name for field in fields(ReadOptions))


def pop_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `read` from `options`, and return them."""
    return {name: options.pop(name) for name in _READ_OPTION_NAMES if name in options}


def get_output_kind(spec: MetricSpec | None, metric: Metric | None = None) -> OutputKind:
    """Return the kind of data that `spec` needs. If it is None, `metric` is a precomputed one."""
    if spec is None:
        return "similarities" if str(metric).lower() == PRECOMPUTED_SIMILARITY else "distances"
    if spec in (HAMMING, MISMATCHES):
        return "codes" if spec == HAMMING else "categories"
    return "numbers" if spec.non_binary_policy in ("points", "scipy") else "bits"


def load_rows(data: Any, kind: OutputKind, options: dict[str, Any]) -> LabeledRows:
    """Return the rows of a path or of data in memory. `options` are those of `read`.

    A DataFrame is read and checked like a file. Other data in memory is taken as it is.
    """
    is_table = is_data_frame(data) and not is_sparse_frame(data)
    needs_conversion = kind == "similarities" or (kind == "distances" and options)
    if not (is_table or needs_conversion or isinstance(data, str | os.PathLike)):
        return _convert_in_memory(data, kind, options)
    if not (is_table or isinstance(data, str | os.PathLike)):
        data = to_numeric_array(data)
    result = read_data(data, kind, **options)
    names = result.names
    if names is None and is_table and len(result.data) == data.shape[0]:
        names = as_names(get_index(data))
    return LabeledRows(
        result.data,
        names,
        result.feature_names,
        result.data.provenance if isinstance(result.data, EncodedRows) else UNKNOWN_PROVENANCE,
        result.summary,
        result.max_similarity,
        result.paths,
    )


def _convert_in_memory(data: Any, kind: OutputKind, options: dict[str, Any]) -> LabeledRows:
    """Convert data other than a DataFrame, with the options of `Bits` or of `Categorical`."""
    threshold, is_pairwise = options.get("threshold"), options.get("missing") == "pairwise"
    used = {"threshold", "missing"} if is_pairwise else {"threshold"}
    is_categorical = kind == "categories" and threshold is None and _is_matrix(data)
    if is_categorical:
        used |= {"missing_values", *(["format"] if options.get("format") == "categories" else [])}
    if unused := options.keys() - used:
        raise ValueError(f"{min(unused)}= applies only to a file or a dense DataFrame")
    if is_categorical and (options or not _is_binary_array(data)):
        missing_values = options.get("missing_values")
        table = Categorical(data, () if missing_values is None else missing_values)
        return to_labeled_rows(table._with_metadata(provenance=Provenance("categories")))
    if is_pairwise and not isinstance(data, EncodedRows | LabeledRows):
        return to_labeled_rows(Bits(data, threshold, missing="pairwise"))
    return to_labeled_rows(data, threshold)


def _is_matrix(data: Any) -> bool:
    """Return whether `data` is a dense matrix or a list of rows, unlike sets or bit vectors."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], list | tuple | np.ndarray | str)
    return isinstance(data, np.ndarray) and data.ndim == 2


def _is_binary_array(data: Any) -> bool:
    is_numeric = type(data) is np.ndarray and data.dtype.kind in "biuf"
    return is_numeric and packing.pack_matrix(data, packing.binarize_strict) is not None


def load_new_rows(tree: TreeData, data: Any, options: dict[str, Any]) -> LabeledRows:
    """Return the `data` of `Tree.assign`, read like the data of `tree` unless `options` differ."""
    if tree.metric_spec is None:
        return load_rows(data, "cross-distances", options)
    kind = get_output_kind(tree.metric_spec)
    if isinstance(tree.items, Categorical):
        kind = "categories"
    elif kind == "categories":
        kind = "bits"
    if not isinstance(data, EncodedRows | LabeledRows):
        options = _get_default_options(tree, data, options) | options
    return load_rows(data, kind, options)


def _get_default_options(tree: TreeData, data: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Return the read options of `tree` that apply to the new rows `data`."""
    preprocessing = tree.preprocessing
    is_table = is_data_frame(data) and not is_sparse_frame(data)
    has_reader = is_table or isinstance(data, str | os.PathLike)
    defaults: dict[str, Any] = {}
    if isinstance(tree.items, Categorical):
        table_format = options.get("format", tree.provenance.fingerprint_type)
        is_known = table_format in (CATEGORICAL_FORMATS if has_reader else ["categories"])
        if not (is_known or (table_format is None and "missing_values" in options)):
            raise TypeError(
                f"the tree does not define which cells of a {type(data).__name__} are missing. "
                "Pass a Categorical, from Categorical(data, missing_values=...) or from read."
            )
        defaults = {"format": table_format or "categories"}
        defaults["missing_values"] = preprocessing.missing_values
    else:
        is_boolean = (
            _is_boolean_frame(data) if is_table else str(getattr(data, "dtype", "")) == "bool"
        )
        if tree.has_missing or preprocessing.is_pairwise:
            defaults = {"missing": "pairwise"}
        if not is_boolean and (has_reader or defaults):  # booleans are presences already
            defaults["threshold"] = preprocessing.threshold
        if not is_boolean and has_reader:
            defaults["present"] = preprocessing.present
            defaults["missing_values"] = preprocessing.missing_values
    return {name: value for name, value in defaults.items() if value is not None}


def _is_boolean_frame(data: Any) -> bool:
    dtypes = wrap_frame(data).schema.dtypes()
    return narwhals.Boolean() in dtypes and not any(dtype.is_numeric() for dtype in dtypes)
