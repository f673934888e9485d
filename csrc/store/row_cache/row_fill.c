/* Allocates and evicts the cached rows, and plans the row updates that row_update.c executes. */
#include "store/row_cache/row_fill.h"

void tl_row_cache_release_row(tl_row_cache *cache, tl_cached_cluster *cluster) {
    if (cluster->row.values) {
        cache->columns.n_rows[cluster->row.epoch]--;
        tl_arena_release(&cache->arena, cluster->row.values);
        cluster->row.values = NULL;
    }
}

/* Adds `slot` to the item ring, evicting the oldest row that is not one of the 1 or 2 `pinned`. */
static void admit_item(tl_row_cache *cache, int32_t slot, const int32_t *pinned, int n_pinned) {
    for (;;) {
        bool is_full = cache->n_ring_writes >= cache->ring_size;
        int32_t *entry = &cache->item_ring[cache->n_ring_writes++ & (cache->ring_size - 1)];
        if (is_full && (*entry == pinned[0] || *entry == pinned[n_pinned - 1]))
            continue;
        if (is_full && tl_row_cache_is_item(cache, &cache->columns.clusters[*entry]))
            tl_row_cache_release_row(cache, &cache->columns.clusters[*entry]);
        *entry = slot;
        return;
    }
}

static double *acquire_buffer(tl_row_cache *cache) {
    const tl_columns *columns = &cache->columns;
    return tl_arena_acquire(&cache->arena, tl_block_cyclic_get_row_length(columns->capacity),
                            columns->layout.n_workers);
}

/* A row is a snapshot if it was filled up to the clusters that existed when its epoch began: the
 * leaves of every pair that it lacks were then active. A merge cannot read the snapshot that it
 * overwrites, because a pair and its leaves can belong to different workers. */
static tl_pair_origin choose_pair_origin(const tl_row_cache *cache,
                                         const tl_cached_cluster *cluster, int32_t rank_end,
                                         bool is_overwritten) {
    const tl_columns *columns = &cache->columns;
    if (!cache->update.pairs || rank_end < columns->first_new_rank)
        return TL_PAIRS_FROM_THEIR_ROWS;
    if (!cluster->row.values)
        return TL_PAIRS_FROM_SOURCE;
    if (!is_overwritten &&
        cluster->valid_creation_end >= columns->creation_begins[cluster->row.epoch])
        return TL_PAIRS_FROM_SNAPSHOT;
    bool has_only_items = cluster->valid_creation_end <= cache->update.source->n_items;
    return has_only_items ? TL_PAIRS_FROM_SOURCE : TL_PAIRS_FROM_THEIR_ROWS;
}

/* Acquires a new buffer unless the cluster has a row in the current epoch's layout. */
static tl_row_fill_plan plan_row_fill(tl_row_cache *cache, const tl_cached_cluster *cluster,
                                      int32_t rank_end, bool is_merge_target) {
    const tl_columns *columns = &cache->columns;
    tl_cached_row row = cluster->row;
    bool is_current = tl_row_cache_has_current_row(cache, cluster);
    return (tl_row_fill_plan){
        is_current ? row.values : acquire_buffer(cache),
        is_current ? NULL : row.values,
        row.epoch,
        tl_columns_count_valid_ranks(columns, cluster),
        cluster->column,
        tl_row_cache_is_item(cache, cluster) ? *tl_columns_get_item(columns, cluster->rank) : -1,
        choose_pair_origin(cache, cluster, rank_end, is_current && is_merge_target),
        cluster->size};
}

/* Records that `values` now holds the cluster's distances to the ranks below rank_end. */
static void commit_row_fill(tl_row_cache *cache, tl_cached_cluster *cluster, double *values,
                            int32_t rank_end) {
    tl_columns *columns = &cache->columns;
    if (cluster->row.values != values) {
        tl_row_cache_release_row(cache, cluster);
        cluster->row = (tl_cached_row){values, columns->epoch};
        columns->n_rows[columns->epoch]++;
    } else if (cluster->valid_rank_end >= rank_end) {
        return;
    }
    cluster->valid_rank_end = rank_end;
    cluster->valid_creation_end = columns->creation_indices[rank_end - 1] + 1;
}

/* Runs the update whose fill plans are set, unless the context has failed. */
static tl_neighbor run_update(tl_row_cache *cache, tl_row_operation operation, int8_t n_fill_plans,
                              tl_search_scope scope, int32_t rank_end) {
    tl_row_update *update = &cache->update;
    if (tl_context_has_failed(cache->context))
        return TL_NO_NEIGHBOR;
    update->operation = operation;
    update->n_fill_plans = n_fill_plans;
    update->should_search = scope != TL_SCOPE_NONE;
    update->min_index_exclusive =
        scope == TL_SCOPE_HIGHER_SLOTS ? update->target_slot : TL_INACTIVE_SLOT;
    update->rank_end = rank_end;
    tl_neighbor nearest = tl_row_update_run(update);
    return tl_context_poll(cache->context, 0.2 * rank_end) ? nearest : TL_NO_NEIGHBOR;
}

tl_neighbor tl_row_cache_update_rows(tl_row_cache *cache, const int32_t *slots, int8_t n_slots,
                                     tl_search_scope scope, int32_t rank_end) {
    tl_cached_cluster *clusters = cache->columns.clusters;
    tl_row_fill_plan plans[2] = {0};
    for (int r = 0; r < n_slots; r++) {
        if (!clusters[slots[r]].row.values)
            admit_item(cache, slots[r], slots, n_slots);
        plans[r] = plan_row_fill(cache, &clusters[slots[r]], rank_end, n_slots == 2 && r == 0);
    }
    if (tl_context_has_failed(cache->context))
        return TL_NO_NEIGHBOR;
    memcpy(cache->update.fill_plans, plans, sizeof plans);
    cache->update.target_slot = slots[0];
    tl_neighbor nearest = run_update(cache, n_slots == 2 ? TL_ROW_CREATE_CLUSTER : TL_ROW_FILL_ONLY,
                                     n_slots, scope, rank_end);
    for (int r = 0; r < n_slots; r++)
        commit_row_fill(cache, &clusters[slots[r]], plans[r].values, rank_end);
    return nearest;
}

/* Gives a deferred pair its row, by merging its leaves' rows as they were when it was created. */
static void build_pair_row(tl_row_cache *cache, tl_cached_cluster *cluster) {
    const tl_columns *columns = &cache->columns;
    tl_row_update *update = &cache->update;
    tl_row_fill_plan *plans = update->fill_plans;
    update->pair = cluster->pair;
    update->merge = tl_linkage_params_make_merge(cache->params, 1, 1, cluster->pair.height);
    update->merged_column = cluster->column;
    for (int k = 0; k < 2; k++)
        plans[k] = (tl_row_fill_plan){.values = acquire_buffer(cache),
                                      .old_epoch = columns->epoch,
                                      .column = -1,
                                      .item = cluster->pair.leaves[k],
                                      .pair_origin = TL_PAIRS_FROM_SOURCE,
                                      .size = 1};
    if (cluster->pair.epoch == columns->epoch) {
        /* Each pass reads item columns that other workers wrote, or would overwrite. */
        for (int pass = 0; pass < 2; pass++) {
            int32_t rank_end = pass == 0 ? columns->first_new_rank : cluster->rank;
            run_update(cache, TL_ROW_FILL_ONLY, 2, TL_SCOPE_NONE, rank_end);
            plans[0].valid_rank_end = plans[1].valid_rank_end = rank_end;
            plans[0].pair_origin = plans[1].pair_origin = TL_PAIRS_FROM_SNAPSHOT;
        }
    }
    run_update(cache, TL_ROW_BUILD_PAIR, 2, TL_SCOPE_NONE, cluster->rank);
    if (tl_context_has_failed(cache->context))
        return;
    plans[0].values[cluster->column] = INFINITY;
    commit_row_fill(cache, cluster, plans[0].values,
                    (int32_t)tl_max_i64(cluster->rank + 1, columns->first_new_rank));
    tl_arena_release(&cache->arena, plans[1].values);
}

bool tl_row_cache_ensure_snapshot(tl_row_cache *cache, int32_t slot) {
    tl_cached_cluster *cluster = &cache->columns.clusters[slot];
    if (cache->defers_pairs && !cluster->row.values) {
        if (tl_row_cache_is_item(cache, cluster))
            tl_row_cache_update_rows(cache, &slot, 1, TL_SCOPE_NONE, cache->columns.first_new_rank);
        else
            build_pair_row(cache, cluster);
    }
    return !tl_context_has_failed(cache->context);
}
