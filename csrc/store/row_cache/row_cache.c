/* The row cache's queries and merges, and its memory bound. */
#include "store/row_cache/row_cache.h"

#include "store/row_cache/row_fill.h"

/* With fewer items all rows stay in the CPU cache, and reading them beats recomputation. */
#define MIN_ITEMS_FOR_PAIRS 2000

static int64_t get_row_length(int64_t n_active) {
    return tl_block_cyclic_get_row_length(tl_columns_get_capacity(n_active));
}

int64_t tl_row_cache_get_row_bytes(int64_t n_items) {
    return 8 * get_row_length(n_items);
}

/* At most n / 2 merged clusters are active at once, and the k-th of them needs k earlier merges, so
 * their rows are allocated at a mean of at most 3n / 4 active clusters. The epoch of a row began
 * with at most tl_columns_get_capacity of that many. */
static int64_t get_max_arena_bytes(int64_t n_items) {
    int64_t max_length = get_row_length(n_items);
    int64_t mean_length = get_row_length(tl_columns_get_capacity(n_items - n_items / 4) + 2) + 16;
    return 8 * (n_items / 2 * tl_min_i64(mean_length, max_length) +
                (tl_min_i64(TL_MAX_ITEM_ROWS, n_items) + 4) * max_length);
}

int64_t tl_row_cache_get_max_bytes(int64_t n_items) {
    return get_max_arena_bytes(n_items) +
           (n_items < MIN_ITEMS_FOR_PAIRS ? 0 : tl_pairs_get_max_map_bytes(n_items));
}

tl_neighbor tl_row_cache_find_nearest(tl_row_cache *cache, int32_t slot, tl_search_scope scope) {
    const tl_columns *columns = &cache->columns;
    if (!tl_row_cache_ensure_snapshot(cache, slot))
        return TL_NO_NEIGHBOR;
    return tl_row_cache_update_rows(cache, &slot, 1, scope,
                                    scope == TL_SCOPE_EARLIER ? columns->clusters[slot].rank + 1
                                                              : columns->n_ranks);
}

tl_row_view tl_row_cache_get_earlier_distances(tl_row_cache *cache, int32_t slot) {
    const tl_columns *columns = &cache->columns;
    const tl_cached_cluster *cluster = &columns->clusters[slot];
    if (!tl_row_cache_has_current_row(cache, cluster) || cluster->valid_rank_end <= cluster->rank)
        tl_row_cache_update_rows(cache, &slot, 1, TL_SCOPE_NONE, cluster->rank + 1);
    return (tl_row_view){cluster->row.values, columns->sizes, columns->slots, columns->layout,
                         tl_context_has_failed(cache->context) ? 0 : cluster->rank};
}

double tl_row_cache_get_distance(tl_row_cache *cache, int32_t slot, int32_t other_slot) {
    const tl_columns *columns = &cache->columns;
    const tl_cached_cluster *a = &columns->clusters[slot], *b = &columns->clusters[other_slot];
    const tl_cached_cluster *earlier = a->rank < b->rank ? a : b;
    const tl_cached_cluster *later = a->rank < b->rank ? b : a;
    if (tl_row_cache_is_item(cache, later))
        return tl_row_update_compute_distance(&cache->update, earlier->rank, later->rank);
    if (!later->row.values &&
        tl_row_cache_is_item(cache, earlier)) { /* `later` is a deferred pair */
        const tl_source *source = cache->update.source;
        double distances[2];
        source->ops->compute_indexed_distances(source, *tl_columns_get_item(columns, earlier->rank),
                                               later->pair.leaves, 2, distances);
        return tl_lance_williams_update(
            tl_linkage_params_make_merge(cache->params, 1, 1, later->pair.height), distances[0],
            distances[1], 1);
    }
    if (!later->row.values && !tl_row_cache_ensure_snapshot(cache, later == a ? slot : other_slot))
        return INFINITY;
    tl_cached_row row = later->row;
    if (row.epoch == columns->epoch)
        return row.values[earlier->column];
    return row.values[columns->epoch_column_maps[row.epoch][earlier->column]];
}

void tl_row_cache_set_bound(tl_row_cache *cache, int32_t slot, double bound) {
    tl_columns *columns = &cache->columns;
    columns->bounds[columns->clusters[slot].column] = columns->clusters[slot].bound = bound;
}

int64_t tl_row_cache_find_improved_bounds(tl_row_cache *cache, int32_t slot,
                                          tl_neighbor *improved) {
    tl_row_view row = tl_row_cache_get_earlier_distances(cache, slot);
    int64_t n_selected = 0, n_improved = 0;
    for (int partition = 0; row.n_ranks && partition < row.layout.n_workers; partition++) {
        tl_range range = tl_row_view_get_partition(row, partition);
        n_selected += cache->update.source->kernels->rows->select_below(
            row.distances + range.begin, -INFINITY, cache->columns.bounds + range.begin,
            range.end - range.begin, (int32_t)range.begin, improved + n_selected);
    }
    for (int64_t i = 0; i < n_selected; i++) { /* map columns to slots, and keep the lower slots */
        improved[n_improved] = (tl_neighbor){improved[i].distance, row.slots[improved[i].index]};
        n_improved += improved[n_improved].index < slot;
    }
    return n_improved;
}

/* Fills the rows that a merge of `slots` into slots[0] needs in advance if pairs are deferred. */
static void prepare_merge(tl_row_cache *cache, const int32_t *slots) {
    const tl_cached_cluster *target = &cache->columns.clusters[slots[0]];
    if (tl_row_cache_ensure_snapshot(cache, slots[0]) &&
        tl_row_cache_ensure_snapshot(cache, slots[1]) &&
        tl_row_cache_has_current_row(cache, target) &&
        target->valid_rank_end < cache->columns.n_ranks)
        tl_row_cache_update_rows(cache, slots, 1, TL_SCOPE_NONE, cache->columns.n_ranks);
}

tl_neighbor tl_row_cache_merge(tl_row_cache *cache, int32_t x, int32_t y, double height,
                               int32_t target_slot, tl_search_scope scope) {
    tl_columns *columns = &cache->columns;
    tl_row_update *update = &cache->update;
    /* Lance-Williams updates are symmetric in the two clusters, so either can come first. */
    int32_t slots[2] = {target_slot, target_slot == x ? y : x};
    tl_cached_cluster *target = &columns->clusters[slots[0]], *other = &columns->clusters[slots[1]];
    bool is_pair = tl_row_cache_is_item(cache, target) && tl_row_cache_is_item(cache, other);
    if (cache->defers_pairs && !is_pair)
        prepare_merge(cache, slots);
    update->merge = tl_linkage_params_make_merge(cache->params, target->size, other->size, height);
    update->merged_column = tl_block_cyclic_get_column(columns->layout, columns->n_ranks);
    update->pair = is_pair ? (tl_pair){{x, y}, height, columns->epoch} : (tl_pair){0};

    tl_neighbor nearest = TL_NO_NEIGHBOR;
    if (cache->defers_pairs && is_pair) {
        tl_row_cache_release_row(cache, target);
        update->fill_plans[0] = (tl_row_fill_plan){.column = target->column};
        update->fill_plans[1] = (tl_row_fill_plan){.column = other->column};
        update->target_slot = target_slot;
        tl_row_update_record_merge(update);
    } else {
        nearest = tl_row_cache_update_rows(cache, slots, 2, scope, columns->n_ranks);
    }
    if (tl_context_has_failed(cache->context))
        return nearest;

    tl_row_cache_release_row(cache, other);
    tl_columns_merge(columns, x, y, target_slot, update->pair);
    if (update->small_clusters)
        tl_small_clusters_merge(update->small_clusters, x, y, height, target_slot);
    if (columns->n_ranks == columns->capacity) {
        tl_columns_compact(columns);
        if (!tl_context_has_failed(cache->context))
            tl_row_update_begin_epoch(&cache->update);
    }
    double active_fraction = (double)--cache->n_active / (double)cache->update.source->n_items;
    tl_context_set_progress(cache->context,
                            1 - (1 - cache->progress_begin) * active_fraction * active_fraction);
    return nearest;
}

static tl_row_cache *create_cache(tl_source *source, const tl_linkage_params *params,
                                  const int32_t *item_order, double progress_begin) {
    tl_context *context = source->context;
    int64_t n = source->n_items;
    int64_t n_values = (params->row_buffer ? params->row_buffer_bytes : get_max_arena_bytes(n)) / 8;
    bool is_buffer_small =
        params->row_buffer && n_values <= 4 * TL_MAX_ITEM_ROWS * get_row_length(n);
    tl_row_cache *cache = tl_context_alloc(context, 1, sizeof *cache);
    if (!cache)
        return NULL;
    cache->context = context;
    cache->params = params;
    cache->progress_begin = progress_begin;
    cache->n_active = n;
    cache->arena = tl_arena_create(context, params->row_buffer, n_values, n + 4);
    cache->n_ring_writes = 0;
    cache->ring_size = is_buffer_small ? TL_MIN_ITEM_ROWS : TL_MAX_ITEM_ROWS;
    tl_columns_init(&cache->columns, source, params, item_order);
    cache->defers_pairs = item_order != NULL;
    if (tl_context_has_failed(context))
        return NULL;
    tl_small_clusters *small_clusters = !item_order && !params->sizes && n >= MIN_ITEMS_FOR_PAIRS
                                            ? tl_small_clusters_create(source, params)
                                            : NULL;
    tl_pairs *pairs =
        item_order || small_clusters ? tl_pairs_create(source, params, &cache->columns) : NULL;
    tl_row_update_init(&cache->update, source, params, &cache->columns, pairs, small_clusters);
    if (tl_context_has_failed(context))
        return NULL;
    tl_row_update_begin_epoch(&cache->update);
    return cache;
}

tl_row_cache *tl_row_cache_create(tl_source *source, const tl_linkage_params *params,
                                  double progress_begin) {
    return create_cache(source, params, NULL, progress_begin);
}

tl_row_cache *tl_row_cache_create_deferred(tl_source *source, const tl_linkage_params *params,
                                           const int32_t *item_order, double progress_begin) {
    return create_cache(source, params, item_order, progress_begin);
}
