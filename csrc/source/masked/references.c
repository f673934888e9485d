/* Selects references in rounds, each item with a probability proportional to its cost, as k-means++
 * does (Arthur and Vassilvitskii 2007). The choice affects the speed, but no distance. */
#include "source/masked/references.h"

#define ROUND_SIZE TL_DIRECT_QUERIES

typedef struct {
    const tl_masked_source *base;
    tl_references *references;
    const int32_t *items; /* 0, 1, 2, ... */
} round_params;

/* Compares one block of items with the round's references, and reassigns the items. */
static void assign_items(void *user_data, int64_t task, int worker) {
    (void)worker;
    const round_params *params = user_data;
    const tl_masked_source *base = params->base;
    const tl_cell_counts *cells = base->column_stats.counts;
    tl_references *references = params->references;
    int64_t first = references->count, begin = task * TL_DIRECT_COLUMNS;
    int64_t n = tl_min_i64(TL_DIRECT_COLUMNS, base->source.n_items - begin);
    tl_direct_block block;
    tl_masked_source_count_block(base, references->items + first, ROUND_SIZE, params->items + begin,
                                 n, &block);
    for (int64_t r = first; r < first + ROUND_SIZE; r++)
        for (int64_t item = begin; item < begin + n; item++) {
            int32_t mismatches = block.mismatches[r - first][item - begin];
            int32_t n_comparisons =
                2 * mismatches + cells[item].missing + cells[references->items[r]].missing;
            references->mismatches[r][item] = (uint16_t)mismatches;
            if (n_comparisons < references->comparison_counts[item]) {
                references->comparison_counts[item] = n_comparisons;
                references->assignments[item] = (int32_t)r;
            }
        }
    tl_context_poll(base->source.context, (double)(ROUND_SIZE * n) * base->source.pair_cost_ns);
}

/* Takes the round's references at equal steps of the cumulative comparison count. */
static void sample_references(tl_references *references, int64_t n_items) {
    int64_t item = 0, cumulative = references->comparison_counts[0];
    for (int64_t k = 0; k < ROUND_SIZE; k++) {
        int64_t target = references->total_comparisons * (2 * k + 1) / (2 * ROUND_SIZE);
        while (cumulative <= target && item + 1 < n_items)
            cumulative += references->comparison_counts[++item];
        references->items[references->count + k] = (int32_t)item;
    }
}

const tl_references *tl_references_create(const tl_masked_source *base, double comparison_cost_ns) {
    tl_context *context = base->source.context;
    int64_t n = base->source.n_items;
    tl_references *references = tl_context_alloc(context, 1, sizeof *references);
    round_params params = {base, references, tl_context_alloc_indices(context, n)};
    int32_t *assignments = tl_context_alloc(context, n, sizeof *assignments);
    int32_t *comparison_counts = tl_context_alloc(context, n, sizeof *comparison_counts);
    if (tl_context_has_failed(context))
        return NULL;
    *references = (tl_references){.assignments = assignments,
                                  .comparison_counts = comparison_counts,
                                  .total_comparisons = base->column_stats.total_present};
    for (int64_t item = 0; item < n; item++) {
        assignments[item] = TL_NO_REFERENCE;
        comparison_counts[item] = base->column_stats.counts[item].present;
    }

    int64_t max_count = tl_min_i64(TL_MAX_REFERENCES, n / TL_MIN_ITEMS_PER_REFERENCE);
    double round_cost_ns = (double)(ROUND_SIZE * n) * base->source.pair_cost_ns;
    double sweep_cost_per_comparison = comparison_cost_ns * (double)n / (2 * TL_TILE_ROWS);
    /* The saving of each round is the estimate for the next. */
    for (int64_t n_saved = references->total_comparisons;
         references->count + ROUND_SIZE <= max_count &&
         (double)n_saved * sweep_cost_per_comparison > 2 * round_cost_ns;
         references->count += ROUND_SIZE) {
        sample_references(references, n);
        for (int64_t k = 0; k < ROUND_SIZE; k++)
            references->mismatches[references->count + k] =
                tl_context_alloc(context, n, sizeof(uint16_t));
        tl_context_run_tasks(context, tl_context_choose_worker_count(context, round_cost_ns),
                             tl_ceil_div(n, TL_DIRECT_COLUMNS), assign_items, &params);
        if (tl_context_has_failed(context))
            return NULL;
        n_saved = references->total_comparisons;
        references->total_comparisons = 0;
        for (int64_t item = 0; item < n; item++)
            references->total_comparisons += comparison_counts[item];
        n_saved -= references->total_comparisons;
    }
    return references;
}
