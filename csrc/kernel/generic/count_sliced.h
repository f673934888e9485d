/* Construction of bit-sliced tiles, and intersection counts from them. Harley-Seal carry-save
 * adders (see Mula, Kurz and Lemire 2018) sum a query's planes with one counter per bit position:
 * vector counter[k] holds bit k of all counters. */
#include "kernel/generic/simd.h"

/* The largest multiple of 16 that an 8-bit counter holds. */
#define MAX_PLANES_PER_PASS 240

/* One step of a recursive bit-matrix transpose: in each square of 2 * width bits, exchanges the two
 * off-diagonal blocks. low_mask alternates `width` ones and `width` zeros, which is (2^64 - 1) /
 * (2^width + 1). */
TL_INLINE void exchange_blocks(vec_u64 *rows, int n_rows, int width) {
    vec_u64 low_mask = (vec_u64){0} + UINT64_MAX / ((UINT64_C(1) << width) + 1);
    for (int first = 0; first < n_rows; first += 2 * width)
        for (int i = first; i < first + width; i++) {
            vec_u64 a = rows[i], b = rows[i + width];
            rows[i] = vec_select(low_mask, a, b << width);
            rows[i + width] = vec_select(low_mask, a >> width, b);
        }
}

/* Transposes the 8 x 8 bit matrix at each byte position of every 8 vectors: bit j of vector i is
 * exchanged with bit i of vector j. */
TL_INLINE void transpose_8x8(vec_u64 *rows, int n_rows) {
    exchange_blocks(rows, n_rows, 4);
    exchange_blocks(rows, n_rows, 2);
    exchange_blocks(rows, n_rows, 1);
}

static void transpose_tile(const uint64_t *const *rows, int64_t n_words, uint8_t *tile) {
    const uint64_t *rows_by_bit[TL_TILE_ROWS];
    for (int row = 0; row < TL_TILE_ROWS; row++)
        rows_by_bit[tl_tile_get_bit_index(row)] = rows[row];
    for (int64_t w = 0; w < n_words; w++)
        for (int byte_offset = 0; byte_offset < TL_PLANE_BYTES; byte_offset += VEC_BYTES) {
            _Alignas(TL_CACHE_LINE) uint64_t words[64][VEC_LANES];
            for (int lane = 0; lane < VEC_LANES; lane++)
                for (int i = 0; i < 64; i++)
                    words[i][lane] = rows_by_bit[byte_offset * 8 + lane * 64 + i][w];
            vec_u64 *bit_matrix = (vec_u64 *)words;
            exchange_blocks(bit_matrix, 64, 32);
            exchange_blocks(bit_matrix, 64, 16);
            exchange_blocks(bit_matrix, 64, 8);
            transpose_8x8(bit_matrix, 64);
            for (int i = 0; i < 64; i++)
                *(vec_u64 *)(tile + (w * 64 + i) * TL_PLANE_BYTES + byte_offset) = bit_matrix[i];
        }
}

static void list_planes(const uint64_t *words, const uint64_t *complement_mask, int64_t n_words,
                        uint32_t *plane_offsets) {
    for (int64_t w = 0; w < n_words; w++) {
        uint64_t word = complement_mask ? words[w] ^ complement_mask[w] : words[w];
        uint32_t *next = plane_offsets + __builtin_popcountll(word);
        /* Writes four offsets per iteration even if fewer bits remain, because a test per bit would
         * mispredict once per word. The next word overwrites the excess. Setting bit 63 keeps ctz
         * defined for 0. */
        do
            for (int i = 0; i < 4; i++, word &= word - 1)
                *plane_offsets++ =
                    (uint32_t)(w * 64 + __builtin_ctzll(word | UINT64_C(1) << 63)) * TL_PLANE_BYTES;
        while (word);
        plane_offsets = next;
    }
}

/* Adds x[0] to x[7] to the three low counter bits and returns the carries, of weight 8. The adders
 * form a tree, so each counter bit has only one adder on its dependency chain. */
TL_INLINE vec_u64 add_eight_vectors(vec_u64 *x, vec_u64 *counter) {
    vec_u64 two_a = vec_add_bits(&x[0], x[1], x[2]);
    vec_u64 two_b = vec_add_bits(&x[3], x[4], x[5]);
    vec_u64 two_c = vec_add_bits(&x[0], x[3], x[6]);
    vec_u64 two_d = vec_add_bits(&counter[0], x[0], x[7]);
    vec_u64 four_a = vec_add_bits(&two_a, two_b, two_c);
    vec_u64 four_b = vec_add_bits(&counter[1], two_a, two_d);
    return vec_add_bits(&counter[2], four_a, four_b);
}

TL_INLINE vec_u64 add_eight_planes(const uint8_t *tile, const uint32_t *plane_offsets,
                                   vec_u64 *counter) {
    vec_u64 x[8];
    for (int k = 0; k < 8; k++)
        x[k] = *(const vec_u64 *)(tile + plane_offsets[k]);
    return add_eight_vectors(x, counter);
}

TL_INLINE void propagate_carry(vec_u64 *counter, int first_bit, int n_counter_bits, vec_u64 carry) {
    for (int k = first_bit; k < n_counter_bits; k++) {
        vec_u64 next = counter[k] & carry;
        counter[k] ^= carry;
        carry = next;
    }
}

/* Sums n planes in counters of n_counter_bits bits, then stores the sums in `counts`, or adds them
 * to it if `accumulate` is true. tl_tile_get_bit_index describes the output order. */
TL_INLINE void sum_planes(const uint8_t *tile, const uint32_t *plane_offsets, int64_t n,
                          int n_counter_bits, bool accumulate, uint16_t *counts) {
    for (int byte_offset = 0; byte_offset < TL_PLANE_BYTES; byte_offset += VEC_BYTES) {
        vec_u64 counter[8] = {0};
        int64_t i = 0;
        for (; i + 8 < n; i += 16) {
            vec_u64 eight_a = add_eight_planes(tile + byte_offset, plane_offsets + i, counter);
            vec_u64 eight_b = add_eight_planes(tile + byte_offset, plane_offsets + i + 8, counter);
            propagate_carry(counter, 4, n_counter_bits,
                            vec_add_bits(&counter[3], eight_a, eight_b));
        }
        if (i < n)
            propagate_carry(counter, 3, n_counter_bits,
                            add_eight_planes(tile + byte_offset, plane_offsets + i, counter));
        transpose_8x8(counter, 8);
        for (int k = 0; k < 8; k++) {
            vec_u64 *even = (vec_u64 *)(counts + k * 64 + byte_offset / 2);
            vec_u64 *odd = (vec_u64 *)(counts + k * 64 + 32 + byte_offset / 2);
            *even = (counter[k] & 0x00ff00ff00ff00ff) + (accumulate ? *even : (vec_u64){0});
            *odd = (counter[k] >> 8 & 0x00ff00ff00ff00ff) + (accumulate ? *odd : (vec_u64){0});
        }
    }
}

static void count_long_query(const uint8_t *tile, tl_sliced_query query, uint16_t *counts) {
    sum_planes(tile, query.plane_offsets, tl_min_i64(query.n_planes, MAX_PLANES_PER_PASS), 8, false,
               counts);
    for (int64_t n_counted = MAX_PLANES_PER_PASS; n_counted < query.n_planes;
         n_counted += MAX_PLANES_PER_PASS)
        sum_planes(tile, query.plane_offsets + n_counted,
                   tl_min_i64(query.n_planes - n_counted, MAX_PLANES_PER_PASS), 8, true, counts);
}

static void count_sliced(const uint8_t *tile, const tl_sliced_query *queries, int64_t n_queries,
                         uint16_t (*counts)[TL_TILE_ROWS]) {
    for (int64_t q = 0; q < n_queries; q++)
        /* Six counter bits suffice below 64 planes, which shortens the carry chain. */
        if (queries[q].n_planes < 64)
            sum_planes(tile, queries[q].plane_offsets, queries[q].n_planes, 6, false, counts[q]);
        else
            count_long_query(tile, queries[q], counts[q]);
}

static void correct_counts(const uint16_t *column_corrections, uint16_t query_correction,
                           uint16_t *counts) {
    for (int v = 0; v < TL_TILE_ROWS / VEC_LANES_16; v++)
        ((vec_u16 *)counts)[v] += ((const vec_u16 *)column_corrections)[v] - query_correction;
}

/* Returns the maximum intersection count that fails the test of tl_prefilter_kind, given
 * doubled_sum = 2 (x + y). */
TL_INLINE vec_i16 compute_max_rejected(tl_prefilter_kind kind, vec_i16 doubled_sum, vec_i16 t) {
    if (kind == TL_PREFILTER_RATIO)
        return vec_multiply_high(doubled_sum, t);
    return ((doubled_sum >> 1) + t) >> 1;
}

/* A row passes if its margin is negative. */
TL_INLINE int64_t apply_prefilter(tl_prefilter_kind kind, int32_t popcount,
                                  int16_t quantized_threshold, const tl_prefilter_tile *tile,
                                  const uint16_t *counts, uint16_t *passed_rows,
                                  int64_t max_count) {
    /* Extracting a mask from each comparison is slow. Instead, each lane of sign_bits collects the
     * signs of its margins in 16 consecutive vectors. */
    int64_t n = 0;
    for (int first = 0; first < TL_TILE_ROWS / VEC_LANES_16 && n <= max_count; first += 16) {
        vec_u16 sign_bits = {0};
#pragma GCC unroll 16
        for (int v = first; v < first + 16; v++) {
            vec_i16 a = ((const vec_i16 *)counts)[v];
            vec_i16 doubled_sum =
                ((const vec_i16 *)tile->doubled_popcounts)[v] + (int16_t)(2 * popcount);
            vec_i16 thresholds = vec_min_i16(((const vec_i16 *)tile->quantized_thresholds)[v],
                                             (vec_i16){0} + quantized_threshold);
            vec_i16 margin = compute_max_rejected(kind, doubled_sum, thresholds) - a;
            sign_bits = (vec_u16)vec_select((vec_u64){0} + 0x8000800080008000, (vec_u64)margin,
                                            (vec_u64)(sign_bits >> 1));
        }
        /* Marks the nonzero lanes. The shift clears the sign bit for the signed comparison. */
        uint32_t lane_mask =
            vec_less_i16((vec_i16){0}, (vec_i16)(sign_bits >> 1 | (sign_bits & 1)));
        for (; lane_mask && n <= max_count; lane_mask &= lane_mask - 1) {
            int lane = __builtin_ctz(lane_mask);
            uint32_t vector_mask = sign_bits[lane];
            do
                passed_rows[n++] =
                    (uint16_t)((first + __builtin_ctz(vector_mask)) * VEC_LANES_16 + lane);
            while (vector_mask &= vector_mask - 1);
        }
    }
    return n;
}

/* Not inlined, because the compiler would hoist the loads common to both prefilters and spill
 * them. */
__attribute__((noinline)) static int64_t
apply_mismatch_prefilter(int32_t popcount, int16_t quantized_threshold,
                         const tl_prefilter_tile *tile, const uint16_t *counts,
                         uint16_t *passed_rows, int64_t max_count) {
    return apply_prefilter(TL_PREFILTER_MISMATCHES, popcount, quantized_threshold, tile, counts,
                           passed_rows, max_count);
}

static int64_t prefilter_counts(tl_prefilter_kind kind, int32_t popcount,
                                int16_t quantized_threshold, const tl_prefilter_tile *tile,
                                const uint16_t *counts, uint16_t *passed_rows, int64_t max_count) {
    return kind == TL_PREFILTER_RATIO
               ? apply_prefilter(TL_PREFILTER_RATIO, popcount, quantized_threshold, tile, counts,
                                 passed_rows, max_count)
               : apply_mismatch_prefilter(popcount, quantized_threshold, tile, counts, passed_rows,
                                          max_count);
}
