/* Trimming, packing and merging of neighbor lists. */
#include "sweep/neighbor_lists.h"

#include "util/sort.h"

#define TRIM_COST_NS 300.0 /* per list */
#define LISTS_PER_TASK 256 /* amortizes the dispatch of a task */

void tl_neighbor_list_truncate(const tl_neighbor_lists *lists, int64_t i, int64_t max_count) {
    lists->counts[i] = (int32_t)tl_neighbors_select_nearest(
        lists->entries + lists->offsets[i], lists->counts[i], max_count, &lists->bounds[i]);
}

typedef struct {
    tl_context *context;
    const tl_neighbor_lists *lists;
    int64_t n_lists;
} trim_params;

static void run_trim_task(void *user_data, int64_t task, int worker) {
    (void)worker;
    const trim_params *params = user_data;
    int64_t end = tl_min_i64((task + 1) * LISTS_PER_TASK, params->n_lists);
    for (int64_t i = task * LISTS_PER_TASK; i < end; i++)
        tl_neighbor_list_truncate(params->lists, i,
                                  tl_neighbor_list_get_max_count(params->lists, i));
    tl_context_poll(params->context, TRIM_COST_NS * LISTS_PER_TASK);
}

void tl_neighbor_lists_trim(tl_context *context, const tl_neighbor_lists *lists, int64_t n_lists) {
    int n_workers = tl_context_choose_worker_count(context, TRIM_COST_NS * (double)n_lists);
    tl_context_run_tasks(context, n_workers, tl_ceil_div(n_lists, LISTS_PER_TASK), run_trim_task,
                         &(trim_params){context, lists, n_lists});
}

int64_t tl_neighbor_lists_pack(const tl_neighbor_lists *lists, int64_t n_lists,
                               const bool *selected, const tl_packed_lists *out) {
    int64_t n_packed = 0;
    for (int64_t i = 0; i < n_lists; i++) {
        tl_neighbor_list_truncate(lists, i, tl_neighbor_list_get_max_count(lists, i));
        const tl_neighbor *entries = lists->entries + lists->offsets[i];
        int64_t list_begin = n_packed;
        for (int32_t k = 0; k < lists->counts[i]; k++) {
            out->indices[n_packed] = entries[k].index;
            out->distances[n_packed] = entries[k].distance;
            n_packed += !selected || selected[entries[k].index];
        }
        out->bounds[i] = lists->bounds[i];
        out->counts[i] = (int32_t)(n_packed - list_begin);
    }
    return n_packed;
}

void tl_neighbor_lists_merge_packed(const tl_neighbor_lists *lists, int64_t n_lists,
                                    const tl_packed_lists *packed) {
    for (int64_t i = 0, k = 0; i < n_lists; i++) {
        lists->bounds[i] = tl_min_f64(lists->bounds[i], packed->bounds[i]);
        for (int64_t end = k + packed->counts[i]; k < end; k++)
            if (packed->distances[k] < lists->bounds[i])
                tl_neighbor_list_add(lists, i,
                                     (tl_neighbor){packed->distances[k], packed->indices[k]},
                                     tl_neighbor_list_get_max_count(lists, i));
    }
}
