/* Binary rows with missing cells. With P the present cells of a row and M its missing cells, the
 * counts of formula/metrics.h over the features known in both rows are
 *
 *     a = |P1 & P2|,   b = |P1| - |P1 & M2| - a,   c = |P2| - |M1 & P2| - a,
 *
 * and the number of those features is m - |M1| - |M2| + |M1 & M2|. */
#include "source/masked/masked_source.h"

enum { PRESENT, MISSING }; /* the halves of a row and of a tile */

/* Of one count_sliced query; fitted on a Zen 3 core. */
#define LIST_COST_NS 35
#define PLANE_COST_NS 1.2

static int64_t get_half_words(const tl_masked_source *base) {
    return base->row_words / 2;
}

static tl_cell_counts count_cells(const tl_masked_source *base, const uint64_t *row) {
    const tl_distance_kernels *kernels = base->source.kernels->distances;
    int64_t n_words = get_half_words(base);
    return (tl_cell_counts){(int32_t)kernels->popcount(row, n_words),
                            (int32_t)kernels->popcount(row + n_words, n_words)};
}

static void count_block(const tl_masked_source *base, tl_direct_block *block) {
    const uint64_t *queries[2][TL_DIRECT_QUERIES], *columns[2][TL_DIRECT_COLUMNS];
    int64_t n_words = get_half_words(base);
    for (int half = PRESENT; half <= MISSING; half++) {
        for (int64_t q = 0; q < block->n_queries; q++)
            queries[half][q] = block->queries[q] + half * n_words;
        for (int64_t c = 0; c < block->n_columns; c++)
            columns[half][c] = block->columns[c] + half * n_words;
    }
    /* As [query half][column half]. */
    int32_t intersections[2][2][TL_DIRECT_QUERIES][TL_DIRECT_COLUMNS];
    for (int i = 0; i < (base->needs_shared_counts ? 4 : 3); i++)
        base->source.kernels->distances->count_direct(
            queries[i / 2], block->n_queries, columns[i % 2], block->n_columns, n_words,
            (int32_t *)intersections[i / 2][i % 2], TL_DIRECT_COLUMNS);
    for (int64_t q = 0; q < block->n_queries; q++)
        for (int64_t c = 0; c < block->n_columns; c++) {
            tl_cell_counts x = base->query_stats.counts[block->query_items[q]];
            tl_cell_counts y = base->column_stats.counts[block->column_items[c]];
            int32_t a = intersections[PRESENT][PRESENT][q][c];
            int32_t n_shared =
                base->metric_params.n_bits - x.missing - y.missing +
                (base->needs_shared_counts ? intersections[MISSING][MISSING][q][c] : 0);
            if (n_shared == 0)
                tl_context_set_error(base->source.context, TL_NOT_FINITE);
            tl_masked_bits_count_pair(base->data.metric.formula, a,
                                      x.present - intersections[PRESENT][MISSING][q][c] - a,
                                      y.present - intersections[MISSING][PRESENT][q][c] - a,
                                      n_shared, &block->mismatches[q][c], &block->totals[q][c]);
        }
}

/* Each half of a tile has one plane per feature, the zero plane, and its rows' 16-bit popcounts. */
static int64_t get_zero_plane_offset(const tl_masked_source *base) {
    return get_half_words(base) * 64 * TL_PLANE_BYTES;
}

static int64_t get_popcount_offset(const tl_masked_source *base) {
    return get_zero_plane_offset(base) + TL_PLANE_BYTES;
}

static int64_t get_half_bytes(const tl_masked_source *base) {
    return get_popcount_offset(base) + 2 * TL_TILE_ROWS;
}

static void build_tile(const tl_masked_source *base, const void *state, const int32_t *items,
                       const uint64_t *const *rows, void *scratch, uint8_t *tile) {
    (void)state, (void)scratch;
    for (int half = PRESENT; half <= MISSING; half++, tile += get_half_bytes(base)) {
        const uint64_t *halves[TL_TILE_ROWS];
        uint16_t *popcounts = (uint16_t *)(tile + get_popcount_offset(base));
        for (int i = 0; i < TL_TILE_ROWS; i++) {
            tl_cell_counts counts = base->column_stats.counts[items[i]];
            halves[i] = rows[i] + half * get_half_words(base);
            popcounts[i] = (uint16_t)(half == PRESENT ? counts.present : counts.missing);
        }
        base->source.kernels->sliced->transpose_tile(halves, get_half_words(base), tile);
        memset(tile + get_zero_plane_offset(base), 0, TL_PLANE_BYTES);
    }
}

static int64_t load_query(const tl_masked_source *base, const void *state, tl_tiled_query *query,
                          void *buffer) {
    (void)state;
    const uint64_t *row = tl_masked_source_get_row(base, base->data.queries, query->item);
    tl_cell_counts counts = base->query_stats.counts[query->item];
    uint32_t *offsets = buffer;
    for (int half = PRESENT; half <= MISSING; half++, row += get_half_words(base)) {
        int32_t n_planes = half == PRESENT ? counts.present : counts.missing;
        base->source.kernels->sliced->list_planes(row, NULL, get_half_words(base), offsets);
        query->plane_lists[half] = (tl_sliced_query){offsets, n_planes, n_planes};
        offsets += tl_plane_list_pad(offsets, n_planes, get_zero_plane_offset(base));
    }
    return (uint8_t *)offsets - (uint8_t *)buffer;
}

static void count_tile(const tl_masked_source *base, const void *state, const tl_tiled_query *query,
                       const uint8_t *tile, void *scratch, tl_tile_counts *out) {
    (void)state;
    const tl_kernels *kernels = base->source.kernels;
    const uint8_t *missing_half = tile + get_half_bytes(base);
    const uint16_t *column_missing = (const uint16_t *)(missing_half + get_popcount_offset(base));
    tl_cell_counts counts = base->query_stats.counts[query->item];
    /* One query with few gaps needs no shared counts, even if other pairs can be disjoint. */
    bool can_be_disjoint = counts.missing + base->column_stats.max_missing >= base->data.n_features;
    bool needs_shared_counts = can_be_disjoint || base->data.metric.formula == TL_S_FAMILY;
    uint16_t (*with_present)[TL_TILE_ROWS] = scratch,
             (*with_missing)[TL_TILE_ROWS] = with_present + 2;
    kernels->sliced->count_sliced(tile, query->plane_lists, 2, with_present);
    kernels->sliced->count_sliced(missing_half, query->plane_lists, 1 + needs_shared_counts,
                                  with_missing);
    for (int i = 0; can_be_disjoint && i < TL_TILE_ROWS; i++)
        if (counts.missing + column_missing[i] - with_missing[MISSING][i] == base->data.n_features)
            tl_context_set_error(base->source.context, TL_NOT_FINITE);
    kernels->masked->count_masked_tile(
        &base->metric_params, counts, (const uint16_t *)(tile + get_popcount_offset(base)),
        column_missing,
        (tl_tile_intersections){with_present[PRESENT], with_missing[PRESENT], with_present[MISSING],
                                with_missing[MISSING]},
        out);
}

tl_source *tl_masked_bit_source_create(tl_context *context, const tl_data *data) {
    static const tl_masked_row_ops row_ops = {count_cells, count_block};
    tl_masked_source base =
        tl_masked_source_init(context, data, &row_ops, 2 * tl_ceil_div(data->n_features, 64));
    if (tl_context_has_failed(context))
        return NULL;
    tl_cell_stats stats = base.query_stats;
    double mean_present = (double)stats.total_present / (double)data->queries.n_items;
    double mean_missing = (double)stats.total_missing / (double)data->queries.n_items;
    double mean_planes = 2 * mean_present + (1 + base.needs_shared_counts) * mean_missing;
    /* list_planes overwrites up to 64 entries past a list. */
    int64_t max_entries = tl_min_i64(stats.max_present + stats.max_missing, data->n_features) +
                          2 * TL_PLANE_LIST_STEP + 64;
    tl_tile_format format = {
        build_tile,
        load_query,
        count_tile,
        .tile_bytes = 2 * get_half_bytes(&base),
        .scratch_bytes = sizeof(uint16_t[4][TL_TILE_ROWS]),
        .max_query_bytes = 4 * max_entries,
        .mean_query_bytes = 4 * (mean_present + mean_missing),
        .mean_count_cost_ns = 4 * LIST_COST_NS + PLANE_COST_NS * mean_planes,
    };
    return tl_masked_source_create_fastest(&base, &format);
}
