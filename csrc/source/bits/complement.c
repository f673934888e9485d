/* Complements the features that most rows have, such as the core genes of a pan-genome. Each would
 * otherwise cost one plane per query. With M the mask of those features, q' = q ^ M and c' = c ^ M,
 *
 *     |q & c| = |q' & c'| + |c & M| - |M & ~q|,
 *
 * so an intersection count needs one correction per column and one per query. */
#include "source/bits/bit_source.h"

#define COUNTER_BITS 8 /* the sample has at most 2^8 - 1 rows */
/* The minimum mean saving per query. Correcting a tile's counts costs as much as adding about 20
 * planes. */
#define MIN_PLANES_SAVED 32
/* Complementing changes the blocking parameters and thus the rounding of sums, so a different limit
 * can change the last bits of results. */
#define MIN_PAIRS 1e5

/* Returns the mask of the features that more than half of a sample of the queries have, or NULL if
 * out of memory. Uses one bit-sliced counter per feature. */
static uint64_t *find_majority_features(const tl_bit_source *bits) {
    tl_items items = bits->data.queries;
    int64_t n_words = bits->n_words, n_rows = tl_min_i64(items.n_items, bits->data.columns.n_items);
    int64_t n = tl_min_i64(n_rows / 64 | 1, (1 << COUNTER_BITS) - 1);
    uint64_t *planes =
        tl_context_alloc(bits->source.context, (COUNTER_BITS + 1) * n_words, sizeof *planes);
    if (!planes)
        return NULL;
    /* From this initial count, n / 2 + 1 increments carry into the top plane. */
    int64_t initial_count = (1 << COUNTER_BITS) - 1 - n / 2;
    for (int k = 0; k <= COUNTER_BITS; k++)
        memset(planes + k * n_words, initial_count >> k & 1 ? 0xff : 0,
               (size_t)n_words * sizeof *planes);
    for (int64_t i = 0; i < n; i++) {
        const uint64_t *row = tl_bit_source_get_row(bits, items, i * items.n_items / n);
        for (int64_t w = 0; w < n_words; w++) {
            uint64_t carry = row[w];
            for (int k = 0; k <= COUNTER_BITS; k++) {
                uint64_t previous = planes[k * n_words + w];
                planes[k * n_words + w] = previous ^ carry;
                carry &= previous;
            }
        }
    }
    return planes + COUNTER_BITS * n_words;
}

static int32_t count_majority_features(const tl_bit_source *bits, tl_items items, int64_t item) {
    const uint64_t *row = tl_bit_source_get_row(bits, items, item);
    int32_t n;
    bits->source.kernels->distances->count_direct(&bits->majority_mask, 1, &row, 1, bits->n_words,
                                                  &n, 0);
    return n;
}

static void complement_popcounts(const tl_bit_source *bits, tl_items items, int64_t begin,
                                 int64_t end, int32_t *popcounts) {
    const int32_t *original_popcounts =
        items.values == bits->data.queries.values && items.n_items == bits->data.queries.n_items
            ? bits->query_stats.popcounts
            : bits->column_stats.popcounts;
    for (int64_t i = begin; i < end; i++)
        popcounts[i] = original_popcounts[i] + bits->n_majority_features -
                       2 * count_majority_features(bits, items, i);
}

/* Returns true if complementing saves MIN_PLANES_SAVED planes per query on a second sample, whose
 * rows are spaced differently from the first. */
static bool is_complement_profitable(const tl_bit_source *candidate) {
    tl_items items = candidate->data.queries;
    int64_t n_saved = 0, n = tl_min_i64(items.n_items, tl_clamp_i64(items.n_items / 32, 8, 256));
    for (int64_t i = 0; i < n; i++) {
        int32_t n_present =
            count_majority_features(candidate, items, (2 * i + 1) * items.n_items / (2 * n));
        n_saved += 2 * n_present - candidate->n_majority_features;
    }
    return n_saved >= MIN_PLANES_SAVED * n;
}

void tl_bit_source_complement_majority(tl_bit_source *bits) {
    tl_items queries = bits->data.queries;
    if (bits->query_stats.total < MIN_PLANES_SAVED * queries.n_items ||
        bits->query_stats.max > TL_MAX_PLANES ||
        (double)queries.n_items * (double)bits->data.columns.n_items < MIN_PAIRS)
        return;
    tl_bit_source candidate = *bits;
    if (!(candidate.majority_mask = find_majority_features(bits)))
        return;
    candidate.n_majority_features =
        (int32_t)bits->source.kernels->distances->popcount(candidate.majority_mask, bits->n_words);
    if (candidate.n_majority_features + bits->query_stats.max > TL_MAX_PLANES ||
        !is_complement_profitable(&candidate))
        return;
    candidate.query_plane_stats =
        tl_bit_source_compute_popcounts(&candidate, queries, complement_popcounts);
    candidate.complemented_column_stats = candidate.query_plane_stats;
    if (bits->query_stats.popcounts != bits->column_stats.popcounts)
        candidate.complemented_column_stats =
            tl_bit_source_compute_popcounts(&candidate, bits->data.columns, complement_popcounts);
    *bits = candidate;
}
