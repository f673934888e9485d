/* Executes a row update. Each distance comes from the row's old buffer, from the source (between
 * two items), from the leaves of a pair, or from the row of a later cluster. */
#include "store/row_cache/row_update.h"

/* Columns that are filled, merged and searched at a time, so that they stay in the L1 cache. */
#define CHUNK_COLUMNS (2 * TL_TILE_ROWS)
/* Software prefetch distances, in loop iterations, for the loads that miss the cache. */
#define PREFETCH_ROWS 32
#define PREFETCH_VALUES 256

/* All inactive columns share a row of one value, at column 0 of a reserved epoch. Gathering from
 * them therefore needs no branch. */
#define INACTIVE_EPOCH (TL_MAX_EPOCHS - 1)
static double inactive_value; /* never written */

/* One worker's columns in a row update. Arrays of two are indexed like fill_plans. */
typedef struct {
    const tl_row_update *update;
    int worker;
    int32_t loaded_item;
    tl_neighbor nearest;
    /* Column boundaries: original items from `begin`, merged clusters from merged_begin, and those
     * created in this epoch from new_begin. */
    int64_t begin, merged_begin, new_begin, end;
    int64_t valid_end[2]; /* the first column that each row lacks */
    /* The column of each row's own cluster in every epoch, computed on first use. */
    bool has_epoch_columns[2];
    int32_t epoch_columns[2][TL_MAX_EPOCHS];
} partition;

/* Writes the column that the plan's cluster has in each epoch that still has rows. */
static void find_epoch_columns(const tl_row_update *update, const tl_row_fill_plan *plan,
                               int32_t *epoch_columns) {
    const tl_columns *columns = update->columns;
    for (int32_t epoch = 0; epoch <= columns->epoch; epoch++) {
        if (epoch < columns->epoch && !columns->epoch_column_maps[epoch])
            continue;
        if (plan->column < 0)
            epoch_columns[epoch] =
                epoch > update->pair.epoch ? 0 : update->pairs->item_columns[epoch][plan->item];
        else
            epoch_columns[epoch] = epoch == columns->epoch
                                       ? plan->column
                                       : columns->epoch_column_maps[epoch][plan->column];
    }
    epoch_columns[INACTIVE_EPOCH] = 0;
}

static const int32_t *get_epoch_columns(partition *part, int row) {
    if (!part->has_epoch_columns[row])
        find_epoch_columns(part->update, &part->update->fill_plans[row], part->epoch_columns[row]);
    part->has_epoch_columns[row] = true;
    return part->epoch_columns[row];
}

static void copy_from_old_layout(const partition *part, int row, int64_t begin, int64_t end) {
    const tl_row_fill_plan *plan = &part->update->fill_plans[row];
    if (!plan->old_values)
        return;
    const double *old_values = plan->old_values;
    const int32_t *column_map = part->update->columns->epoch_column_maps[plan->old_epoch];
    double *restrict values = plan->values;
    int64_t c = begin, last = part->valid_end[row] - 1;
    for (end = tl_min_i64(end, last + 1); c + 4 <= end; c += 4) {
        __builtin_prefetch(&old_values[column_map[tl_min_i64(c + PREFETCH_VALUES, last)]]);
        for (int k = 0; k < 4; k++)
            values[c + k] = old_values[column_map[c + k]];
    }
    for (; c < end; c++)
        values[c] = old_values[column_map[c]];
}

/* For n_rows rows from first_row on, reads the distance to each cluster from that cluster's row.
 * The columns are column_list[i], or i if column_list is NULL, for each i in `range`. */
TL_INLINE void gather_distances(partition *part, int first_row, int n_rows,
                                const int32_t *column_list, tl_range range) {
    if (range.begin >= range.end)
        return;
    const tl_cached_row *rows = part->update->columns->rows;
    const int32_t *own_columns[2];
    double *values[2];
    for (int r = 0; r < n_rows; r++) {
        own_columns[r] = get_epoch_columns(part, first_row + r);
        values[r] = part->update->fill_plans[first_row + r].values;
    }
    for (int64_t i = range.begin; i < range.end; i++) {
        int64_t c = column_list ? column_list[i] : i, ahead = i + PREFETCH_ROWS;
        if (ahead < range.end) {
            tl_cached_row upcoming = rows[column_list ? column_list[ahead] : ahead];
            for (int r = 0; r < n_rows; r++) /* non-temporal: each line is read once */
                __builtin_prefetch(&upcoming.values[own_columns[r][upcoming.epoch]], 0, 0);
        }
        tl_cached_row row = rows[c];
        for (int r = 0; r < n_rows; r++)
            values[r][c] = row.values[own_columns[r][row.epoch]];
    }
}

static void load_query_item(partition *part, int row) {
    if (part->loaded_item != part->update->fill_plans[row].item) {
        part->loaded_item = part->update->fill_plans[row].item;
        tl_source_load_queries(part->update->source, part->worker, &part->loaded_item, 1);
    }
}

static void compute_item_distances(partition *part, int row, int64_t begin, int64_t end) {
    tl_source *source = part->update->source;
    const tl_row_fill_plan *plan = &part->update->fill_plans[row];
    double *out = plan->values + begin;
    int64_t offset = part->update->offsets[part->worker];
    load_query_item(part, row);
    source->ops->compute_distances(
        source, (tl_block){part->worker, 0, 1, begin + offset, end + offset}, &out);
    if (begin <= plan->column && plan->column < end)
        plan->values[plan->column] = INFINITY;
    tl_context_poll(source->context, (double)(end - begin) * source->pair_cost_ns);
}

static void merge_and_search(partition *part, int64_t begin, int64_t end) {
    const tl_row_update *update = part->update;
    const tl_kernels *kernels = update->source->kernels;
    const tl_columns *columns = update->columns;
    bool has_unit_sizes = update->has_unit_sizes && end <= part->merged_begin;
    double *values = update->fill_plans[0].values + begin;
    if (update->operation != TL_ROW_FILL_ONLY)
        kernels->rows->update_distances(update->merge, values, update->fill_plans[1].values + begin,
                                        has_unit_sizes ? NULL : columns->sizes + begin,
                                        end - begin);
    if (update->should_search)
        kernels->rows->find_nearest(values, columns->slots + begin, update->min_index_exclusive,
                                    end - begin, &part->nearest);
}

static void fill_item_columns(partition *part, int row, int64_t begin, int64_t end) {
    copy_from_old_layout(part, row, begin, end);
    if (part->valid_end[row] < end)
        compute_item_distances(part, row, tl_max_i64(begin, part->valid_end[row]), end);
}

static void fill_merged_columns(partition *part, int row) {
    const tl_pairs *pairs = part->update->pairs;
    const tl_row_fill_plan *plan = &part->update->fill_plans[row];
    int64_t begin = tl_max_i64(part->merged_begin, part->valid_end[row]), end = part->end;
    copy_from_old_layout(part, row, part->merged_begin, end);
    if (plan->pair_origin == TL_PAIRS_FROM_SOURCE && part->update->small_clusters) {
        int64_t n_remaining;
        load_query_item(part, row);
        const int32_t *remaining_columns = tl_small_clusters_fill_row(
            part->update->small_clusters, part->worker, plan->values, &n_remaining);
        gather_distances(part, row, 1, remaining_columns, (tl_range){0, n_remaining});
        begin = part->new_begin;
    } else if (plan->pair_origin != TL_PAIRS_FROM_THEIR_ROWS) {
        bool is_from_source = plan->pair_origin == TL_PAIRS_FROM_SOURCE;
        int64_t span_end = is_from_source ? tl_min_i64(part->new_begin, end) : end;
        tl_pair_span span = tl_pairs_get_span(pairs, part->worker, begin, span_end);
        if (is_from_source) {
            load_query_item(part, row);
            tl_pairs_fill_from_source(pairs, span, row, plan->values);
        } else {
            tl_pairs_fill_from_snapshot(pairs, span,
                                        plan->old_values ? plan->old_values : plan->values,
                                        plan->old_epoch, plan->size, plan->values);
        }
        if (plan->column >= 0)
            gather_distances(part, row, 1, pairs->other_columns, span.others);
        else if (row == 0) /* both leaves at once, because they often share a cache line */
            gather_distances(part, 0, 2, pairs->other_columns, span.others);
        begin = span_end;
    }
    gather_distances(part, row, 1, NULL, (tl_range){begin, end});
}

/* Fills, merges and searches the worker's columns: the items in chunks, then the merged
 * clusters. */
static void process_rows(partition *part) {
    const tl_row_update *update = part->update;
    int64_t items_end = tl_min_i64(part->merged_begin, part->end),
            offset = update->offsets[part->worker];
    /* Two leaves are not interleaved, because loading each query once saves more. */
    int64_t chunk_size = update->fill_plans[0].column < 0 ? TL_MAX_ITEMS : CHUNK_COLUMNS;
    for (int64_t begin = part->begin, end; begin < items_end; begin = end) {
        end = tl_min_i64(tl_round_up(begin + offset + 1, chunk_size) - offset, items_end);
        for (int row = 0; row < update->n_fill_plans; row++)
            fill_item_columns(part, row, begin, end);
        merge_and_search(part, begin, end);
    }
    for (int row = update->n_fill_plans - 1; row >= 0; row--)
        fill_merged_columns(part, row);
    if (items_end < part->end)
        merge_and_search(part, items_end, part->end);
}

/* Completes the row of a pair from an earlier epoch, up to the clusters of this epoch. */
static void extend_pair_row(partition *part) {
    const tl_row_update *update = part->update;
    const tl_pairs *pairs = update->pairs;
    double *values = update->fill_plans[0].values;
    int32_t *own_columns = part->epoch_columns[0];
    find_epoch_columns(update, &(tl_row_fill_plan){.column = update->merged_column}, own_columns);
    part->has_epoch_columns[0] = true;

    /* A row that was converted to a later epoch has the pair's column in place of the leaves'. */
    tl_range earlier = tl_pairs_get_span(pairs, part->worker, part->merged_begin, part->end).others;
    for (int64_t i = earlier.begin; i < earlier.end; i++) {
        tl_cached_row row = update->columns->rows[pairs->other_columns[i]];
        if (row.epoch > update->pair.epoch)
            values[pairs->other_columns[i]] = row.values[own_columns[row.epoch]];
    }
    tl_pair_span later = tl_pairs_get_span(pairs, part->worker, part->end, part->new_begin);
    tl_pairs_fill_for_earlier_pair(pairs, later, update->merge, values);
    gather_distances(part, 0, 1, pairs->other_columns, later.others);
}

static bool contains_column(tl_range range, int32_t column) {
    return range.begin <= column && column < range.end;
}

/* Updates the entries of tl_columns in `range` for a merge. */
static void record_merge(const tl_row_update *update, tl_range range) {
    const tl_columns *columns = update->columns;
    for (int row = 0; row < 2; row++) {
        int32_t column = update->fill_plans[row].column;
        if (contains_column(range, column)) {
            columns->slots[column] = TL_INACTIVE_SLOT;
            columns->rows[column] = (tl_cached_row){&inactive_value, INACTIVE_EPOCH};
        }
    }
    int32_t column = update->merged_column;
    double *values = update->fill_plans[0].values;
    if (!contains_column(range, column))
        return;
    columns->slots[column] = update->target_slot;
    columns->sizes[column] = update->merge.size_x + update->merge.size_y;
    columns->rows[column] = (tl_cached_row){values, columns->epoch};
    if (values)
        values[column] = INFINITY;
    if (update->pairs)
        tl_pairs_append(update->pairs, column / columns->layout.stride, column, update->pair);
}

/* Updates the worker's entries of tl_columns. Merging clusters are deactivated first, so that no
 * distance is gathered from a row that is being overwritten. */
static void update_own_columns(const partition *part) {
    const tl_row_update *update = part->update;
    const tl_columns *columns = update->columns;
    const tl_row_fill_plan *plan = &update->fill_plans[0];
    tl_range range = {part->begin, part->begin + columns->layout.stride};
    if (update->operation == TL_ROW_CREATE_CLUSTER)
        record_merge(update, range);
    else if (plan->old_values && contains_column(range, plan->column))
        columns->rows[plan->column] = (tl_cached_row){plan->values, columns->epoch};
}

static tl_neighbor update_partition(void *user_data, int worker) {
    const tl_row_update *update = user_data;
    __builtin_prefetch(&update->fill_plans);
    tl_block_cyclic layout = update->columns->layout;
    partition part;
    part.update = update;
    part.worker = worker;
    part.loaded_item = -1;
    part.nearest = TL_NO_NEIGHBOR;
    part.begin = worker * layout.stride;
    part.merged_begin = tl_block_cyclic_get_first_column(layout, worker, update->columns->n_items);
    part.new_begin =
        tl_block_cyclic_get_first_column(layout, worker, update->columns->first_new_rank);
    part.end = tl_block_cyclic_get_first_column(layout, worker, update->rank_end);
    for (int row = 0; row < update->n_fill_plans; row++) {
        part.valid_end[row] = tl_block_cyclic_get_first_column(
            layout, worker, update->fill_plans[row].valid_rank_end);
        part.has_epoch_columns[row] = false;
    }
    update_own_columns(&part);
    process_rows(&part);
    if (update->operation == TL_ROW_BUILD_PAIR && update->pair.epoch < update->columns->epoch)
        extend_pair_row(&part);
    return part.nearest;
}

void tl_row_update_init(tl_row_update *update, tl_source *source, const tl_linkage_params *params,
                        const tl_columns *columns, tl_pairs *pairs,
                        tl_small_clusters *small_clusters) {
    *update = (tl_row_update){
        .source = source,
        .columns = columns,
        .has_unit_sizes = !params->sizes,
        .pairs = pairs,
        .small_clusters = small_clusters,
        .items = tl_context_alloc(source->context, source->n_items, sizeof(int32_t)),
        .offsets = tl_context_alloc(source->context, source->n_workers, sizeof(int32_t))};
}

void tl_row_update_begin_epoch(tl_row_update *update) {
    const tl_columns *columns = update->columns;
    tl_block_cyclic layout = columns->layout;
    int32_t n = 0;
    for (int worker = 0; worker < layout.n_workers; worker++) {
        update->offsets[worker] = n - worker * layout.stride;
        for (int32_t block_begin = worker * layout.block_size; block_begin < columns->n_items;
             block_begin += layout.block_size * layout.n_workers)
            for (int32_t rank = block_begin;
                 rank < tl_min_i64(block_begin + layout.block_size, columns->n_items); rank++)
                update->items[n++] = *tl_columns_get_item(columns, rank);
    }
    int64_t n_columns = update->pairs ? tl_pairs_begin_epoch(update->pairs, update->items) : n;
    if (update->small_clusters && n) /* replaces the pairs' leaves */
        n_columns = tl_small_clusters_pack(update->small_clusters, columns, update->items);
    tl_source_set_columns(update->source, update->items, n_columns);
}

tl_neighbor tl_row_update_run(tl_row_update *update) {
    return tl_context_run_search(update->source->context, update->columns->layout.n_workers,
                                 update_partition, update);
}

void tl_row_update_record_merge(const tl_row_update *update) {
    record_merge(update, (tl_range){0, INT32_MAX});
}

double tl_row_update_compute_distance(const tl_row_update *update, int32_t rank,
                                      int32_t other_rank) {
    tl_block_cyclic layout = update->columns->layout;
    int64_t column = tl_block_cyclic_get_column(layout, other_rank) +
                     update->offsets[tl_block_cyclic_get_owner(layout, other_rank)];
    double value, *out = &value;
    tl_source_load_queries(update->source, 0, tl_columns_get_item(update->columns, rank), 1);
    update->source->ops->compute_distances(update->source, (tl_block){0, 0, 1, column, column + 1},
                                           &out);
    return value;
}
