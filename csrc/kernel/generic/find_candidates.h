/* The threshold filter on bit-sliced counters; source/bits/miss_filter.h derives its test. Each
 * counter starts at the row's miss limit, and loses 1 for each plane that lacks the row's bit. */
#include "kernel/generic/count_sliced.h"

#define VECTORS_PER_PLANE (TL_PLANE_BYTES / VEC_BYTES)

TL_INLINE bool vec_has_set_bit(vec_u64 a) {
#if defined(__AVX512F__)
    return _mm512_test_epi64_mask((__m512i)a, (__m512i)a);
#elif defined(__AVX2__)
    return !_mm256_testz_si256((__m256i)a, (__m256i)a);
#else
    return a[0] | a[1];
#endif
}

/* Returns the miss limits of VEC_LANES_16 rows from `row` on. The limit of a row that cannot pass
 * is negative. */
TL_INLINE vec_i16 compute_miss_limits(tl_prefilter_kind kind, const tl_prefilter_tile *tile,
                                      tl_query_group group, int row) {
    vec_i16 zero = {0}, doubled_y = *(const vec_i16 *)(tile->doubled_popcounts + row);
    vec_i16 t = vec_min_i16(*(const vec_i16 *)(tile->quantized_thresholds + row),
                            zero + group.quantized_threshold);
    vec_i16 low = compute_max_rejected(kind, doubled_y + (int16_t)(2 * group.min_popcount), t);
    vec_i16 high = compute_max_rejected(kind, doubled_y + (int16_t)(2 * group.max_popcount), t);
    vec_i16 limits =
        *(const vec_i16 *)(tile->corrections + row) + (int16_t)(group.query_term - 1) - high;
    return vec_min_i16(limits, zero + group.max_planes) | (doubled_y >> 1 <= low);
}

/* Inverts the output steps of sum_planes. */
TL_INLINE bool slice_limits(tl_prefilter_kind kind, const tl_prefilter_tile *tile,
                            tl_query_group group, tl_miss_limits *out) {
    const vec_u64 low_mask = (vec_u64){0} + 0x00ff00ff00ff00ff;
    vec_u64 any_candidate = {0};
    for (int v = 0; v < VECTORS_PER_PLANE; v++) {
        vec_u64 low_bytes[8], high_bytes[8], signs = {0};
        for (int k = 0; k < 8; k++) {
            int row = k * 64 + v * VEC_LANES_16;
            vec_u64 even = (vec_u64)compute_miss_limits(kind, tile, group, row);
            vec_u64 odd = (vec_u64)compute_miss_limits(kind, tile, group, row + 32);
            *(vec_u64 *)(out->by_row + row) = even;
            *(vec_u64 *)(out->by_row + row + 32) = odd;
            low_bytes[k] = vec_select(low_mask, even, odd << 8);
            high_bytes[k] = vec_select(low_mask, even >> 8, odd);
            signs = signs >> 1 | (high_bytes[k] & 0x8080808080808080);
        }
        any_candidate |= ((vec_u64 *)out->is_candidate)[v] = ~signs;
        transpose_8x8(low_bytes, 8);
        for (int k = 0; k < 8; k++)
            ((vec_u64 *)out->planes[k])[v] = low_bytes[k];
        if (group.max_planes < 1 << 8)
            continue;
        transpose_8x8(high_bytes, 8);
        for (int k = 0; k < 8; k++)
            ((vec_u64 *)out->planes[8 + k])[v] = high_bytes[k];
    }
    out->n_bits = 32 - __builtin_clz((uint32_t)group.max_planes | 1);
    return vec_has_set_bit(any_candidate);
}

static bool slice_miss_limits(tl_prefilter_kind kind, const tl_prefilter_tile *tile,
                              const tl_query_group *group, tl_miss_limits *out) {
    if (kind == TL_PREFILTER_RATIO)
        return slice_limits(TL_PREFILTER_RATIO, tile, *group, out);
    return slice_limits(TL_PREFILTER_MISMATCHES, tile, *group, out);
}

/* The next two functions extend add_eight_planes, and return carries of weight 16 and 32. */
TL_INLINE vec_u64 add_16_planes(const uint8_t *tile, const uint32_t *offsets, vec_u64 *counter) {
    vec_u64 carry = add_eight_planes(tile, offsets, counter);
    return vec_add_bits(&counter[3], carry, add_eight_planes(tile, offsets + 8, counter));
}

TL_INLINE vec_u64 add_32_planes(const uint8_t *tile, const uint32_t *offsets, vec_u64 *counter) {
    vec_u64 carry = add_16_planes(tile, offsets, counter);
    return vec_add_bits(&counter[4], carry, add_16_planes(tile, offsets + 16, counter));
}

/* Like add_eight_planes, but the last n_padding planes have all bits set, so no row misses them. */
TL_INLINE vec_u64 add_padded_planes(const uint8_t *tile, const uint32_t *offsets, int64_t n_padding,
                                    vec_u64 *counter) {
    static const int64_t padding_masks[16] = {[8] = -1, -1, -1, -1, -1, -1, -1, -1};
    vec_u64 x[8];
    for (int k = 0; k < 8; k++)
        x[k] = *(const vec_u64 *)(tile + offsets[k]) | (uint64_t)padding_masks[k + n_padding];
    return add_eight_vectors(x, counter);
}

/* Subtracts the misses among 2^log2_count planes, by adding the planes and subtracting their
 * number. A borrow out of the counter rejects the row. Returns true if any row remains. */
TL_INLINE bool subtract_misses(const uint8_t *tile, const uint32_t *offsets, int log2_count,
                               int64_t n_padding, int n_bits, vec_u64 (*counters)[16],
                               vec_u64 *is_candidate) {
    vec_u64 any_candidate = {0};
#pragma GCC unroll 4
    for (int v = 0; v < VECTORS_PER_PLANE; v++) {
        const uint8_t *planes = tile + v * VEC_BYTES;
        vec_u64 *counter = counters[v];
        vec_u64 borrow = ~(n_padding ? add_padded_planes(planes, offsets, n_padding, counter)
                           : log2_count == 3 ? add_eight_planes(planes, offsets, counter)
                           : log2_count == 4 ? add_16_planes(planes, offsets, counter)
                                             : add_32_planes(planes, offsets, counter));
        for (int k = log2_count; k < n_bits; k++) {
            counter[k] ^= borrow;
            borrow &= counter[k];
        }
        any_candidate |= is_candidate[v] &= ~borrow;
    }
    return vec_has_set_bit(any_candidate);
}

/* Lists the rows of the plane `mask` unless there are too many. A row's misses are its limit minus
 * its counter. */
TL_INLINE int64_t list_candidates(const uint64_t *mask, uint64_t (*counters)[TL_PLANE_BYTES / 8],
                                  int n_bits, int64_t n_planes, const tl_miss_limits *limits,
                                  tl_candidate *out) {
    uint32_t nonzero_words = 0;
    int64_t n = 0;
    for (int w = 0; w < TL_PLANE_BYTES / 8; w++) {
        nonzero_words |= (uint32_t)(mask[w] != 0) << w;
        n += __builtin_popcountll(mask[w]);
    }
    if (n > TL_MAX_CANDIDATES)
        return n;
    /* One loop over all words, because a loop per word would mispredict more often. */
    for (uint64_t remaining = 0; nonzero_words;) {
        int w = __builtin_ctz(nonzero_words);
        remaining |= mask[w] & -(uint64_t)!remaining;
        int bit = __builtin_ctzll(remaining);
        uint32_t value = 0;
        for (int k = n_bits - 1; k >= 0; k--)
            value = 2 * value + (counters[k][w] >> bit & 1);
        int row = tl_tile_get_row(64 * w + bit);
        *out++ = (tl_candidate){row, (int32_t)(n_planes - limits->by_row[row] + value)};
        remaining &= remaining - 1;
        nonzero_words &= nonzero_words - !remaining;
    }
    return n;
}

/* Tests for an early exit after every 2^log2_step planes. */
TL_INLINE int64_t filter_rows(const uint8_t *tile, const tl_miss_limits *limits,
                              const uint32_t *offsets, int64_t n_planes, int n_bits, int log2_step,
                              tl_candidate *out) {
    vec_u64 counters[VECTORS_PER_PLANE][16], is_candidate[VECTORS_PER_PLANE];
    for (int v = 0; v < VECTORS_PER_PLANE; v++) {
        for (int k = 0; k < n_bits; k++)
            counters[v][k] = ((const vec_u64 *)limits->planes[k])[v];
        is_candidate[v] = ((const vec_u64 *)limits->is_candidate)[v];
    }
    int64_t i = 0;
    if (log2_step == 3 && n_planes >= 16) { /* an exit after 8 planes is rare */
        if (!subtract_misses(tile, offsets, 4, 0, n_bits, counters, is_candidate))
            return 0;
        i = 16;
    }
    for (; log2_step > 3 && i + (1 << log2_step) <= n_planes; i += 1 << log2_step)
        if (!subtract_misses(tile, offsets + i, log2_step, 0, n_bits, counters, is_candidate))
            return 0;
    for (; i + 8 <= n_planes; i += 8)
        if (!subtract_misses(tile, offsets + i, 3, 0, n_bits, counters, is_candidate))
            return 0;
    if (i < n_planes &&
        !subtract_misses(tile, offsets + i, 3, i + 8 - n_planes, n_bits, counters, is_candidate))
        return 0;
    _Alignas(TL_CACHE_LINE) uint64_t mask[TL_PLANE_BYTES / 8], values[16][TL_PLANE_BYTES / 8];
    for (int v = 0; v < VECTORS_PER_PLANE; v++) {
        ((vec_u64 *)mask)[v] = is_candidate[v];
        for (int k = 0; k < n_bits; k++)
            ((vec_u64 *)values[k])[v] = counters[v][k];
    }
    int64_t n = list_candidates(mask, values, n_bits, n_planes, limits, out);
    return n;
}

static int64_t find_candidates(const uint8_t *tile, const tl_miss_limits *limits,
                               const uint32_t *plane_offsets, int64_t n_planes, tl_candidate *out) {
    if (limits->n_bits <= 6)
        return filter_rows(tile, limits, plane_offsets, n_planes, 6, 3, out);
    if (limits->n_bits <= 8)
        return filter_rows(tile, limits, plane_offsets, n_planes, 8, 4, out);
    if (limits->n_bits <= 11)
        return filter_rows(tile, limits, plane_offsets, n_planes, 11, 5, out);
    return filter_rows(tile, limits, plane_offsets, n_planes, 15, 5, out);
}
