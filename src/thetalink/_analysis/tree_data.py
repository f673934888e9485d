"""The immutable state of a tree."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thetalink._analysis.incomplete_rows import KnownFilter
from thetalink._analysis.leaf_order import LeafOrder
from thetalink._core import CoreContext, Source
from thetalink._data.arrays import Array
from thetalink._data.bits import Bits
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.name_matching import format_names
from thetalink._data.provenance import UNKNOWN_PROVENANCE, Provenance
from thetalink._data.rows import Rows, Scaling
from thetalink._data.storage import find_empty_rows
from thetalink._distance.inputs import Dataset, create_filled_source, create_input
from thetalink._distance.metrics import Metric, MetricSpec, resolve_tree_metric
from thetalink._linkage.methods import MethodConfig
from thetalink._runtime.memory import get_memory_limit, require_memory

_DISTANCE_SAMPLE_SIZE = 1024


class Preprocessing(NamedTuple):
    """The read options that were applied to the tree's data and also apply to new rows."""

    threshold: float | None = None
    is_filtered: bool = False  # by `drop_core` or `drop_rare`
    dropped: tuple[str, ...] = ()  # the column names in `drop`
    present: tuple[Any, ...] | None = None
    missing_values: tuple[Any, ...] | None = None
    is_pairwise: bool = False  # whether missing cells stay missing in binary rows

    @classmethod
    def from_read_options(cls, options: dict[str, Any]) -> Preprocessing:
        threshold = options.get("threshold")
        return cls(
            None if threshold is None else float(threshold),
            bool(options.get("drop_core") or options.get("drop_rare")),
            tuple(name for name in _to_tuple(options.get("drop")) or () if isinstance(name, str)),
            _to_tuple(options.get("present")),
            _to_tuple(options.get("missing_values")),
            str(options.get("missing")).lower() == "pairwise",
        )


def _to_tuple(option: Any) -> tuple[Any, ...] | None:
    """Return an option that is one value or several as a tuple of Python scalars."""
    if option is None:
        return None
    values = option if isinstance(option, Iterable) and not isinstance(option, str) else [option]
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)


@dataclass(frozen=True, eq=False)
class TreeData:
    """A row is a row of the input. An item is a row as it was clustered, in `items`."""

    linkage: Array
    n_merges: int  # without padding
    is_complete: bool  # false after an early stop
    max_height: float  # `until_height` if that caused an early stop, else infinite
    next_height: float  # of the lowest omitted merge; infinite if none, or if above `max_height`
    method: MethodConfig
    metric: Metric  # a canonical metric name, a function, or "precomputed"
    theta: float | None  # the argument of `linkage`
    sqrt: bool
    is_binary: bool
    n_features: int  # 0 for precomputed distances
    run: dict[str, Any]  # `algorithm`, `store` and `scipy_ties` of the RunInfo
    names: tuple[str, ...] | None
    feature_names: tuple[str, ...] | None
    # The data after standardizing, reordering and trimming. Precomputed distances are condensed.
    items: Rows | None
    order: Array | None  # by item: its row index. None if the items are all the rows in order
    scaling: Scaling | None
    ties: Array | None  # by merge, if the method recorded tie flags
    densities: Array | None  # by item
    preprocessing: Preprocessing
    provenance: Provenance = UNKNOWN_PROVENANCE
    read_summary: str | None = None
    # For precomputed similarities: each distance is this value minus the similarity.
    max_similarity: float | None = None
    max_memory: int | None = None  # in bytes
    # By merge, after `optimize_leaf_order`: whether `display_order` mirrors it in `leaf_order`.
    is_swapped: Array | None = None
    known_filter: KnownFilter | None = None

    def __post_init__(self) -> None:
        self.__dict__["_original_sample"] = self._sample_distances()

    def _sample_distances(self) -> bytes | None:
        """Return evenly spaced precomputed distances, whose array the user may still hold."""
        if not isinstance(self.items, np.ndarray) or self.items.ndim != 1:
            return None
        return self.items[:: len(self.items) // _DISTANCE_SAMPLE_SIZE + 1].tobytes()

    def __reduce__(self) -> tuple[Any, ...]:  # omits the cached properties
        return TreeData, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_rows(self) -> int:
        return len(self.linkage) + 1

    @property
    def n_items(self) -> int:
        return self.n_rows if self.order is None else len(self.order)

    @property
    def n_incomplete_rows(self) -> int:
        return len(self.known_filter.incomplete_rows) if self.known_filter else 0

    @property
    def n_trimmed_rows(self) -> int:
        return self.n_rows - self.n_incomplete_rows - self.n_items

    @cached_property
    def has_missing(self) -> bool:
        """Whether any cell of `items` is missing."""
        return isinstance(self.items, EncodedRows) and self.items.has_missing

    @property
    def heights(self) -> Array:
        return self.linkage[: self.n_merges, 2]

    @property
    def min_clusters(self) -> int:
        return self.n_items - self.n_merges

    @cached_property
    def metric_spec(self) -> MetricSpec | None:
        return resolve_tree_metric(self.metric, self.theta)

    @property
    def metric_name(self) -> str:
        name = self.metric if isinstance(self.metric, str) else "a function"
        return name if self.theta is None else f"{name} at theta {self.theta:g}"

    @property
    def summary(self) -> str:
        parts = [f"{self.n_rows:,} items", f"{self.method.name} linkage on {self.metric_name}"]
        if incomplete_rows := self.describe_incomplete_rows():
            parts.append(incomplete_rows)
        if self.n_trimmed_rows:
            parts.append(f"{self.n_trimmed_rows:,} trimmed")
        if self.min_clusters > 1:
            parts.append(f"ending at {self.min_clusters:,} clusters")
        if empty_rows := self.describe_empty_rows():
            parts.append(empty_rows)
        return ", ".join(parts)

    @property
    def settings(self) -> dict[str, Any]:
        options = self.method._asdict() | {"theta": self.theta, "sqrt": self.sqrt}
        options["threshold"] = self.preprocessing.threshold
        options["max_similarity"] = self.max_similarity
        options["min_known"] = self.known_filter and self.known_filter.min_known
        given = {key: x for key, x in options.items() if x is not None and x is not False}
        return {"method": given.pop("name"), "metric": self.metric, **given, **self.run}

    @cached_property
    def item_indices(self) -> Array:
        """By row: its index in `items`, or -1 if the row is incomplete or was trimmed."""
        if self.order is None:
            return np.arange(self.n_rows, dtype=np.int32)
        indices = np.full(self.n_rows, -1, np.int32)
        indices[self.order] = np.arange(len(self.order))
        return indices

    @cached_property
    def leaf_order(self) -> LeafOrder:
        return LeafOrder.from_merges(self.linkage[: self.n_merges], self.item_indices >= 0)

    @cached_property
    def display_order(self) -> LeafOrder:
        """The order of `Tree.leaves`, Newick and the plots."""
        order = self.leaf_order
        return order if self.is_swapped is None else order.swap_children(self.is_swapped)

    def create_display_linkage(self) -> Array:
        """Return a copy of `linkage`. SciPy draws an optimized tree in `display_order`."""
        Z, n_merges = self.linkage.copy(), self.n_merges
        if self.is_swapped is not None:
            order = self.display_order
            Z[:n_merges, :2] = order.children
            # The padding appends the roots, and then the trimmed rows, from left to right.
            nodes = np.concatenate([order.roots, np.flatnonzero(self.item_indices < 0)])
            Z[n_merges:, 0] = self.n_rows + np.arange(n_merges, len(Z)) - 1
            Z[n_merges : n_merges + 1, 0] = nodes[0]
            Z[n_merges:, 1], Z[n_merges:, 3] = nodes[1:], order.sizes[nodes].cumsum()[1:]
        return Z

    @property
    def memory_budget(self) -> int:
        """The bytes that one statistic may allocate."""
        return self.max_memory or get_memory_limit() // 2

    def get_block_size(self, element_bytes: int, max_block_bytes: int | None = None) -> int:
        """Return how many elements of `element_bytes` fit in half of the budget, at least 1."""
        block_bytes = min(self.memory_budget // 2, max_block_bytes or self.memory_budget)
        return max(block_bytes // max(element_bytes, 1), 1)

    def describe_empty_rows(self) -> str | None:
        """Return the count and the names of the binary rows that have no feature, if any do."""
        if not isinstance(self.items, Bits):
            return None
        items = find_empty_rows(self.items._storage)
        rows = items if self.order is None else np.sort(self.order[items])
        return self._describe_rows(rows, "with no feature")

    def describe_incomplete_rows(self) -> str | None:
        """Return the count and the names of the rows under `min_known`, if any are."""
        if self.known_filter is None:
            return None
        min_known, rows = self.known_filter
        return self._describe_rows(rows, f"unassigned with under {100 * min_known:.3g}% known")

    def _describe_rows(self, rows: Array, description: str) -> str | None:
        names = format_names([self.names[row] if self.names else row for row in rows.tolist()])
        return f"{len(rows):,} {description} ({names})" if len(rows) else None

    def get_dataset(self, purpose: str) -> Dataset:
        """Return the items and their metric. `purpose` names the caller in the error message."""
        if self.items is None:
            raise ValueError(f"{purpose} needs the data, but the tree was saved with data=False")
        if self._sample_distances() != self.__dict__["_original_sample"]:
            raise ValueError(
                f"{purpose} needs the condensed distance matrix, but that array was modified after "
                "clustering; pass a copy to `cluster`"
            )
        return Dataset(self.items, self.metric, self.theta, self.sqrt)

    def get_source(self, context: CoreContext, purpose: str) -> Source:
        """Return the distance source of the items. It is cached, because it can be a matrix."""
        dataset = self.get_dataset(purpose)
        if "_source" not in self.__dict__:
            self.cache_source(self.create_source(context, dataset))
        source: Source = self.__dict__["_source"]
        return source

    def cache_source(self, source: Source) -> None:
        self.__dict__["_source"] = source

    def create_source(self, context: CoreContext, dataset: Dataset) -> Source:
        """Return a distance source for `dataset`, within `max_memory`."""
        if self.max_memory is not None:
            copy_bytes = create_input(context, dataset, "single")[1]
            hint = "Set a larger tree.max_memory."
            require_memory(copy_bytes, f"this statistic on {dataset.metric}", hint, self.max_memory)
        return create_filled_source(context, dataset)
