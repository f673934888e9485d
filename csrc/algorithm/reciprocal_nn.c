/* Performs the merges that neighbor lists can certify.
 *
 * With a reducible method, two reciprocal nearest neighbors merge in the final tree regardless of
 * other merges (Murtagh 1983). A deferred cluster therefore blocks only the clusters whose nearest
 * neighbor it is, and sorting all merges by height restores the closest-pair order.
 *
 * At first there are many reciprocal pairs, and each iteration merges all of them in parallel. When
 * an iteration finds few, nearest-neighbor chains find the rest sequentially. */
#include "algorithm/algorithms.h"
#include "runtime/system.h"
#include "store/neighbors/neighbor_store.h"

/* The two lists of a pair compute its distance in different orders. Within this relative difference
 * the two values count as equal. */
#define TIE_TOLERANCE 1e-13
#define CLUSTERS_PER_CLOCK_READ 256 /* amortizes reading the clock */
/* A search takes 1 us in the first iteration, and up to 80 us in the last ones, which have only a
 * few hundred searches. Small tasks keep all workers busy there. */
#define CLUSTERS_PER_TASK 16
#define SEARCH_COST_NS 10000
/* The parallel phase ends when an iteration needs more searches, or scans more clusters, per merge
 * than these limits. For comparison, an NN-chain needs three searches per merge. */
#define MAX_SEARCHES_PER_MERGE 8
#define MAX_CLUSTERS_PER_MERGE 256

typedef struct {
    tl_source *source;
    tl_context *context;
    tl_neighbor_store *store;
    double max_height;
    tl_neighbor *nearest; /* by cluster id; see tl_merge_state */
    bool *is_reserved;    /* by cluster id: paired in this iteration, or on the chain */
    tl_merge *merges;
    int64_t n_initial, n_merges;

    int32_t *eligible; /* ascending ids: a superset of the active clusters that are not deferred */
    int32_t *worklist; /* the cluster ids that the workers process next */
    int64_t n_eligible, worklist_size;

    tl_neighbor *chain; /* cluster ids, each with its distance from the previous link */
    int64_t chain_length;
} rnn_state;

static bool is_at_most(double distance, double bound) {
    return distance <= bound + TIE_TOLERANCE * fabs(bound);
}

static bool is_eligible(const rnn_state *rnn, int32_t id) {
    return tl_neighbor_store_is_active(rnn->store, id) &&
           rnn->nearest[id].index != TL_NEIGHBOR_UNKNOWN;
}

static bool needs_search(const rnn_state *rnn, int32_t id) {
    int32_t neighbor = rnn->nearest[id].index;
    return neighbor == TL_NEIGHBOR_UNSEARCHED ||
           (neighbor >= 0 && !tl_neighbor_store_is_active(rnn->store, neighbor));
}

static tl_neighbor find_nearest(rnn_state *rnn, int worker, int32_t id, double max_height) {
    tl_neighbor nearest = tl_neighbor_store_find_nearest(rnn->store, worker, id, max_height);
    if (isnan(nearest.distance))
        tl_context_set_error(rnn->context, TL_NOT_FINITE);
    return nearest;
}

/* Returns true if `current` precedes `candidate` in (distance, tie-break id) order. */
static bool has_closer_neighbor(const rnn_state *rnn, tl_neighbor current, tl_neighbor candidate) {
    return current.index >= 0 &&
           tl_neighbor_is_closer(
               (tl_neighbor){current.distance,
                             tl_neighbor_store_get_tie_break_id(rnn->store, current.index)},
               (tl_neighbor){candidate.distance,
                             tl_neighbor_store_get_tie_break_id(rnn->store, candidate.index)});
}

/* Records a merge whose lists have been merged already. Returns the new cluster's id. */
static int32_t commit_merge(rnn_state *rnn, int32_t a, int32_t b, double height) {
    rnn->merges[rnn->n_merges++] =
        (tl_merge){tl_neighbor_store_get_tie_break_id(rnn->store, a),
                   tl_neighbor_store_get_tie_break_id(rnn->store, b), height, 0};
    return tl_neighbor_store_commit_merge(rnn->store, a, b, height);
}

static void run_search_task(void *user_data, int64_t task, int worker) {
    rnn_state *rnn = user_data;
    int64_t begin = task * CLUSTERS_PER_TASK,
            end = tl_min_i64(begin + CLUSTERS_PER_TASK, rnn->worklist_size);
    for (int64_t i = begin; i < end && !tl_context_has_failed(rnn->context); i++)
        rnn->nearest[rnn->worklist[i]] =
            find_nearest(rnn, worker, rnn->worklist[i], rnn->max_height);
}

static void run_list_merge_task(void *user_data, int64_t task, int worker) {
    rnn_state *rnn = user_data;
    int64_t begin = task * CLUSTERS_PER_TASK,
            end = tl_min_i64(begin + CLUSTERS_PER_TASK, rnn->worklist_size);
    for (int64_t i = begin; i < end && !tl_context_has_failed(rnn->context); i++) {
        tl_neighbor neighbor = rnn->nearest[rnn->worklist[i]];
        tl_neighbor_store_merge_lists(rnn->store, worker, rnn->worklist[i], neighbor.index,
                                      neighbor.distance);
    }
}

static void process_worklist(rnn_state *rnn, tl_task_fn task) {
    int64_t n_workers =
        tl_context_choose_worker_count(rnn->context, (double)rnn->worklist_size * SEARCH_COST_NS);
    tl_context_run_tasks(rnn->context, (int)tl_min_i64(n_workers, rnn->source->n_workers),
                         tl_ceil_div(rnn->worklist_size, CLUSTERS_PER_TASK), task, rnn);
}

/* Fills the worklist with one cluster of each pair of reciprocal nearest neighbors. */
static void find_reciprocal_pairs(rnn_state *rnn) {
    rnn->worklist_size = 0;
    for (const int32_t *a = rnn->eligible; a < rnn->eligible + rnn->n_eligible; a++) {
        tl_neighbor b = rnn->nearest[*a];
        if (b.index < 0 || rnn->is_reserved[*a] || rnn->is_reserved[b.index])
            continue;
        tl_neighbor reverse = rnn->nearest[b.index];
        if (is_at_most(b.distance, reverse.distance) &&
            (reverse.index == *a ||
             !has_closer_neighbor(rnn, reverse, (tl_neighbor){b.distance, *a}))) {
            rnn->is_reserved[*a] = rnn->is_reserved[b.index] = true;
            rnn->worklist[rnn->worklist_size++] = *a;
        }
    }
}

/* Merges all current reciprocal pairs. Returns whether another iteration is profitable. */
static bool run_parallel_iteration(rnn_state *rnn) {
    int64_t n_eligible = rnn->worklist_size = 0;
    for (int64_t i = 0; i < rnn->n_eligible; i++)
        if (is_eligible(rnn, rnn->eligible[i])) {
            int32_t id = rnn->eligible[n_eligible++] = rnn->worklist[rnn->worklist_size] =
                rnn->eligible[i];
            rnn->worklist_size += needs_search(rnn, id);
        }
    rnn->n_eligible = n_eligible;
    int64_t n_searches = rnn->worklist_size;
    process_worklist(rnn, run_search_task);
    if (tl_context_has_failed(rnn->context))
        return false;
    find_reciprocal_pairs(rnn);
    process_worklist(rnn, run_list_merge_task);
    for (int64_t i = 0; i < rnn->worklist_size && tl_context_poll(rnn->context, 100); i++) {
        tl_neighbor neighbor = rnn->nearest[rnn->worklist[i]];
        rnn->eligible[rnn->n_eligible++] =
            commit_merge(rnn, rnn->worklist[i], neighbor.index, neighbor.distance);
    }
    return rnn->worklist_size * MAX_SEARCHES_PER_MERGE > n_searches &&
           rnn->worklist_size * MAX_CLUSTERS_PER_MERGE > n_eligible;
}

static void push_link(rnn_state *rnn, tl_neighbor link) {
    rnn->chain[rnn->chain_length++] = link;
    rnn->is_reserved[link.index] = true;
}

static tl_neighbor pop_link(rnn_state *rnn) {
    rnn->is_reserved[rnn->chain[--rnn->chain_length].index] = false;
    return rnn->chain[rnn->chain_length];
}

/* Defers the tip, whose distance to any cluster is at least `bound`, and with it every link. */
static void defer_chain(rnn_state *rnn, double bound) {
    while (rnn->chain_length) {
        tl_neighbor link = pop_link(rnn);
        rnn->nearest[link.index] = (tl_neighbor){bound, TL_NEIGHBOR_UNKNOWN};
        bound = link.distance;
    }
}

/* Extends the chain, merges its last two links, or defers it. */
static void advance_chain(rnn_state *rnn) {
    tl_neighbor tip = rnn->chain[rnn->chain_length - 1];
    tl_neighbor next =
        needs_search(rnn, tip.index)
            ? find_nearest(rnn, 0, tip.index, tl_min_f64(rnn->max_height, tip.distance))
            : rnn->nearest[tip.index];
    bool has_predecessor = rnn->chain_length > 1;
    if (next.index >= 0 && !rnn->is_reserved[next.index] &&
        (!has_predecessor ||
         has_closer_neighbor(
             rnn, next, (tl_neighbor){tip.distance, rnn->chain[rnn->chain_length - 2].index}))) {
        push_link(rnn, next);
    } else if (has_predecessor && is_at_most(tip.distance, next.distance)) {
        pop_link(rnn);
        int32_t neighbor = pop_link(rnn).index;
        tl_neighbor_store_merge_lists(rnn->store, 0, neighbor, tip.index, tip.distance);
        commit_merge(rnn, neighbor, tip.index, tip.distance);
    } else {
        defer_chain(rnn, next.distance);
    }
}

/* Restores the store's clusters from the merges of earlier calls. */
static void replay_merges(rnn_state *rnn, const int32_t *tie_break_ids) {
    int32_t *cluster_ids = tl_context_alloc(rnn->context, rnn->n_initial, sizeof *cluster_ids);
    for (int32_t id = 0; cluster_ids && id < rnn->n_initial; id++)
        cluster_ids[tie_break_ids[id]] = id;
    for (int64_t k = 0; k < rnn->n_merges && tl_context_poll(rnn->context, 100); k++) {
        int32_t a = (int32_t)rnn->merges[k].first, b = (int32_t)rnn->merges[k].second;
        cluster_ids[tl_min_i64(a, b)] = tl_neighbor_store_commit_merge(
            rnn->store, cluster_ids[a], cluster_ids[b], rnn->merges[k].height);
    }
}

/* Continues from `next`, a tl_merge_state.next_cluster, and returns the new value of that field. */
static int64_t resume_merging(rnn_state *rnn, int64_t next, double deadline) {
    rnn->n_eligible = rnn->n_initial + rnn->n_merges;
    for (bool should_continue = next <= 0; should_continue;) {
        tl_context_set_progress(rnn->context, (double)rnn->n_merges / (double)rnn->n_initial);
        if ((should_continue = run_parallel_iteration(rnn)) && tl_clock_get_seconds() >= deadline)
            return TL_PARALLEL_PHASE;
    }
    int32_t id = (int32_t)tl_max_i64(next, 0);
    while (id < rnn->n_initial + rnn->n_merges && !tl_context_has_failed(rnn->context)) {
        tl_context_set_progress(rnn->context, (double)rnn->n_merges / (double)rnn->n_initial);
        while (is_eligible(rnn, id) && !tl_context_has_failed(rnn->context)) {
            push_link(rnn, (tl_neighbor){INFINITY, id});
            while (rnn->chain_length && tl_context_poll(rnn->context, 50))
                advance_chain(rnn);
        }
        if (++id % CLUSTERS_PER_CLOCK_READ == 0 && tl_clock_get_seconds() >= deadline)
            break;
    }
    return id;
}

void tl_reciprocal_nn_run(tl_source *source, const tl_cluster_set *cluster_set,
                          const int32_t *tie_break_ids, const tl_neighbor_lists *lists,
                          double max_height, tl_merge_state *state, tl_merge *merges,
                          double *lower_bounds) {
    tl_context *context = source->context;
    int64_t n = cluster_set->n_clusters;
    bool is_resumed = state->next_cluster != 0;
    double deadline = tl_clock_get_seconds() + state->timeout_seconds;
    rnn_state rnn = {
        source,
        context,
        tl_neighbor_store_create(source, cluster_set, tie_break_ids, lists, is_resumed),
        max_height,
        state->nearest,
        .is_reserved = tl_context_alloc_zeroed(context, 2 * n, sizeof(bool)),
        .merges = merges,
        .n_initial = n,
        .n_merges = state->n_merges,
        .eligible = tl_context_alloc_indices(context, 2 * n),
        .worklist = tl_context_alloc(context, n, sizeof(int32_t)),
        .chain = tl_context_alloc(context, n, sizeof(tl_neighbor))};
    if (tl_context_has_failed(context))
        return;
    if (is_resumed)
        replay_merges(&rnn, tie_break_ids);
    else
        for (int64_t id = 0; id < 2 * n; id++)
            rnn.nearest[id] = (tl_neighbor){0, TL_NEIGHBOR_UNSEARCHED};
    int64_t next =
        tl_context_has_failed(context) ? 0 : resume_merging(&rnn, state->next_cluster, deadline);
    if (tl_context_has_failed(context))
        return;
    state->next_cluster = next;
    state->n_merges = rnn.n_merges;
    if (next < n + rnn.n_merges)
        tl_neighbor_store_export_lists(rnn.store, lists);
    else
        for (int32_t id = 0; id < next; id++)
            if (tl_neighbor_store_is_active(rnn.store, id))
                lower_bounds[tl_neighbor_store_get_tie_break_id(rnn.store, id)] =
                    rnn.nearest[id].distance;
}
