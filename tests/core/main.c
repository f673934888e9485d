/* Tests the C core without Python, for sanitizers and other CPUs. Results are checked against
 * scalar reference loops, and every kernel set and thread count must produce the same bytes. Prints
 * the kernel sets that ran and a digest of the results, which tests/core/run compares across
 * builds.
 */
#include "tests.h"

static void run_tests(int64_t n_items, int64_t n_features) {
    test_dataset dataset = create_dataset(n_items, n_features);
    bool exceeds_list_capacity = n_items > 50;
    bool is_large = n_items > 2000; /* the row cache splits each row among threads */
    test_item_distances(&dataset);
    test_linkage(&dataset, TL_ALGORITHM_FRONTIER_PRIM, TL_SINGLE);
    test_prim_stores_agree(&dataset);
    test_flexible_eml_and_diana(&dataset);
    test_leaf_order(&dataset);
    test_density_links(&dataset);
    test_distance_statistics(&dataset);
    for (tl_method method = TL_SINGLE; method <= TL_MEDIAN; method++) {
        if (is_large && method != TL_WARD && method != TL_CENTROID)
            continue; /* one method per algorithm limits the time under emulation */
        bool is_reducible = method != TL_CENTROID && method != TL_MEDIAN;
        test_linkage(&dataset, TL_ALGORITHM_HEAP, method);
        test_linkage(&dataset, is_reducible ? TL_ALGORITHM_NN_CHAIN : TL_ALGORITHM_SCIPY_GENERIC,
                     method);
        if (is_reducible && method != TL_SINGLE)
            test_linkage(&dataset, TL_ALGORITHM_DEFERRED_NN_CHAIN, method);
        if (exceeds_list_capacity && is_reducible && method != TL_SINGLE) {
            test_cluster_distances(&dataset, method);
            test_neighbor_list_merges(&dataset, method);
        }
    }
    if (exceeds_list_capacity) {
        test_neighbor_list_merges(&dataset, TL_SINGLE);
        test_chain_segment(&dataset);
    }
    if (is_large)
        test_row_buffer_exhaustion(&dataset);
    destroy_dataset(dataset);
}

int main(void) {
    run_tests(2, 1);
    run_tests(3, 64);
    run_tests(70, 700);
    run_tests(513, 65); /* one row past a tile, and one feature past a word */
    run_tests(2200, 20);
    for (tl_layout layout = TL_MASKED; layout <= TL_CATEGORICAL; layout++) {
        test_missing_cells(layout, 2, 2, 0);
        test_missing_cells(layout, 71, 1100, 60); /* counted directly */
        test_missing_cells(layout, 600, 70, 30);  /* counted on tiles */
    }
    test_missing_cells(TL_CATEGORICAL, 530, 520, 1); /* on tiles of two blocks, with references */
    test_cancellation();
    for (int rank = 0; tl_kernels_get_available(rank); rank++)
        printf("%s kernels passed\n", tl_kernels_get_available(rank)->name);
    printf("digest %016llx\n", (unsigned long long)get_digest());
}
