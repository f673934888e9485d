/* The reducer that estimates initial bounds for neighbor lists from a sample of the items. With
 * such a bound, the full sweep filters out most of the pairs that it would add and then truncate.
 */
#include "sweep/reducers.h"

/* These values and TL_SAMPLE_STEP determine the bounds, and so can affect how ties are resolved. */
#define MIN_SAMPLE_SIZE (TL_TILE_ROWS / 8) /* a smaller sample leaves the bounds unchanged */
#define SAMPLE_MARGIN 2 /* a bound admits about this many times the entries of a trimmed list */
#define MIN_SAMPLED_NEIGHBORS 3 /* with fewer, the estimate is too noisy */

typedef struct {
    tl_source *source;
    tl_neighbor_lists lists;
    int64_t item_begin; /* the position of the item of list 0 */
} sample_state;

static int64_t get_sampled_position(int64_t column) {
    return column * TL_SAMPLE_STEP + TL_SAMPLE_STEP / 2;
}

/* Returns how many sampled items may be below the bound of list i. */
static int64_t get_sampled_count(const tl_neighbor_lists *lists, int64_t i) {
    int64_t max_count = tl_neighbor_list_get_max_count(lists, i);
    return tl_min_i64(
        max_count, tl_max_i64(SAMPLE_MARGIN * max_count / TL_SAMPLE_STEP, MIN_SAMPLED_NEIGHBORS));
}

static void record_matches(void *user_data, int worker, int64_t query, const tl_neighbor *matches,
                           int64_t n_matches) {
    (void)worker;
    const tl_batch_context *batch = user_data;
    const sample_state *state = batch->state;
    int64_t i = batch->offset + query, max_count = get_sampled_count(&state->lists, i);
    for (const tl_neighbor *match = matches; match < matches + n_matches; match++)
        if (match->distance < state->lists.bounds[i] &&
            get_sampled_position(match->index) != state->item_begin + i)
            tl_neighbor_list_add(&state->lists, i, *match, max_count);
}

/* After a batch's last block, keeps the bounds of its lists and discards their entries. */
static void filter_block(void *user_data, int64_t offset, tl_block block) {
    sample_state *state = user_data;
    tl_source_filter_pairs(state->source, block, state->lists.bounds + offset, record_matches,
                           &(tl_batch_context){state, offset});
    if (block.column_end == state->source->n_columns)
        for (int64_t i = offset; i < offset + block.query_end; i++) {
            tl_neighbor_list_truncate(&state->lists, i, get_sampled_count(&state->lists, i));
            state->lists.counts[i] = 0;
        }
}

void tl_sweep_sample_bounds(tl_source *source, const int32_t *items, int64_t n_items, int64_t begin,
                            int64_t end, const tl_neighbor_lists *lists) {
    sample_state state = {source, *lists, begin};
    int64_t sample_size = n_items / TL_SAMPLE_STEP;
    int32_t *sample = tl_context_alloc(source->context, sample_size, sizeof *sample);
    if (!sample || sample_size < MIN_SAMPLE_SIZE)
        return;
    for (int64_t column = 0; column < sample_size; column++)
        sample[column] = items[get_sampled_position(column)];
    tl_source_set_columns(source, sample, sample_size);
    for (int64_t column = 0; column < sample_size; column++)
        tl_source_set_threshold(source, column, -INFINITY);
    tl_sweep_run(source, &(tl_sweep){items + begin, end - begin, source->batch_size, TL_ALL_COLUMNS,
                                     TL_PARTITION_QUERIES, filter_block, .user_data = &state,
                                     .progress_end = 1});
}
