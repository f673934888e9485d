/* Lazy Lance-Williams updates of neighbor lists, and certified nearest-neighbor search. */
#include "store/neighbors/neighbor_store.h"

#include "store/neighbors/members.h"
#include "util/sort.h"

#define NO_PARENT (-1)
/* A sweep is about 50 times cheaper per pair than computing cluster distances one by one. For each
 * member of its cluster, a search may therefore evaluate only MIN_PAIR_BUDGET pairs, plus
 * PAIR_BUDGET_PER_ITEM per item of the data. These values can affect how ties are resolved. */
#define PAIR_BUDGET_PER_ITEM 0.0005
#define MIN_PAIR_BUDGET 64

/* An entry's index is a cluster id if its distance is exact, and ~id if it is a lower bound. */
TL_INLINE int32_t get_cluster_id(tl_neighbor entry) {
    return entry.index < 0 ? ~entry.index : entry.index;
}

typedef struct {
    tl_neighbor *entries; /* all below `bound`; they may refer to clusters that have since merged */
    int32_t count, capacity;
    double bound;
    tl_member_list members;
} cluster_state;

typedef struct {
    int32_t children[2];
    double sizes[2], height;
} merge_record;

typedef struct {
    uint16_t *entry_indices; /* by cluster id: its index in `buffer`, or 0 for none */
    tl_neighbor *buffer;     /* index 0 is unused */
    uint8_t *pending_counts; /* by cluster id: children whose entries have yet to reach it */
} workspace;

struct tl_neighbor_store {
    tl_members members;
    tl_method method;
    int32_t n_initial, n_clusters;
    int32_t *parents, *tie_break_ids; /* by cluster id; an active cluster has NO_PARENT */
    int32_t *storage_indices;         /* by cluster id: its index in `clusters` */
    cluster_state *clusters;
    merge_record *merge_records; /* by merge */
    workspace *workspaces;       /* by worker */
};

static cluster_state *get_cluster(const tl_neighbor_store *store, int32_t id) {
    return &store->clusters[store->storage_indices[id]];
}

/* A sweep over singletons yields distances between items. Scales them to Ward's distances between
 * sets of duplicates, whose variance is 0. The bound is scaled for the smallest size, 1. */
static void apply_ward_weights(tl_neighbor_store *store, cluster_state *cluster) {
    const double *sizes = store->members.cluster_set->sizes;
    int32_t n = 0;
    cluster->bound *= tl_ward_compute_distance(1, cluster->members.size, 0, 1, 0);
    for (int32_t i = 0; i < cluster->count; i++) {
        cluster->entries[n] = cluster->entries[i];
        double size = sizes[cluster->entries[n].index];
        cluster->entries[n].distance *=
            tl_ward_compute_distance(1, cluster->members.size, 0, size, 0);
        n += cluster->entries[n].distance < cluster->bound;
    }
    cluster->count = n;
}

tl_neighbor_store *tl_neighbor_store_create(tl_source *source, const tl_cluster_set *cluster_set,
                                            const int32_t *tie_break_ids,
                                            const tl_neighbor_lists *lists, bool is_resumed) {
    tl_context *context = source->context;
    tl_neighbor_store *store = tl_context_alloc(context, 1, sizeof *store);
    if (!store)
        return NULL;
    int64_t n = cluster_set->n_clusters, max_capacity = 0;
    for (int64_t i = 0; i < n; i++)
        max_capacity = tl_max_i64(max_capacity, lists->offsets[i + 1] - lists->offsets[i]);
    *store = (tl_neighbor_store){
        tl_members_create(source, cluster_set),
        cluster_set->method,
        (int32_t)n,
        (int32_t)n,
        .parents = tl_context_alloc(context, 2 * n, sizeof(int32_t)),
        .tie_break_ids = tl_context_alloc(context, 2 * n, sizeof(int32_t)),
        .storage_indices = tl_context_alloc_indices(context, 2 * n),
        .clusters = tl_context_alloc(context, n, sizeof(cluster_state)),
        .merge_records = tl_context_alloc(context, n, sizeof(merge_record)),
        .workspaces = tl_context_alloc(context, source->n_workers, sizeof(workspace))};
    for (int worker = 0; worker < source->n_workers && store->workspaces; worker++)
        store->workspaces[worker] =
            (workspace){tl_context_alloc_zeroed(context, 2 * n, sizeof(uint16_t)),
                        tl_context_alloc(context, 3 * max_capacity + 2, sizeof(tl_neighbor)),
                        tl_context_alloc_zeroed(context, 2 * n, sizeof(uint8_t))};
    for (int32_t i = 0; i < n && tl_context_poll(context, 50); i++) {
        store->parents[i] = NO_PARENT;
        store->tie_break_ids[i] = tie_break_ids[i];
        store->clusters[i] =
            (cluster_state){lists->entries + lists->offsets[i], lists->counts[i],
                            (int32_t)(lists->offsets[i + 1] - lists->offsets[i]), lists->bounds[i],
                            tl_members_get_initial_list(&store->members, i)};
        if (cluster_set->method == TL_WARD && tl_cluster_set_is_all_singletons(cluster_set) &&
            !is_resumed)
            apply_ward_weights(store, &store->clusters[i]);
    }
    return tl_context_has_failed(context) ? NULL : store;
}

bool tl_neighbor_store_is_active(const tl_neighbor_store *store, int32_t id) {
    return store->parents[id] == NO_PARENT;
}

int32_t tl_neighbor_store_get_tie_break_id(const tl_neighbor_store *store, int32_t id) {
    return store->tie_break_ids[id];
}

/* Removes and returns the buffered entry for `id`, or returns `bound` as a lower bound if none. */
static tl_neighbor take_entry(workspace scratch, int32_t id, double bound) {
    int32_t index = scratch.entry_indices[id];
    scratch.entry_indices[id] = 0;
    return index ? scratch.buffer[index] : (tl_neighbor){bound, ~id};
}

/* Returns the entry for cluster `id` by the Lance-Williams update. It is exact if both p and q
 * are. */
static tl_neighbor merge_entries(tl_merge_params merge, tl_neighbor p, tl_neighbor q, double size,
                                 int32_t id) {
    return (tl_neighbor){tl_lance_williams_update(merge, tl_max_f64(p.distance, merge.height),
                                                  tl_max_f64(q.distance, merge.height), size),
                         p.index >= 0 && q.index >= 0 ? id : ~id};
}

/* Replaces a list's entries for merged clusters by entries for their active ancestors. Each stale
 * entry moves up the merge tree with one update per level. If both children of a cluster have
 * entries, the first to arrive is buffered until the second does. */
static void apply_pending_merges(const tl_neighbor_store *store, workspace scratch,
                                 cluster_state *cluster) {
    const int32_t *parents = store->parents;
    int32_t n_active = 0, n_stale = 0, n_steps = cluster->count;
    /* The lookups miss the cache. In a loop of their own, no store address depends on them, so they
     * overlap. */
    for (int32_t first = 0; first < n_steps; first += 64) {
        int32_t n = (int32_t)tl_min_i64(64, n_steps - first);
        const tl_neighbor *entries = cluster->entries + first;
        uint64_t active_mask = 0;
        for (int32_t i = n; i--;)
            active_mask = 2 * active_mask + (parents[get_cluster_id(entries[i])] == NO_PARENT);
        for (uint64_t mask = ~active_mask & UINT64_MAX >> (64 - n); mask; mask &= mask - 1)
            scratch.buffer[++n_stale] = entries[__builtin_ctzll(mask)];
        for (; active_mask; active_mask &= active_mask - 1)
            cluster->entries[n_active++] = entries[__builtin_ctzll(active_mask)];
    }
    for (int32_t i = 1; i <= n_stale; i++)
        for (int32_t id = parents[get_cluster_id(scratch.buffer[i])];
             id != NO_PARENT && !scratch.pending_counts[id]++; id = parents[id])
            __builtin_prefetch(&store->merge_records[id - store->n_initial]);
    for (int32_t i = 1; i <= n_stale; i++) {
        tl_neighbor entry = scratch.buffer[i];
        for (int32_t child = get_cluster_id(entry), id;; child = id, n_steps++) {
            if ((id = parents[child]) == NO_PARENT) {
                cluster->entries[n_active] = entry;
                n_active += entry.distance < cluster->bound;
                break;
            }
            if (--scratch.pending_counts[id]) {
                scratch.buffer[scratch.entry_indices[child] = (uint16_t)i] = entry;
                break;
            }
            const merge_record *record = &store->merge_records[id - store->n_initial];
            int side = record->children[1] == child;
            entry =
                merge_entries((tl_merge_params){store->method, record->sizes[side],
                                                record->sizes[!side], record->height},
                              entry, take_entry(scratch, record->children[!side], cluster->bound),
                              cluster->members.size, id);
        }
    }
    cluster->count = n_active;
    tl_context_poll(store->members.source->context, 10.0 * n_steps);
}

static double count_member_pairs(const cluster_state *a, const cluster_state *b) {
    return (double)a->members.n_members * b->members.n_members;
}

static double get_pair_budget(const tl_neighbor_store *store, const cluster_state *cluster) {
    const tl_cluster_set *set = store->members.cluster_set;
    return (MIN_PAIR_BUDGET + PAIR_BUDGET_PER_ITEM * (double)set->offsets[set->n_clusters]) *
           cluster->members.n_members;
}

tl_neighbor tl_neighbor_store_find_nearest(tl_neighbor_store *store, int worker, int32_t id,
                                           double max_height) {
    cluster_state *cluster = get_cluster(store, id);
    apply_pending_merges(store, store->workspaces[worker], cluster);
    for (double pair_budget = get_pair_budget(store, cluster); cluster->count;) {
        tl_neighbor *nearest = cluster->entries;
        for (tl_neighbor *entry = nearest + 1; entry < cluster->entries + cluster->count; entry++)
            if (entry->distance <= nearest->distance &&
                (entry->distance < nearest->distance ||
                 store->tie_break_ids[get_cluster_id(*entry)] <
                     store->tie_break_ids[get_cluster_id(*nearest)]))
                nearest = entry;
        if (nearest->distance <= max_height && nearest->index >= 0)
            return *nearest;
        const cluster_state *other = get_cluster(store, get_cluster_id(*nearest));
        if (nearest->distance > max_height ||
            (pair_budget -= count_member_pairs(cluster, other) + cluster->count / 16.0) < 0)
            return (tl_neighbor){nearest->distance, TL_NEIGHBOR_UNKNOWN};
        *nearest = (tl_neighbor){tl_members_compute_distance(&store->members, &cluster->members,
                                                             &other->members, cluster->bound),
                                 get_cluster_id(*nearest)};
        if (!(nearest->distance < cluster->bound))
            *nearest = cluster->entries[--cluster->count];
    }
    return (tl_neighbor){cluster->bound, TL_NEIGHBOR_UNKNOWN};
}

/* Returns a lower bound on the merged cluster's distance to any cluster in neither list, from the
 * lists' bounds p and q. Only Ward's update depends on that cluster's size, and monotonically, so
 * the two extreme sizes suffice. */
static double merge_bounds(tl_merge_params merge, double p, double q) {
    p = tl_max_f64(p, merge.height);
    q = tl_max_f64(q, merge.height);
    return tl_min_f64(tl_lance_williams_update(merge, p, q, 1),
                      tl_lance_williams_update(merge, p, q, 1e18));
}

void tl_neighbor_store_export_lists(const tl_neighbor_store *store,
                                    const tl_neighbor_lists *lists) {
    memset(lists->counts, 0, (size_t)store->n_initial * sizeof *lists->counts);
    for (int32_t id = 0; id < store->n_clusters; id++)
        if (store->parents[id] == NO_PARENT) {
            lists->counts[store->storage_indices[id]] = get_cluster(store, id)->count;
            lists->bounds[store->storage_indices[id]] = get_cluster(store, id)->bound;
        }
}

/* A merged cluster reuses the storage of the child whose list has the larger capacity. */
static int32_t choose_storage_index(const tl_neighbor_store *store, int32_t a, int32_t b) {
    bool is_a_larger = get_cluster(store, a)->capacity >= get_cluster(store, b)->capacity;
    return store->storage_indices[is_a_larger ? a : b];
}

int32_t tl_neighbor_store_commit_merge(tl_neighbor_store *store, int32_t a, int32_t b,
                                       double height) {
    const cluster_state *x = get_cluster(store, a), *y = get_cluster(store, b);
    int32_t id = store->n_clusters++;
    store->parents[a] = store->parents[b] = id;
    store->parents[id] = NO_PARENT;
    store->tie_break_ids[id] =
        (int32_t)tl_min_i64(store->tie_break_ids[a], store->tie_break_ids[b]);
    store->storage_indices[id] = choose_storage_index(store, a, b);
    store->merge_records[id - store->n_initial] =
        (merge_record){{a, b}, {x->members.size, y->members.size}, height};
    get_cluster(store, id)->members =
        tl_members_merge(&store->members, &x->members, &y->members, height);
    return id;
}

void tl_neighbor_store_merge_lists(tl_neighbor_store *store, int worker, int32_t a, int32_t b,
                                   double height) {
    workspace scratch = store->workspaces[worker];
    cluster_state *x = get_cluster(store, a), *y = get_cluster(store, b);
    apply_pending_merges(store, scratch, x);
    apply_pending_merges(store, scratch, y);
    tl_merge_params merge = {store->method, x->members.size, y->members.size, height};
    double bound = merge_bounds(merge, x->bound, y->bound);

    /* Buffer y's entries for lookup by cluster id. The merged list follows them in the buffer. */
    for (int32_t i = 0; i < y->count; i++)
        scratch.buffer[scratch.entry_indices[get_cluster_id(y->entries[i])] = (uint16_t)(i + 1)] =
            y->entries[i];
    tl_neighbor *merged = scratch.buffer + 1 + y->count;
    int32_t n = 0;
    for (int32_t i = 0; i < x->count + y->count; i++) {
        bool is_from_x = i < x->count;
        int32_t id = get_cluster_id(is_from_x ? x->entries[i] : y->entries[i - x->count]);
        if (!is_from_x && !scratch.entry_indices[id])
            continue;
        tl_neighbor p = is_from_x ? x->entries[i] : (tl_neighbor){x->bound, ~id},
                    q = take_entry(scratch, id, y->bound);
        double size = store->method == TL_WARD ? get_cluster(store, id)->members.size : 1;
        merged[n] = merge_entries(merge, p, q, size, id);
        n += merged[n].distance < bound && id != a && id != b;
    }

    cluster_state *cluster = &store->clusters[choose_storage_index(store, a, b)];
    cluster->bound = bound;
    cluster->count =
        (int32_t)tl_neighbors_select_nearest(merged, n, cluster->capacity, &cluster->bound);
    memcpy(cluster->entries, merged, (size_t)cluster->count * sizeof *merged);
}
