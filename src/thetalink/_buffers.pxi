# Converts arrays to pointers. A typed memoryview checks the dtype and the contiguity, and these
# functions check the length. A pointer is valid for as long as the caller holds its array.

ctypedef fused element:
    double
    float
    int8_t
    int32_t
    int64_t
    uint64_t
    tl_neighbor


cdef check_length(str name, int64_t length, int64_t min_length):
    if length < min_length:
        raise ValueError(f"{name} has length {length}, but the core requires {min_length}")


cdef check_shape(str name, const Py_ssize_t *shape, int64_t min_rows, int64_t n_columns):
    if shape[1] != n_columns:
        raise ValueError(f"{name} has {shape[1]} columns, but the core requires {n_columns}")
    check_length(name, shape[0], min_rows)


cdef const element *get_input(str name, const element[::1] view, int64_t min_length) except? NULL:
    """Return the address of a vector that the core reads, or NULL for None."""
    if view is None:
        return NULL
    check_length(name, view.shape[0], min_length)
    return &view[0]


cdef element *get_output(str name, element[::1] view, int64_t min_length) except? NULL:
    """Return the address of a vector that the core writes, or NULL for None."""
    if view is None:
        return NULL
    check_length(name, view.shape[0], min_length)
    return &view[0]


cdef const element *get_input_rows(
    str name, const element[:, ::1] view, int64_t min_rows, int64_t n_columns
) except? NULL:
    """Return the address of a matrix that the core reads."""
    check_shape(name, view.shape, min_rows, n_columns)
    return &view[0, 0]


cdef element *get_output_rows(
    str name, element[:, ::1] view, int64_t min_rows, int64_t n_columns
) except? NULL:
    """Return the address of a matrix that the core writes."""
    check_shape(name, view.shape, min_rows, n_columns)
    return &view[0, 0]


cdef const tl_merge *get_input_merges(merges) except? NULL:
    return <const tl_merge *>get_input_rows[double]("merges", merges, 0, 4)


cdef tl_merge *get_output_merges(merges, int64_t min_rows) except? NULL:
    return <tl_merge *>get_output_rows[double]("merges", merges, min_rows, 4)


cdef tl_items to_items(tl_layout layout, tuple side, int64_t n_features) except *:
    """Convert (values, offsets or None, n_items)."""
    values, offsets, n_items = side
    cdef tl_items items = tl_items(NULL, NULL, n_items)
    cdef int64_t n_pairs = items.n_items * (items.n_items - 1) // 2
    cdef int64_t n_words = (n_features + 63) // 64
    cdef int64_t n_blocks = (n_features + TL_BLOCK_FEATURES - 1) // TL_BLOCK_FEATURES
    if layout == TL_PACKED:
        items.values = get_input_rows[uint64_t]("words", values, n_items, n_words)
    elif layout == TL_MASKED:
        items.values = get_input_rows[uint64_t]("words", values, n_items, 2 * n_words)
    elif layout == TL_CATEGORICAL:
        items.offsets = get_input[int64_t]("offsets", offsets, n_blocks + 1)
        n_words = offsets[n_blocks] * TL_BLOCK_FEATURES // 64
        items.values = get_input_rows[uint64_t]("planes", values, n_items, n_words)
    elif layout == TL_SPARSE:
        items.offsets = get_input[int64_t]("offsets", offsets, items.n_items + 1)
        items.values = get_input[int32_t]("features", values, offsets[n_items])
    elif layout == TL_POINTS:
        items.values = get_input_rows[double]("points", values, n_items, n_features)
    elif layout == TL_CONDENSED:
        items.values = get_input[double]("distances", values, n_pairs)
    else:
        items.values = get_input[float]("distances", values, n_pairs)
    return items


cdef const tl_cluster_set *to_cluster_set(clusters, tl_cluster_set *result) except? NULL:
    """Fill and return `result`, or return NULL for None."""
    if clusters is None:
        return NULL
    cdef int64_t n_clusters = len(clusters.sizes)
    cdef const int64_t *offsets = get_input[int64_t]("offsets", clusters.offsets, n_clusters + 1)
    result[0] = tl_cluster_set(
        METHODS[clusters.method],
        n_clusters,
        offsets,
        get_input[int32_t]("members", clusters.members, offsets[n_clusters]),
        get_input[double]("weights", clusters.weights, offsets[n_clusters]),
        get_input[double]("sizes", clusters.sizes, n_clusters),
        get_input[double]("variances", clusters.variances, n_clusters),
        clusters.max_index_bytes,
    )
    return result


cdef tl_neighbor_lists to_neighbor_lists(lists, int64_t n_lists) except *:
    cdef const int64_t *offsets = get_input[int64_t]("offsets", lists.offsets, n_lists + 1)
    cdef int64_t n_doubles = offsets[n_lists] * (sizeof(tl_neighbor) // sizeof(double))
    return tl_neighbor_lists(
        offsets,
        <tl_neighbor *>get_output[double]("entries", lists.entries, n_doubles),
        get_output[int32_t]("counts", lists.counts, n_lists),
        get_output[double]("bounds", lists.bounds, n_lists),
    )


cdef tl_pair_block to_pair_block(block, int64_t n_items) except *:
    row_begin, row_end, column_begin, column_end = block
    if not (0 <= row_begin <= row_end <= n_items and 0 <= column_begin <= column_end <= n_items):
        raise ValueError(f"{block} is out of range for {n_items} items")
    return tl_pair_block(row_begin, row_end, column_begin, column_end)


cdef tl_segments to_segments(items, ends) except *:
    cdef int64_t n_items = len(items)
    return tl_segments(
        get_input[int32_t]("items", items, n_items),
        n_items,
        get_input[int32_t]("ends", ends, n_items),
        1,
    )
