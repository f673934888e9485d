/* Finds the pairs of a tile that are below a distance threshold, on bit-sliced counters.
 *
 * A "miss" is a plane of the query that lacks a column's bit. A pair below the threshold has few
 * misses, so a column is rejected once its misses exceed a limit, and a query stops once every
 * column of the tile is rejected. Rare features come first, because they cause the most misses (as
 * in the prefix filter of Chaudhuri, Ganti and Kaushik 2006). Only the remaining columns, the
 * candidates, get an exact count and a distance.
 *
 * Proof that no pair below its threshold is rejected. Such a pair passes the test of
 * tl_prefilter_kind, a > floor(f(x, t)). The function f increases with t and is linear in x, with a
 * slope that does not decrease with t. A group of queries shares its limits. Let T be the group's
 * minimum quantized threshold, X its maximum popcount, g the slope at T, and u the minimum of T and
 * the column's quantized threshold.
 *
 * 1. u <= t and u <= T, so a > f(x, u) >= f(X, u) - g (X - x).
 * 2. A query of p planes with m misses has a = p - m + column_correction - query_correction, where
 *    the corrections are those of complement.c, or 0.
 * 3. So m < [p - query_correction + ceil(g (X - x))] + column_correction - floor(f(X, u)).
 *
 * The limit uses the group's maximum of the bracket, tl_query_group.query_term. Misses among a
 * prefix of the planes never exceed m. Also, a <= y, so a column with y <= floor(f(x, u)) for the
 * group's minimum x is rejected at once. The order of planes and the grouping affect only the
 * speed. */
#ifndef TL_SOURCE_BITS_MISS_FILTER_H
#define TL_SOURCE_BITS_MISS_FILTER_H

#include "source/bits/bit_source.h"

/* With fewer columns, sorting the planes of a query costs more than its early exits save. */
#define TL_MISS_FILTER_MIN_COLUMNS 8192

/* The arguments of one tl_source_filter_pairs call. */
typedef struct {
    tl_block block;
    const double *query_thresholds;
    tl_neighbor_callback callback;
    void *user_data;
} tl_filter_request;

/* Enables the filter if it suits the data. The caller checks tl_context_has_failed. */
void tl_miss_filter_init(tl_sliced_source *self);

/* Filters the request's pairs, given the worker's quantized thresholds. Writes the queries for
 * which counting the entire tile is estimated to be faster, and returns their number. After a tile
 * with many false candidates, that is every query for a doubling number of tiles. */
int64_t tl_miss_filter_run(tl_sliced_source *self, const tl_filter_request *request,
                           uint32_t *remaining_queries);

/* Returns a rank per feature that increases with its frequency in a sample of the queries, or NULL
 * if out of memory. Requires packed rows. */
uint8_t *tl_miss_filter_rank_features(const tl_sliced_source *self);

/* Sorts the planes of each of n queries by self->feature_ranks. */
void tl_miss_filter_sort_planes(const tl_sliced_source *self, int worker,
                                const tl_sliced_query *queries, int64_t n);

/* Sets the worker's query_order, so that consecutive queries of the block have similar quantized
 * thresholds and plane counts. */
void tl_miss_filter_sort_queries(const tl_sliced_source *self, tl_block block);

#endif
