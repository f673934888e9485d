/* Comparisons of category codes that are stored as bit planes: two codes differ where any plane of
 * their XOR is set. */
#include "kernel/generic/simd.h"

/* The register block. Its 8 masks and 6 operands fit in the 16 registers of AVX2. */
#define CATEGORICAL_QUERIES 2
#define CATEGORICAL_COLUMNS 4
/* In comparisons. A tile exceeds the L2 cache, and each comparison reads another part of it. */
#define PREFETCH_DISTANCE 8

TL_INLINE vec_u64 load_words(const uint64_t *words) {
    return *(const vec_u64 *)words;
}

TL_INLINE vec_u64 add_differences(vec_u64 differences, vec_u64 a, vec_u64 b) {
    return TERNARY(0xf6, differences, a, b, differences | (a ^ b));
}

/* n_queries, n_columns and has_totals must be compile-time constants. Each lane of `sums` holds the
 * mismatch count in its low half and the total in its high half. */
TL_INLINE void count_register_block(const uint64_t *const *queries, int n_queries,
                                    const uint64_t *const *columns, int n_columns,
                                    const int64_t *block_offsets, int64_t n_blocks, bool has_totals,
                                    tl_pair_counts out, int64_t out_offset, int64_t stride) {
    vec_u64 sums[CATEGORICAL_QUERIES][CATEGORICAL_COLUMNS] = {0};
    for (int64_t block = 0; block < n_blocks; block++) {
        int64_t begin = block_offsets[block] * TL_BLOCK_WORDS;
        int64_t end = block_offsets[block + 1] * TL_BLOCK_WORDS;
        if (!has_totals && end == begin + TL_BLOCK_WORDS)
            continue; /* all features of the block are constant */
        for (int64_t known = begin; known < begin + TL_BLOCK_WORDS; known += VEC_LANES) {
            vec_u64 differences[CATEGORICAL_QUERIES][CATEGORICAL_COLUMNS] = {0};
            for (int64_t w = known + TL_BLOCK_WORDS; w < end; w += TL_BLOCK_WORDS)
                for (int c = 0; c < n_columns; c++)
                    for (int q = 0; q < n_queries; q++)
                        differences[q][c] =
                            add_differences(differences[q][c], load_words(queries[q] + w),
                                            load_words(columns[c] + w));
            for (int c = 0; c < n_columns; c++)
                for (int q = 0; q < n_queries; q++) {
                    vec_u64 shared =
                        load_words(queries[q] + known) & load_words(columns[c] + known);
                    sums[q][c] += vec_popcount(differences[q][c] & shared);
                    if (has_totals)
                        sums[q][c] += vec_popcount(shared) << 32;
                }
        }
    }
    for (int c = 0; c < n_columns; c++)
        for (int q = 0; q < n_queries; q++) {
            uint64_t sum = 0;
            for (int lane = 0; lane < VEC_LANES; lane++)
                sum += sums[q][c][lane];
            out.mismatches[out_offset + q * stride + c] = (int32_t)(sum & UINT32_MAX);
            if (has_totals)
                out.totals[out_offset + q * stride + c] = (int32_t)(sum >> 32);
        }
}

TL_INLINE void count_register_blocks(const uint64_t *const *queries, int64_t n_queries,
                                     const uint64_t *const *columns, int64_t n_columns,
                                     const int64_t *block_offsets, int64_t n_blocks,
                                     bool has_totals, tl_pair_counts out, int64_t stride) {
#define COUNT(query_count, column_count)                                                           \
    count_register_block(queries + q, query_count, columns + c, column_count, block_offsets,       \
                         n_blocks, has_totals, out, q * stride + c, stride)
    int64_t c = 0, q;
    for (; c + CATEGORICAL_COLUMNS <= n_columns; c += CATEGORICAL_COLUMNS) {
        for (q = 0; q + CATEGORICAL_QUERIES <= n_queries; q += CATEGORICAL_QUERIES)
            COUNT(CATEGORICAL_QUERIES, CATEGORICAL_COLUMNS);
        for (; q < n_queries; q++)
            COUNT(1, CATEGORICAL_COLUMNS);
    }
    for (; c < n_columns; c++)
        for (q = 0; q < n_queries; q++)
            COUNT(1, 1);
#undef COUNT
}

static void count_categorical(const uint64_t *const *queries, int64_t n_queries,
                              const uint64_t *const *columns, int64_t n_columns,
                              const int64_t *block_offsets, int64_t n_blocks, tl_pair_counts out,
                              int64_t stride) {
    if (out.totals)
        count_register_blocks(queries, n_queries, columns, n_columns, block_offsets, n_blocks, true,
                              out, stride);
    else
        count_register_blocks(queries, n_queries, columns, n_columns, block_offsets, n_blocks,
                              false, out, stride);
}

static void compare_codes(const uint8_t *tile, const tl_code_comparison *comparisons, int64_t n,
                          uint8_t *planes) {
    enum { PLANE_VECTORS = TL_PLANE_BYTES / VEC_BYTES };
    static const uint64_t bit_masks[2] = {0, UINT64_MAX}; /* a load broadcasts for free */
    for (int64_t i = 0; i < n; i++) {
        tl_code_comparison comparison = comparisons[i];
        const uint8_t *upcoming =
            tile + comparisons[tl_min_i64(i + PREFETCH_DISTANCE, n - 1)].plane_offset;
        __builtin_prefetch(upcoming);
        const vec_u64 *known = (const vec_u64 *)(tile + comparison.plane_offset);
        vec_u64 differences[PLANE_VECTORS] = {0};
        for (int p = 1; p <= comparison.n_code_planes; p++, comparison.code >>= 1) {
            __builtin_prefetch(upcoming + p * TL_PLANE_BYTES);
            for (int v = 0; v < PLANE_VECTORS; v++)
                differences[v] = add_differences(differences[v], known[p * PLANE_VECTORS + v],
                                                 (vec_u64){0} + bit_masks[comparison.code & 1]);
        }
        for (int v = 0; v < PLANE_VECTORS; v++)
            ((vec_u64 *)planes)[i * PLANE_VECTORS + v] =
                (differences[v] & known[v]) ^ bit_masks[comparison.is_inverted];
    }
}
