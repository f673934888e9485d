/* The bounded-memory algorithms: merges on neighbor lists, and NN-chain segments. */
#include "tests.h"

#define LIST_CAPACITY 24

/* Fills the lists with the clusters partitioned into [0, split) and [split, n). */
static void compute_neighbor_lists(const tl_settings *settings, const tl_data *data,
                                   const tl_cluster_set *clusters, const tl_neighbor_lists *lists,
                                   int64_t split) {
    int64_t n = clusters->n_clusters;
    tl_neighbor_lists upper = {lists->offsets + split, lists->entries, lists->counts + split,
                               lists->bounds + split};
    tl_pair_block upper_block = {split, n, split, n}, cross_block = {0, split, split, n};
    tl_pair_block lower_block = {0, split, 0, split};
    tl_backend *backend;
    CHECK_OK(tl_backend_create(settings, data, clusters, true, &backend));
    CHECK_OK(tl_backend_sample_bounds(settings, backend, 0, n, lists));
    CHECK_OK(tl_backend_compute_neighbors(settings, backend, upper_block, &upper, &upper));
    if (split > 0) {
        CHECK_OK(tl_backend_compute_neighbors(settings, backend, cross_block, lists, &upper));
        CHECK_OK(tl_backend_compute_neighbors(settings, backend, lower_block, lists, lists));
    }
    tl_backend_destroy(backend);
}

/* The variants also differ in how the pairs are partitioned, and in whether merging pauses. */
void test_neighbor_list_merges(const test_dataset *dataset, tl_method method) {
    int64_t n = dataset->n_items, n_merges = 0, *offsets = allocate_array(n + 1, sizeof *offsets);
    tl_cluster_set clusters = create_clusters(n, 0, method);
    tl_neighbor_lists lists = {offsets, allocate_array(n * LIST_CAPACITY, sizeof(tl_neighbor)),
                               allocate_array(n, sizeof(int32_t)),
                               allocate_array(n, sizeof(double))};
    tl_merge *merges = allocate_array(n, sizeof *merges);
    tl_merge *expected = allocate_array(n, sizeof *expected);
    double *lower_bounds = allocate_array(n, sizeof *lower_bounds);
    tl_neighbor *nearest = allocate_array(2 * n, sizeof *nearest);
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        for (int64_t i = 0; i < n; i++) {
            offsets[i + 1] = (i + 1) * LIST_CAPACITY;
            lists.bounds[i] = INFINITY;
            lists.counts[i] = 0;
        }
        compute_neighbor_lists(&settings, &dataset->packed, &clusters, &lists, variant * n / 5);
        tl_merge_state state = {.nearest = nearest, .timeout_seconds = variant % 2 ? 0 : INFINITY};
        while (state.next_cluster < n + state.n_merges)
            CHECK_OK(tl_linkage_merge_neighbors(&settings, &dataset->packed, &clusters,
                                                clusters.members, &lists, INFINITY, &state, merges,
                                                lower_bounds));
        n_merges = state.n_merges;
        CHECK(n_merges > n / 10);
        check_same_bytes(variant, expected, merges, BYTE_COUNT(merges, n));
    }
    /* Single linkage records spanning-tree edges, which are valid merges only once all are sorted.
     */
    if (method != TL_SINGLE)
        check_merges(dataset, method, merges, n_merges);
    free(offsets), free(lists.entries), free(lists.counts), free(lists.bounds);
    free(merges), free(expected), free(lower_bounds), free(nearest), destroy_clusters(clusters);
}

/* The row of item 0 is cached, and the pair budget covers only part of the tree. */
void test_chain_segment(const test_dataset *dataset) {
    int64_t n = dataset->n_items, n_merges = 0;
    tl_cluster_set clusters = create_clusters(n, 0, TL_AVERAGE);
    tl_linkage_params params = {.method = TL_AVERAGE, .sizes = clusters.sizes};
    tl_merge *merges = allocate_array(n, sizeof *merges);
    tl_merge *expected = allocate_array(n, sizeof *expected);
    double *cached_row = allocate_array(n, sizeof *cached_row);
    for (int64_t i = 0; i < n; i++)
        cached_row[i] = get_distance(dataset, 0, i);
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        tl_chain_segment segment = {cached_row, 1, .pair_budget = 2.0 * (double)(n * n)};
        CHECK(tl_linkage_compute_chain_segment(&settings, &dataset->packed, &clusters, &params,
                                               &segment, merges, &n_merges) == TL_BUDGET_EXHAUSTED);
        CHECK(n_merges > 0 && segment.pair_budget < 0);
        check_same_bytes(variant, expected, merges, BYTE_COUNT(merges, n));
    }
    check_merges(dataset, TL_AVERAGE, merges, n_merges);
    free(merges), free(expected), free(cached_row), destroy_clusters(clusters);
}
