"""The heatmap of data with categories or missing cells, in which each cell belongs to a class.

Categories have no order and differ between features, so they are classed by their frequency
within their feature.
"""

import numpy as np

from thetalink._data.arrays import Array, iter_row_chunks
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.packing import write_booleans
from thetalink._data.rows import Rows
from thetalink._data.storage import BitStorage, allocate_words
from thetalink._plotting.layout import binning
from thetalink._plotting.layout.binning import HeatmapData

MISSING = "missing"
# The first class of each is the background: the cells that are in no other class.
BINARY_CLASSES = ("absent", "present", MISSING)
CATEGORY_CLASSES = ("commonest", "second", "third", "rarer", MISSING)
_CELLS_PER_CHUNK = 1 << 20


def has_cell_classes(rows: Rows) -> bool:
    return isinstance(rows, Categorical) or (isinstance(rows, Bits) and rows.has_missing)


def bin_classes(
    rows: Rows, items: Array, cluster_features: bool, threads: int | None, memory_budget: int
) -> HeatmapData:
    """Return `bin_rows` of the known cells outside the background, with `classes` added."""
    names: tuple[str, ...]
    if isinstance(rows, Categorical):
        names, masks = CATEGORY_CLASSES, _classify_categories(rows)
    else:
        assert isinstance(rows, Bits)
        assert rows._missing is not None
        names, masks = BINARY_CLASSES, [rows._storage.values, rows._missing.values]

    def to_bits(words: Array) -> Bits:
        return Bits._from_storage(BitStorage(words, None, len(words)), rows.shape[1])

    foreground = masks[0].copy()
    for words in masks[1:-1]:
        foreground |= words
    data = binning.bin_rows(to_bits(foreground), items, cluster_features, threads, memory_budget)
    fractions = [binning.compute_cell_means(to_bits(mask), data.features, items) for mask in masks]
    classes = dict(zip(names, [(1 - np.sum(fractions, axis=0)).clip(0), *fractions], strict=True))
    return data._replace(classes={name: cells for name, cells in classes.items() if cells.any()})


def _classify_categories(rows: Categorical) -> list[Array]:
    """Return a packed mask of the cells of each of `CATEGORY_CLASSES` but the first."""
    codes, _, label_offsets = rows._table
    n_rows, n_features = rows.shape
    # Each feature has a slot for missing cells, followed by a slot for each category.
    offsets = label_offsets + np.arange(n_features + 1)
    counts = np.zeros(offsets[-1], np.int64)
    chunk_cells = max(_CELLS_PER_CHUNK, len(counts))
    for _, chunk in iter_row_chunks(codes, chunk_cells):
        counts += np.bincount((chunk + offsets[:-1]).ravel(), minlength=len(counts))
    counts[offsets[:-1]] = -1
    features = np.repeat(np.arange(n_features), np.diff(offsets))
    missing_class, classes = len(CATEGORY_CLASSES) - 1, np.empty(len(counts), np.uint8)
    ranks = np.arange(len(counts)) - offsets[features]
    classes[np.lexsort((-counts, features))] = np.minimum(ranks, missing_class - 1)
    classes[offsets[:-1]] = missing_class
    masks = [allocate_words(n_rows, n_features) for _ in CATEGORY_CLASSES[1:]]
    for start, chunk in iter_row_chunks(codes, chunk_cells):
        cells = classes[chunk + offsets[:-1]]
        for index, words in enumerate(masks, 1):
            write_booleans(words, cells == index, start, 0)
    return masks
