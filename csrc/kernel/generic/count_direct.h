/* Intersection counts of packed rows by AND and popcount. Used where building tiles is not
 * profitable: few queries or columns, very wide rows, and indexed pairs. */
#include "kernel/generic/simd.h"

/* Queries and columns per register block. 4 x 4 accumulators need the 32 registers of AVX-512. */
#define REGISTER_BLOCK_SIZE (VEC_BYTES == 64 ? 4 : 2)
/* 4 kB per row, so that a register block of columns stays in the L1 cache. */
#define WORDS_PER_PASS 512
#define MAX_SHORT_ROW_WORDS (8 * VEC_LANES)

typedef int32_t lane_counts __attribute__((vector_size(4 * VEC_LANES)));

TL_INLINE int64_t sum_lanes(vec_u64 v) {
    uint64_t sum = 0;
    for (int lane = 0; lane < VEC_LANES; lane++)
        sum += v[lane];
    return (int64_t)sum;
}

/* Adds the intersection counts over the words [begin, end) to `intersections`. n_queries and
 * n_columns must be compile-time constants of at most REGISTER_BLOCK_SIZE. */
TL_INLINE void accumulate_register_block(const uint64_t *const *queries, int n_queries,
                                         const uint64_t *const *columns, int n_columns,
                                         int64_t begin, int64_t end, int32_t *intersections,
                                         int64_t stride) {
    vec_u64 sums[REGISTER_BLOCK_SIZE][REGISTER_BLOCK_SIZE] = {0};
    int64_t w = begin;
    for (; w + VEC_LANES <= end; w += VEC_LANES)
        for (int q = 0; q < n_queries; q++)
            for (int c = 0; c < n_columns; c++)
                sums[q][c] += vec_popcount(*(const vec_u64 *)(queries[q] + w) &
                                           *(const vec_u64 *)(columns[c] + w));
    for (int q = 0; q < n_queries; q++)
        for (int c = 0; c < n_columns; c++) {
            int64_t sum = sum_lanes(sums[q][c]);
            for (int64_t tail = w; tail < end; tail++)
                sum += __builtin_popcountll(queries[q][tail] & columns[c][tail]);
            intersections[q * stride + c] += (int32_t)sum;
        }
}

TL_INLINE void accumulate_columns(const uint64_t *const *queries, int64_t n_queries,
                                  const uint64_t *const *columns, int n_columns, int64_t begin,
                                  int64_t end, int32_t *intersections, int64_t stride) {
    int64_t q = 0;
    for (; q + REGISTER_BLOCK_SIZE <= n_queries; q += REGISTER_BLOCK_SIZE)
        accumulate_register_block(queries + q, REGISTER_BLOCK_SIZE, columns, n_columns, begin, end,
                                  intersections + q * stride, stride);
    for (; q < n_queries; q++)
        accumulate_register_block(queries + q, 1, columns, n_columns, begin, end,
                                  intersections + q * stride, stride);
}

/* For short rows, the horizontal sum of each pair would cost more than the popcounts. This version
 * gives each column one lane. On AVX2, 300,000 queries against 16 columns of 1,024 or 2,048 bits
 * take 1.5 to 1.8 times as long without it. */
static void count_short_rows(const uint64_t *const *queries, int64_t n_queries,
                             const uint64_t *const *columns, int64_t n_columns, int64_t n_words,
                             int32_t *intersections, int64_t stride) {
    enum { N_VECTORS = 2, N_COLUMNS = N_VECTORS * VEC_LANES };
    for (int64_t first = 0; first < n_columns; first += N_COLUMNS) {
        int64_t column = tl_min_i64(first, n_columns - N_COLUMNS); /* the last block may overlap */
        _Alignas(TL_CACHE_LINE) uint64_t words[MAX_SHORT_ROW_WORDS][N_COLUMNS];
        for (int lane = 0; lane < N_COLUMNS; lane++)
            for (int64_t w = 0; w < n_words; w++)
                words[w][lane] = columns[column + lane][w];
        for (int64_t q = 0; q < n_queries; q++) {
            vec_u64 sums[N_VECTORS] = {0};
            for (int64_t w = 0; w < n_words; w++)
                for (int v = 0; v < N_VECTORS; v++)
                    sums[v] += vec_popcount(((const vec_u64 *)words[w])[v] & queries[q][w]);
            for (int v = 0; v < N_VECTORS; v++) {
                lane_counts counts = __builtin_convertvector(sums[v], lane_counts);
                memcpy(intersections + q * stride + column + v * VEC_LANES, &counts, sizeof counts);
            }
        }
    }
}

static void count_direct(const uint64_t *const *queries, int64_t n_queries,
                         const uint64_t *const *columns, int64_t n_columns, int64_t n_words,
                         int32_t *intersections, int64_t stride) {
    if (n_words <= MAX_SHORT_ROW_WORDS && n_queries >= 8 && n_columns >= 2 * VEC_LANES) {
        count_short_rows(queries, n_queries, columns, n_columns, n_words, intersections, stride);
        return;
    }
    for (int64_t q = 0; q < n_queries; q++)
        memset(intersections + q * stride, 0, (size_t)n_columns * sizeof *intersections);
    for (int64_t begin = 0; begin < n_words; begin += WORDS_PER_PASS) {
        int64_t end = tl_min_i64(begin + WORDS_PER_PASS, n_words), c = 0;
        for (; c + REGISTER_BLOCK_SIZE <= n_columns; c += REGISTER_BLOCK_SIZE)
            accumulate_columns(queries, n_queries, columns + c, REGISTER_BLOCK_SIZE, begin, end,
                               intersections + c, stride);
        for (; c < n_columns; c++)
            accumulate_columns(queries, n_queries, columns + c, 1, begin, end, intersections + c,
                               stride);
    }
}

static int64_t popcount(const uint64_t *words, int64_t n_words) {
    int32_t count = 0;
    accumulate_register_block(&words, 1, &words, 1, 0, n_words, &count, 0);
    return count;
}
