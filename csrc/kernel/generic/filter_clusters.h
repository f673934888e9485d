/* The kernels of source/pruning/: bounds on the distances from one cluster to a group of
 * others, and intersection counts for the candidates that remain. */
#include "formula/cosine_bounds.h"
#include "kernel/generic/simd.h"

#define GROUP_VECTORS (TL_GROUP_LANES / VEC_BYTES) /* per feature of a tl_vector_group */

typedef int8_t vec_i8 VECTOR_ATTRIBUTES;
typedef uint8_t vec_u8 VECTOR_ATTRIBUTES;

/* By lane: sums over the features of one mean vector. */
typedef struct {
    _Alignas(TL_CACHE_LINE) uint16_t products[TL_GROUP_LANES]; /* of both values, divided by 2^8 */
    uint16_t max_counts[TL_GROUP_LANES]; /* the features that occur in both clusters, modulo 2^8 */
    uint16_t min_counts[TL_GROUP_LANES]; /* the features that are common in both */
} feature_sums;

typedef struct {
    vec_u16 low_products, high_products;
    vec_u8 max_counts, min_counts;
} accumulators;

/* Multiplying an entire word takes the high byte's value as up to 1/2 too large, which keeps the
 * product an upper bound. A true comparison is -1, so subtracting it counts. */
TL_INLINE void add_entry(const tl_vector_group *group, tl_vector_entry entry, bool needs_counts,
                         bool is_common, accumulators *sums) {
    vec_i16 factor = (vec_i16){0} + entry.value;
#pragma GCC unroll 4
    for (int v = 0; v < GROUP_VECTORS; v++) {
        vec_i8 values = ((const vec_i8 *)group->values[entry.feature])[v];
        sums[v].low_products += (vec_u16)vec_multiply_high((vec_i16)((vec_u16)values << 8), factor);
        sums[v].high_products += (vec_u16)vec_multiply_high((vec_i16)values, factor);
        if (needs_counts)
            sums[v].max_counts -= (vec_u8)(values > 0);
        if (needs_counts && is_common)
            sums[v].min_counts -= (vec_u8)(values == INT8_MAX);
    }
}

TL_INLINE void store_lanes(uint16_t *out, int v, vec_u16 low, vec_u16 high) {
    ((vec_u16 *)out)[v] = low;
    ((vec_u16 *)out)[GROUP_VECTORS + v] = high;
}

TL_INLINE void sum_features(const tl_vector_group *group, tl_mean_vector vector, bool needs_counts,
                            feature_sums *out) {
    accumulators sums[GROUP_VECTORS];
#pragma GCC unroll 4
    for (int v = 0; v < GROUP_VECTORS; v++)
        sums[v] = (accumulators){{0}};
    const tl_vector_entry *entry = vector.entries;
    for (; needs_counts && entry < vector.entries + vector.n_common_entries; entry++)
        add_entry(group, *entry, true, true, sums);
    for (; entry < vector.entries + vector.n_entries; entry++)
        add_entry(group, *entry, needs_counts, false, sums);
#pragma GCC unroll 4
    for (int v = 0; v < GROUP_VECTORS; v++) {
        vec_u16 max_counts = (vec_u16)sums[v].max_counts, min_counts = (vec_u16)sums[v].min_counts;
        store_lanes(out->products, v, sums[v].low_products, sums[v].high_products);
        store_lanes(out->max_counts, v, max_counts & 0xff, max_counts >> 8);
        store_lanes(out->min_counts, v, min_counts & 0xff, min_counts >> 8);
    }
}

TL_INLINE float clamp_negative(float value) {
    return value > 0 ? value : 0;
}

/* Each product loses less than 1 to truncation, so adding n_entries gives an upper bound on the dot
 * product. The intersection count of any two members lies between the number of features that all
 * members of both clusters have and the number that occur in both, which bounds their cosine. */
TL_INLINE uint64_t select_candidates_inline(bool is_ward, float k, const tl_vector_group *group,
                                            tl_mean_vector column, float column_threshold) {
    feature_sums sums;
    sum_features(group, column, !is_ward, &sums);
    float has_exact_counts = column.n_entries <= UINT8_MAX;
    _Alignas(TL_CACHE_LINE) int16_t is_candidate[TL_GROUP_LANES];
    for (int i = 0; i < TL_GROUP_LANES; i++) {
        float mean = clamp_negative(1 - (float)(sums.products[i] + column.n_entries) *
                                            group->units[i] * (256 * column.unit));
        float threshold =
            group->thresholds[i] > column_threshold ? group->thresholds[i] : column_threshold;
        if (!is_ward) {
            float low = clamp_negative(
                has_exact_counts - sums.max_counts[i] * group->max_scales[i] * column.max_scale);
            float high = 1 - sums.min_counts[i] * group->min_scales[i] * column.min_scale;
            is_candidate[i] =
                tl_cosine_bound_mean(k, mean, low, high) - TL_BOUND_TOLERANCE < threshold;
        } else { /* tl_ward_compute_distance < threshold, without the root and the division */
            float square = tl_cosine_bound_mean_square(k, mean) - group->variances[i] -
                           (column.variance + TL_BOUND_TOLERANCE);
            is_candidate[i] = 2 * column.size * group->sizes[i] * square <
                              threshold * threshold * (column.size + group->sizes[i]);
        }
    }
    uint64_t mask = 0;
    for (int v = 0; v < TL_GROUP_LANES / VEC_LANES_16; v++)
        mask |= (uint64_t)vec_less_i16((vec_i16){0}, ((const vec_i16 *)is_candidate)[v])
                << v * VEC_LANES_16;
    return mask;
}

static uint64_t select_candidates(bool is_ward, double theta, const tl_vector_group *group,
                                  const tl_mean_vector *column, double column_threshold) {
    float k = (float)(2 * theta), threshold = (float)column_threshold;
    return is_ward ? select_candidates_inline(true, k, group, *column, threshold)
                   : select_candidates_inline(false, k, group, *column, threshold);
}

/* One 64-bit addition advances the 8-bit counters of eight queries. */
static void count_listed(const uint64_t *table, int64_t n_queries, const tl_feature_list *rows,
                         int64_t n_rows, uint16_t (*intersections)[TL_TILE_ROWS]) {
    _Alignas(TL_CACHE_LINE) uint64_t counters[TL_TILE_ROWS];
    for (int64_t i = 0; i < n_rows; i++) {
        uint64_t sum = 0;
        const uint16_t *features = rows[i].features, *end = features + rows[i].popcount;
        for (; features < end; features += TL_FEATURE_LIST_STEP) {
            /* Loads limit the speed, so each one fetches two indices. */
            for (int k = 0; k < TL_FEATURE_LIST_STEP; k += 2) {
                uint32_t pair;
                memcpy(&pair, features + k, sizeof pair);
                sum += table[pair & 0xffff] + table[pair >> 16];
            }
            __asm__("" : "+r"(sum)); /* prevents vectorization, whose gathers are slower */
        }
        counters[i] = sum;
    }
    for (int64_t q = 0; q < n_queries; q++)
        for (int64_t i = 0; i < n_rows; i++)
            intersections[q][i] = ((const uint8_t *)counters)[8 * i + q];
}
