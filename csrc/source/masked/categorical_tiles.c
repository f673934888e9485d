/* Bit-sliced tiles of categorical rows. Let D(j, v) be the plane that marks the tile's rows whose
 * feature j is known and differs from v, or the zero plane if v is missing. The mismatch counts of
 * a query q are the sum of D(j, q[j]) over all j. For any reference row r, that equals
 *
 *     mismatches(r) + the sum of D(j, q[j]) - D(j, r[j]) over the j with q[j] != r[j].
 *
 * Isolates and sequences form lineages, so with one reference per lineage, a query needs only a few
 * percent of its features. A subtracted plane is added inverted, since -D = ~D - 1.
 *
 * A tile stores each feature's known plane and code planes together, then the zero plane, then
 * 16-bit counts by row: of the known cells, and of the mismatches with each reference. */
#include "source/masked/references.h"

/* Fewer rows do not repay the references and the transposition. */
#define MIN_TILED_ITEMS TL_TILE_ROWS
/* The planes of this many comparisons stay in the L1 cache. */
#define COMPARISONS_PER_PASS 240
/* Fitted on a Zen 3 core. */
#define TILE_COST_NS 150
#define COMPARISON_COST_NS 3
#define PLANE_COST_NS 1

typedef struct {
    const tl_references *references;
    int64_t n_blocks, zero_plane_offset;
    uint32_t pass_offsets[COMPARISONS_PER_PASS]; /* of consecutive planes */
} tile_state;

typedef union {
    uint8_t transposed[TL_BLOCK_FEATURES][TL_PLANE_BYTES];
    struct {
        uint8_t planes[COMPARISONS_PER_PASS][TL_PLANE_BYTES];
        uint16_t sums[1][TL_TILE_ROWS];
    };
} tile_scratch;

/* One block of features of a row. */
typedef struct {
    int64_t first_plane, n_planes; /* in the row, including the known plane */
    int64_t n_features;
} feature_block;

static feature_block get_block(const tl_data *data, int64_t block) {
    const int64_t *offsets = data->columns.offsets;
    return (feature_block){
        offsets[block], offsets[block + 1] - offsets[block],
        tl_min_i64(TL_BLOCK_FEATURES, data->n_features - block * TL_BLOCK_FEATURES)};
}

/* Returns the byte offset in a tile of the known plane of the block's feature. */
static int64_t get_plane_offset(feature_block block, int64_t feature) {
    return (block.first_plane * TL_BLOCK_FEATURES + feature * block.n_planes) * TL_PLANE_BYTES;
}

/* The counts of the known cells have the index TL_NO_REFERENCE. */
static int64_t get_counts_offset(const tile_state *state, int64_t reference) {
    return state->zero_plane_offset + TL_PLANE_BYTES + (reference + 1) * 2 * TL_TILE_ROWS;
}

static void build_tile(const tl_masked_source *base, const void *opaque_state, const int32_t *items,
                       const uint64_t *const *rows, void *opaque_scratch, uint8_t *tile) {
    const tile_state *state = opaque_state;
    tile_scratch *scratch = opaque_scratch;
    for (int64_t b = 0; b < state->n_blocks; b++) {
        feature_block block = get_block(&base->data, b);
        for (int64_t p = 0; p < block.n_planes; p++) {
            const uint64_t *planes[TL_TILE_ROWS];
            for (int i = 0; i < TL_TILE_ROWS; i++)
                planes[i] = rows[i] + (block.first_plane + p) * TL_BLOCK_WORDS;
            base->source.kernels->sliced->transpose_tile(planes, tl_ceil_div(block.n_features, 64),
                                                         (uint8_t *)scratch->transposed);
            for (int64_t f = 0; f < block.n_features; f++)
                memcpy(tile + get_plane_offset(block, f) + p * TL_PLANE_BYTES,
                       scratch->transposed[f], TL_PLANE_BYTES);
        }
    }
    memset(tile + state->zero_plane_offset, 0, TL_PLANE_BYTES);
    for (int64_t r = TL_NO_REFERENCE; r < state->references->count; r++) {
        uint16_t *counts = (uint16_t *)(tile + get_counts_offset(state, r));
        for (int i = 0; i < TL_TILE_ROWS; i++)
            counts[i] = r == TL_NO_REFERENCE ? (uint16_t)base->column_stats.counts[items[i]].present
                                             : state->references->mismatches[r][items[i]];
    }
}

/* Appends a comparison with the row's code for each feature that `mask` marks in word w of a block.
 * Returns the new end of the list. */
static tl_code_comparison *append_comparisons(tl_code_comparison *next, feature_block block,
                                              const uint64_t *row, int64_t w, uint64_t mask,
                                              bool is_inverted) {
    const uint64_t *words = row + block.first_plane * TL_BLOCK_WORDS + w;
    for (; mask; mask &= mask - 1) {
        int bit = __builtin_ctzll(mask);
        uint32_t code = 0;
        for (int64_t p = block.n_planes - 1; p > 0; p--)
            code = code << 1 | (uint32_t)(words[p * TL_BLOCK_WORDS] >> bit & 1);
        *next++ = (tl_code_comparison){(uint32_t)get_plane_offset(block, 64 * w + bit), code,
                                       (uint8_t)(block.n_planes - 1), is_inverted};
    }
    return next;
}

/* Lists the known planes of the query's missing features, and its comparisons. */
static int64_t load_query(const tl_masked_source *base, const void *opaque_state,
                          tl_tiled_query *query, void *buffer) {
    const tile_state *state = opaque_state;
    const uint64_t *row = tl_masked_source_get_row(base, base->data.queries, query->item);
    int32_t r = state->references->assignments[query->item];
    const uint64_t *reference =
        r == TL_NO_REFERENCE
            ? NULL
            : tl_masked_source_get_row(base, base->data.queries, state->references->items[r]);
    int32_t n_missing = base->query_stats.counts[query->item].missing;
    uint32_t *next_missing = buffer;
    query->plane_lists[0] = (tl_sliced_query){buffer, n_missing, n_missing};
    tl_code_comparison *next =
        (tl_code_comparison *)(next_missing +
                               tl_plane_list_pad(buffer, n_missing, state->zero_plane_offset));
    query->comparisons = next;
    for (int64_t b = 0; b < state->n_blocks; b++) {
        feature_block block = get_block(&base->data, b);
        for (int64_t w = 0; 64 * w < block.n_features; w++) {
            int64_t known = block.first_plane * TL_BLOCK_WORDS + w;
            uint64_t changed = reference ? 0 : UINT64_MAX;
            for (int64_t p = 0; reference && p < block.n_planes; p++)
                changed |= row[known + p * TL_BLOCK_WORDS] ^ reference[known + p * TL_BLOCK_WORDS];
            next = append_comparisons(next, block, row, w, changed & row[known], false);
            if (reference)
                next =
                    append_comparisons(next, block, reference, w, changed & reference[known], true);
            uint64_t missing =
                ~row[known] & UINT64_MAX >> tl_max_i64(64 * w + 64 - block.n_features, 0);
            for (; missing; missing &= missing - 1)
                *next_missing++ =
                    (uint32_t)get_plane_offset(block, 64 * w + __builtin_ctzll(missing));
        }
    }
    query->n_comparisons = next - query->comparisons;
    return (uint8_t *)next - (uint8_t *)buffer;
}

static void count_mismatches(const tl_kernels *kernels, const tile_state *state,
                             const tl_tiled_query *query, const uint8_t *tile,
                             tile_scratch *scratch, uint16_t *restrict mismatches) {
    int32_t reference = state->references->assignments[query->item];
    if (reference == TL_NO_REFERENCE)
        memset(mismatches, 0, 2 * TL_TILE_ROWS);
    else
        memcpy(mismatches, tile + get_counts_offset(state, reference), 2 * TL_TILE_ROWS);
    for (int64_t first = 0; first < query->n_comparisons; first += COMPARISONS_PER_PASS) {
        int32_t n = (int32_t)tl_min_i64(COMPARISONS_PER_PASS, query->n_comparisons - first);
        int n_inverted = 0;
        for (int64_t i = first; i < first + n; i++)
            n_inverted += query->comparisons[i].is_inverted;
        kernels->masked->compare_codes(tile, query->comparisons + first, n,
                                       (uint8_t *)scratch->planes);
        memset(scratch->planes + n, 0,
               (size_t)(tl_round_up(n, TL_PLANE_LIST_STEP) - n) * TL_PLANE_BYTES);
        kernels->sliced->count_sliced((uint8_t *)scratch->planes,
                                      &(tl_sliced_query){state->pass_offsets, n, n}, 1,
                                      scratch->sums);
        for (int i = 0; i < TL_TILE_ROWS; i++)
            mismatches[i] = (uint16_t)(mismatches[i] + scratch->sums[0][i] - n_inverted);
    }
}

static void count_tile(const tl_masked_source *base, const void *opaque_state,
                       const tl_tiled_query *query, const uint8_t *tile, void *opaque_scratch,
                       tl_tile_counts *out) {
    const tile_state *state = opaque_state;
    tile_scratch *scratch = opaque_scratch;
    count_mismatches(base->source.kernels, state, query, tile, scratch, out->mismatches);
    if (base->data.metric.formula == TL_MISMATCHES && !base->can_be_disjoint)
        return;
    const uint16_t *known = (const uint16_t *)(tile + get_counts_offset(state, TL_NO_REFERENCE));
    base->source.kernels->sliced->count_sliced(tile, query->plane_lists, 1, scratch->sums);
    uint16_t has_disjoint_pair = 0;
    for (int i = 0; i < TL_TILE_ROWS; i++) {
        out->totals[i] = (uint16_t)(known[i] - scratch->sums[0][i]);
        has_disjoint_pair |= out->totals[i] == 0;
    }
    if (has_disjoint_pair)
        tl_context_set_error(base->source.context, TL_NOT_FINITE);
}

tl_source *tl_categorical_tiles_create_source(const tl_masked_source *base) {
    const tl_data *data = &base->data;
    int64_t n = base->source.n_items;
    if (!tl_masked_source_is_symmetric(base) || n < MIN_TILED_ITEMS || data->n_features == 0 ||
        data->n_features > TL_MAX_TILED_FEATURES)
        return tl_masked_direct_source_create(base);
    tile_state *state = tl_context_alloc(base->source.context, 1, sizeof *state);
    if (!state)
        return NULL;
    state->n_blocks = tl_ceil_div(data->n_features, TL_BLOCK_FEATURES);
    feature_block last_block = get_block(data, state->n_blocks - 1);
    state->zero_plane_offset = get_plane_offset(last_block, last_block.n_features);
    for (uint32_t i = 0; i < COMPARISONS_PER_PASS; i++)
        state->pass_offsets[i] = i * TL_PLANE_BYTES;
    double mean_planes =
        (double)state->zero_plane_offset / TL_PLANE_BYTES / (double)data->n_features;
    double comparison_cost_ns = COMPARISON_COST_NS + PLANE_COST_NS * mean_planes;
    if (!(state->references = tl_references_create(base, comparison_cost_ns)))
        return NULL;

    int64_t max_comparisons = 0, comparison_bytes = sizeof(tl_code_comparison);
    for (int64_t item = 0; item < n; item++)
        max_comparisons = tl_max_i64(max_comparisons, state->references->comparison_counts[item]);
    double mean_comparisons = (double)state->references->total_comparisons / (double)n;
    tl_tile_format format = {
        build_tile,
        load_query,
        count_tile,
        state,
        .tile_bytes = get_counts_offset(state, state->references->count),
        .scratch_bytes = sizeof(tile_scratch),
        .max_query_bytes = comparison_bytes * max_comparisons +
                           4 * (base->query_stats.max_missing + TL_PLANE_LIST_STEP),
        .mean_query_bytes = (double)comparison_bytes * mean_comparisons,
        .mean_count_cost_ns = TILE_COST_NS + comparison_cost_ns * mean_comparisons,
    };
    return tl_masked_source_create_fastest(base, &format);
}
