"""The file format of a saved tree: a NumPy .npz archive with a JSON header and no pickle.

The keys of a released format are literals that never change. Format 2 adds the header keys from
"provenance" on, and the arrays of missing cells, categories and incomplete rows. A reader of format
1 would ignore them and then compute distances incorrectly.
"""

import json
import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from thetalink._analysis.incomplete_rows import KnownFilter, validate_min_known
from thetalink._analysis.tree_data import Preprocessing, TreeData
from thetalink._core import CoreContext
from thetalink._data.arrays import Array, to_matrix
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.provenance import Provenance
from thetalink._data.rows import Rows, Scaling
from thetalink._distance.metrics import PRECOMPUTED
from thetalink._linkage.methods import validate_method
from thetalink._runtime.atomic_write import write_atomically
from thetalink._runtime.memory import parse_bytes, require_memory

FORMAT_VERSION = 2
_HEADER_NAME = "thetalink_tree"


def is_saved_tree(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{_HEADER_NAME}.npy" in archive.namelist()
    except zipfile.BadZipFile, NotImplementedError, ValueError, OSError:
        return False


def save_tree(context: CoreContext, tree: TreeData, path: Path, with_data: bool) -> None:
    if not isinstance(tree.metric, str):  # a function cannot be stored, so its distances are
        has_data = with_data and tree.items is not None
        distances = tree.get_source(context, "saving").values if has_data else None
        tree = replace(tree, metric=PRECOMPUTED, items=distances, scaling=None, n_features=0)
        tree = replace(tree, feature_names=None, is_binary=False, preprocessing=Preprocessing())
    arrays: dict[str, Any] = {
        "linkage": tree.linkage,
        "order": tree.order,
        "ties": tree.ties,
        "densities": tree.densities,
        "stop": np.array([tree.max_height, tree.next_height]),
        "scaling": tree.scaling,
        "is_swapped": tree.is_swapped,
        "incomplete_rows": tree.known_filter and tree.known_filter.incomplete_rows,
    }
    if with_data and tree.items is not None:
        arrays |= _encode_items(tree.get_dataset("saving").rows)
    arrays = {name: array for name, array in arrays.items() if array is not None}
    header = _encode_header(tree) | {"arrays": list(arrays)}
    arrays[_HEADER_NAME] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with write_atomically(path) as file:
        np.savez(file, **arrays)


def _encode_header(tree: TreeData) -> dict[str, Any]:
    method, preprocessing = tree.method, tree.preprocessing
    return {
        "format": "thetalink tree",
        "version": FORMAT_VERSION,
        "method": {
            "name": method.name,
            "beta": method.beta,
            "penalty": method.penalty,
            "squared": method.squared,
            "n_neighbors": method.n_neighbors,
            "radius": method.radius,
            "hybrid": method.hybrid,
            "mode": method.mode,
            "dim": method.dim,
            "trim": method.trim,
            "standardize": method.standardize,
            "ties": method.ties,
        },
        "n_merges": tree.n_merges,
        "is_whole": tree.is_complete,
        "metric": tree.metric,
        "theta": tree.theta,
        "sqrt": tree.sqrt,
        "is_binary": tree.is_binary,
        "width": tree.n_features,
        "run": {key: tree.run[key] for key in ("algorithm", "store", "scipy_ties")},
        "names": tree.names,
        "feature_names": tree.feature_names,
        "reading": [preprocessing.threshold, preprocessing.is_filtered, preprocessing.dropped],
        "provenance": {
            "fingerprint_type": tree.provenance.fingerprint_type,
            "dropped_features": sorted(tree.provenance.dropped_features),
        },
        "present": preprocessing.present,
        "missing_values": preprocessing.missing_values,
        "missing": "pairwise" if preprocessing.is_pairwise else None,
        "min_known": tree.known_filter and tree.known_filter.min_known,
        "read_summary": tree.read_summary,
        "max_similarity": tree.max_similarity,
        "max_memory": tree.max_memory,
    }


def _encode_items(items: Rows) -> dict[str, Any]:
    if isinstance(items, Bits):
        values, starts, _ = items._storage
        if starts is None:
            return {"words": values, "missing": items._missing and items._missing.values}
        return {"features": values, "starts": starts}
    if isinstance(items, Categorical):
        codes, labels, label_offsets = items._table
        return {"codes": codes, "labels": labels, "label_offsets": label_offsets}
    if isinstance(items, np.ndarray):
        return {"values": items}
    csr: Any = items
    return {"values": csr.data, "features": csr.indices, "starts": csr.indptr}


def load_tree(path: Path) -> TreeData:
    """Read a saved tree. Raise ValueError unless every checksum and every field is valid."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                assert archive.zip is not None
                # NumPy parses an array's header before the CRC is known, and may never reach it.
                if (name := archive.zip.testzip()) is not None:
                    raise ValueError(f"{name} fails its checksum")
                byte_count = sum(entry.file_size for entry in archive.zip.infolist())
                require_memory(byte_count, f"loading {path}", "Use a machine with more memory.")
                header = json.loads(archive[_HEADER_NAME].tobytes())
                if header["version"] <= FORMAT_VERSION:
                    names = header.get("arrays", archive.files)
                    return _decode_tree(header, {name: archive[name] for name in names})
        except MemoryError:
            raise
        except Exception as error:  # zipfile, its codecs and NumPy's parser share no base class
            reason = f"missing entry {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a saved tree, or is damaged: {reason}") from None
    raise ValueError(
        f"{path} has format {header['version']}, but this release reads up to format "
        f"{FORMAT_VERSION}; upgrade thetalink"
    )


def _decode_tree(header: dict[str, Any], arrays: dict[str, Array]) -> TreeData:
    method_options: Any = dict(header["method"])
    threshold, is_filtered, dropped = header.get("reading", (None, False, ()))
    read_options = {"threshold": threshold, "drop_core": is_filtered, "drop": dropped}
    read_options |= {key: header.get(key) for key in ("present", "missing_values", "missing")}
    provenance, max_memory = header.get("provenance", {}), header.get("max_memory")
    known_filter = None
    if (min_known := header.get("min_known")) is not None:
        known_filter = KnownFilter(validate_min_known(min_known), arrays["incomplete_rows"])
    tree = TreeData(
        linkage=np.ascontiguousarray(arrays["linkage"], np.float64),
        n_merges=header["n_merges"],
        is_complete=header["is_whole"],
        max_height=float(arrays["stop"][0]),
        next_height=float(arrays["stop"][1]),
        method=validate_method(method_options.pop("name"), method_options),
        metric=header["metric"],
        theta=header["theta"],
        sqrt=header["sqrt"],
        is_binary=header["is_binary"],
        n_features=header["width"],
        run=header["run"],
        names=tuple(map(str, header["names"] or ())) or None,
        feature_names=tuple(map(str, header["feature_names"] or ())) or None,
        items=_decode_items(arrays, header["width"]),
        order=arrays.get("order"),
        scaling=Scaling(*arrays["scaling"]) if "scaling" in arrays else None,
        ties=arrays.get("ties"),
        densities=arrays.get("densities"),
        preprocessing=Preprocessing.from_read_options(read_options),
        provenance=Provenance(
            provenance.get("fingerprint_type"), frozenset(provenance.get("dropped_features", ()))
        ),
        read_summary=header.get("read_summary"),
        max_similarity=header.get("max_similarity"),
        max_memory=None if max_memory is None else parse_bytes(max_memory),
        is_swapped=arrays["is_swapped"].astype(bool) if "is_swapped" in arrays else None,
        known_filter=known_filter,
    )
    # The C core does not validate its input.
    _validate_linkage(tree.linkage)
    _validate_shapes(tree)
    return tree


def _decode_items(arrays: dict[str, Array], n_features: int) -> Rows | None:
    if "codes" in arrays:
        return Categorical._from_arrays(arrays, n_features)
    if "missing" in arrays:
        return Bits._from_arrays(arrays | {"values": arrays["words"]}, n_features)
    if "words" in arrays:
        return Bits.from_packed(arrays["words"], n_features, "little")
    if "starts" not in arrays:
        return arrays.get("values")
    features, starts = arrays["features"], arrays["starts"]
    values = arrays["values"] if "values" in arrays else np.ones(len(features), bool)
    shape = len(starts) - 1, n_features
    matrix = to_matrix(csr_array((values, features, starts), shape), "the data")
    return matrix if "values" in arrays else Bits(matrix)


def _validate_linkage(Z: Array) -> None:
    if Z.ndim != 2 or Z.shape[1] != 4 or not len(Z) or not np.isfinite(Z).all():
        raise ValueError(f"linkage must be finite with shape (n - 1, 4), but has shape {Z.shape}")
    n_rows, children = len(Z) + 1, Z[:, :2]
    uses_each_node_once = np.array_equal(np.sort(children, axis=None), np.arange(2 * n_rows - 2))
    if not uses_each_node_once or (children.max(axis=1) >= n_rows + np.arange(len(Z))).any():
        raise ValueError("the merges in linkage do not form a tree")
    sizes = np.concatenate([np.ones(n_rows), Z[:, 3]])
    if not np.array_equal(sizes[children.astype(np.intp)].sum(axis=1), Z[:, 3]):
        raise ValueError("the sizes in linkage are not the sums of the children's sizes")


def _validate_shapes(tree: TreeData) -> None:
    n_rows, n_items, order = tree.n_rows, tree.n_items, tree.order
    if order is not None and len(np.intersect1d(order, range(n_rows))) != n_items:
        raise ValueError(f"order must have distinct row indices under {n_rows}")
    if tree.known_filter and (tree.item_indices[tree.known_filter.incomplete_rows] >= 0).any():
        raise ValueError("incomplete_rows has a row that was clustered")
    children = tree.linkage[: tree.n_merges, :2].astype(np.intp)
    merged_items = tree.item_indices[children[children < n_rows]]
    if not 0 <= tree.n_merges < n_items or (merged_items < 0).any():
        raise ValueError(f"n_merges={tree.n_merges} does not match the {n_items} clustered rows")
    data_shape = (n_items, tree.n_features) if tree.metric_spec else (math.comb(n_items, 2),)
    fields: dict[str, tuple[Any, tuple[int, ...]]] = {
        "data": (tree.items, data_shape),
        "order": (order, (n_items,)),
        "ties": (tree.ties, (tree.n_merges,)),
        "is_swapped": (tree.is_swapped, (tree.n_merges,)),
        "densities": (tree.densities, (n_items,)),
        "scaling": (tree.scaling and tree.scaling.means, (tree.n_features,)),
        "names": (tree.names, (n_rows,)),
        "feature_names": (tree.feature_names, (tree.n_features,)),
    }
    for name, (value, expected) in fields.items():
        if value is not None:
            shape = (len(value),) if isinstance(value, tuple) else value.shape
            if shape != expected:
                raise ValueError(f"{name} has shape {shape}, not {expected}")
