/* Column assignment and compaction for the row cache. */
#include "store/row_cache/columns.h"

/* An epoch lasts one merge per this many active clusters, which keeps about a tenth of a row
 * inactive at most. The minimum amortizes compaction when few clusters remain. */
#define ACTIVE_CLUSTERS_PER_MERGE 16
#define MIN_MERGES_PER_EPOCH 48
/* Below this much work per worker, synchronizing a row update costs more than it saves. */
#define MIN_NS_PER_WORKER 700

int64_t tl_columns_get_capacity(int64_t n_active) {
    return n_active + tl_max_i64(n_active / ACTIVE_CLUSTERS_PER_MERGE, MIN_MERGES_PER_EPOCH);
}

static int choose_worker_count(const tl_columns *columns) {
    double cost_ns = columns->n_items * (columns->source->pair_cost_ns + 0.2) +
                     (columns->n_ranks - columns->n_items);
    return (int)tl_max_f64(1, tl_min_f64(cost_ns / MIN_NS_PER_WORKER, columns->source->n_workers));
}

/* Chooses the epoch's layout and assigns a column to every rank. Writes previous_columns[new
 * column] = old column. */
static void assign_columns(tl_columns *columns, int32_t *previous_columns) {
    columns->first_new_rank = columns->n_ranks;
    columns->capacity = (int32_t)tl_columns_get_capacity(columns->n_ranks);
    columns->n_rows[columns->epoch] = 0;
    columns->creation_begins[columns->epoch] = columns->n_created;
    tl_block_cyclic layout = columns->layout =
        tl_block_cyclic_create(columns->capacity, choose_worker_count(columns));
    for (int32_t rank = 0; rank < columns->n_ranks;)
        for (int32_t column = tl_block_cyclic_get_column(layout, rank),
                     end = (int32_t)tl_min_i64(rank + layout.block_size, columns->n_ranks);
             rank < end; rank++, column++) {
            tl_cached_cluster *cluster =
                &columns->clusters[columns->slots[column] = columns->slots_by_rank[rank]];
            previous_columns[column] = cluster->column;
            cluster->rank = rank;
            cluster->column = column;
            columns->sizes[column] = cluster->size;
            columns->bounds[column] = cluster->bound;
            columns->rows[column] = cluster->row;
        }
}

void tl_columns_init(tl_columns *columns, const tl_source *source, const tl_linkage_params *params,
                     const int32_t *item_order) {
    tl_context *context = source->context;
    int64_t n = source->n_items, capacity = tl_columns_get_capacity(n);
    int64_t length = tl_block_cyclic_get_row_length(capacity);
    columns->source = source;
    columns->n_items = columns->n_ranks = columns->n_created = (int32_t)n;
    columns->epoch = 0;
    columns->slots = tl_context_alloc(context, length, sizeof(int32_t));
    columns->sizes = tl_context_alloc(context, length, sizeof(double));
    columns->rows = tl_context_alloc(context, length, sizeof(tl_cached_row));
    columns->bounds = tl_context_alloc(context, length, sizeof(double));
    columns->scratch_map = tl_context_alloc_zeroed(context, length, sizeof(int32_t));
    columns->clusters = tl_context_alloc(context, n, sizeof(tl_cached_cluster));
    columns->item_order = item_order ? item_order : tl_context_alloc_indices(context, n);
    columns->slots_by_rank = tl_context_alloc(context, capacity, sizeof(int32_t));
    columns->creation_indices = tl_context_alloc_indices(context, capacity);
    if (tl_context_has_failed(context))
        return;
    for (int64_t rank = 0; rank < n; rank++) {
        int32_t item = columns->item_order[rank];
        int32_t slot = params->tie_break_ids ? params->tie_break_ids[item] : item;
        columns->slots_by_rank[rank] = slot;
        columns->clusters[slot] = (tl_cached_cluster){
            .size = params->sizes ? params->sizes[item] : 1, .bound = -INFINITY};
    }
    assign_columns(columns, columns->scratch_map);
}

void tl_columns_merge(tl_columns *columns, int32_t x, int32_t y, int32_t target_slot,
                      tl_pair pair) {
    const tl_cached_cluster *a = &columns->clusters[x], *b = &columns->clusters[y];
    columns->slots_by_rank[a->rank] = columns->slots_by_rank[b->rank] = TL_INACTIVE_SLOT;
    columns->bounds[a->column] = columns->bounds[b->column] = -INFINITY;
    int32_t rank = columns->n_ranks++, column = tl_block_cyclic_get_column(columns->layout, rank);
    columns->slots_by_rank[rank] = target_slot;
    columns->creation_indices[rank] = columns->n_created++;
    columns->bounds[column] = -INFINITY;
    columns->clusters[target_slot] = (tl_cached_cluster){columns->clusters[target_slot].row,
                                                         columns->n_ranks,
                                                         columns->n_created,
                                                         rank,
                                                         column,
                                                         a->size + b->size,
                                                         -INFINITY,
                                                         pair};
}

/* Binary search of creation_indices. */
static int32_t count_ranks_created_before(const tl_columns *columns, int64_t creation_index) {
    int32_t low = 0;
    for (int32_t n = columns->n_ranks + 1; n > 1; n -= n / 2)
        low += columns->creation_indices[low + n / 2 - 1] < creation_index ? n / 2 : 0;
    return low;
}

int32_t tl_columns_count_valid_ranks(const tl_columns *columns, const tl_cached_cluster *cluster) {
    return !cluster->row.values ? 0
           : cluster->row.epoch == columns->epoch
               ? cluster->valid_rank_end
               : count_ranks_created_before(columns, cluster->valid_creation_end);
}

/* Composes an earlier epoch's map with previous_columns. Entries are unspecified for clusters that
 * did not exist in that epoch. */
static void compose_column_map(tl_columns *columns, int32_t epoch,
                               const int32_t *previous_columns) {
    int32_t *old_map = columns->epoch_column_maps[epoch], *new_map = columns->scratch_map;
    for (int worker = 0; worker < columns->layout.n_workers; worker++) {
        tl_range range = tl_block_cyclic_get_range(columns->layout, worker, 0, columns->n_ranks);
        for (int64_t column = range.begin; column < range.end; column++)
            new_map[column] = old_map[previous_columns[column]];
    }
    columns->epoch_column_maps[epoch] = new_map;
    columns->scratch_map = old_map;
}

void tl_columns_compact(tl_columns *columns) {
    int32_t *previous_columns = tl_context_alloc_zeroed(
        columns->source->context, tl_block_cyclic_get_row_length(columns->capacity),
        sizeof *previous_columns);
    if (!previous_columns)
        return;
    int32_t n_active = 0;
    for (int32_t rank = 0; rank < columns->n_ranks; rank++) {
        columns->creation_indices[n_active] = columns->creation_indices[rank];
        n_active +=
            (columns->slots_by_rank[n_active] = columns->slots_by_rank[rank]) != TL_INACTIVE_SLOT;
    }
    columns->n_ranks = n_active;
    columns->n_items = count_ranks_created_before(columns, columns->source->n_items);
    int32_t previous_epoch = columns->epoch++;
    assign_columns(columns, previous_columns);
    columns->epoch_column_maps[previous_epoch] = previous_columns;
    for (int32_t epoch = 0; epoch < previous_epoch; epoch++)
        if (columns->n_rows[epoch])
            compose_column_map(columns, epoch, previous_columns);
        else
            columns->epoch_column_maps[epoch] = NULL;
}
