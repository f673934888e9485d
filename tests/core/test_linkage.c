/* The in-memory linkage algorithms, including their error paths. */
#include "tests.h"

/* Returns, for each item, the lowest index of an item at distance 0. */
static int32_t *find_duplicate_representatives(const test_dataset *dataset) {
    int32_t *representatives = allocate_array(dataset->n_items, sizeof *representatives);
    for (int32_t i = 0; i < dataset->n_items; i++)
        while (get_distance(dataset, representatives[i], i) != 0)
            representatives[i]++;
    return representatives;
}

/* The variants also differ in data layout and in whether duplicates are listed. */
void test_linkage(const test_dataset *dataset, tl_algorithm algorithm, tl_method method) {
    int64_t n = dataset->n_items, n_merges;
    tl_merge *merges = allocate_array(n - 1, sizeof *merges);
    tl_merge *expected = allocate_array(n - 1, sizeof *expected);
    int32_t *representatives = find_duplicate_representatives(dataset);
    const tl_data *layouts[] = {&dataset->packed, &dataset->condensed, &dataset->sparse};
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        tl_linkage_params params = {.method = method};
        if (variant % 2 == 0)
            params.duplicate_representatives = representatives;
        CHECK_OK(tl_linkage_compute(&settings, layouts[variant % 3], algorithm, &params, merges,
                                    &n_merges));
        CHECK(n_merges == n - 1);
        if (algorithm == TL_ALGORITHM_FRONTIER_PRIM)
            CHECK_OK(tl_linkage_finalize(&settings, TL_STEP_SORT, merges, n_merges, n));
        if (variant == 0)
            check_merges(dataset, method, merges, n_merges);
        CHECK_OK(tl_linkage_finalize(&settings, TL_STEP_LABEL, merges, n_merges, n));
        CHECK(merges[n_merges - 1].size == (double)n);
        check_same_bytes(variant, expected, merges, BYTE_COUNT(merges, n_merges));
    }
    free(merges), free(expected), free(representatives);
}

void test_prim_stores_agree(const test_dataset *dataset) {
    int64_t n = dataset->n_items, n_merges;
    tl_merge *actual = allocate_array(n - 1, sizeof *actual);
    tl_merge *expected = allocate_array(n - 1, sizeof *expected);
    tl_linkage_params params = {.method = TL_SINGLE};
    const tl_data *layouts[] = {&dataset->packed, &dataset->condensed, &dataset->sparse};
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        if (variant == 0)
            CHECK_OK(tl_linkage_compute(&settings, &dataset->packed, TL_ALGORITHM_FRONTIER_PRIM,
                                        &params, expected, &n_merges));
        CHECK_OK(tl_linkage_compute(&settings, layouts[variant % 3], TL_ALGORITHM_DENSE_PRIM,
                                    &params, actual, &n_merges));
        CHECK(n_merges == n - 1);
        CHECK(memcmp(expected, actual, (size_t)n_merges * sizeof *actual) == 0);
    }
    free(actual), free(expected);
}

/* A merge that is not flagged as tied must be lower than the next merge. */
static void check_tie_flags(const test_dataset *dataset, const tl_linkage_params *params,
                            const tl_merge *merges, int64_t n_merges) {
    tl_settings settings = get_variant_settings(0);
    CHECK_OK(tl_linkage_flag_ties(&settings, &dataset->sparse, params, merges, n_merges));
    for (int64_t i = 0; i < n_merges - 1; i++)
        CHECK(params->ties[i] || merges[i].height < merges[i + 1].height);
}

static void check_reproducible(const test_dataset *dataset, tl_algorithm algorithm,
                               tl_method method) {
    int64_t n = dataset->n_items, n_merges;
    tl_merge *merges = allocate_array(n, sizeof *merges);
    tl_merge *expected = allocate_array(n, sizeof *expected);
    tl_linkage_params params = {
        .method = method, .beta = -0.25, .ties = allocate_array(n, sizeof(bool))};
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        if (variant == 0)
            CHECK_OK(tl_linkage_compute(&settings, &dataset->condensed, algorithm, &params, merges,
                                        &n_merges));
        CHECK_OK(
            tl_linkage_compute(&settings, &dataset->packed, algorithm, &params, merges, &n_merges));
        CHECK(n_merges == n - 1);
        if (variant == 0 && method == TL_FLEXIBLE)
            check_tie_flags(dataset, &params, merges, n_merges);
        check_same_bytes(variant, expected, merges, BYTE_COUNT(merges, n_merges));
    }
    free(merges), free(expected), free(params.ties);
}

/* The Python tests check these methods against references. This test checks that all variants
 * agree, and runs the code under the sanitizers. */
void test_flexible_eml_and_diana(const test_dataset *dataset) {
    check_reproducible(dataset, TL_ALGORITHM_HEAP, TL_FLEXIBLE);
    check_reproducible(dataset, TL_ALGORITHM_EML, TL_EML);
    check_reproducible(dataset, TL_ALGORITHM_DIANA, TL_EML); /* diana ignores the method */
}

/* The merges that precede TL_BUDGET_EXHAUSTED must be valid. */
void test_row_buffer_exhaustion(const test_dataset *dataset) {
    int64_t n_merges, n_bytes = 200 * dataset->n_items; /* about 25 rows */
    tl_merge *merges = allocate_array(dataset->n_items, sizeof *merges);
    tl_settings settings = get_variant_settings(0);
    tl_linkage_params params = {.method = TL_AVERAGE,
                                .row_buffer = allocate_array(n_bytes, 1),
                                .row_buffer_bytes = n_bytes};
    CHECK(tl_linkage_compute(&settings, &dataset->packed, TL_ALGORITHM_NN_CHAIN, &params, merges,
                             &n_merges) == TL_BUDGET_EXHAUSTED);
    CHECK(n_merges > 0);
    check_merges(dataset, TL_AVERAGE, merges, n_merges);
    free(merges), free(params.row_buffer);
}

static int request_cancellation(void *n_callbacks, double fraction_done) {
    CHECK(fraction_done >= 0 && fraction_done <= 1);
    ++*(int *)n_callbacks;
    return 1;
}

/* A canceled call must return after one callback. The address sanitizer checks it for leaks. */
void test_cancellation(void) {
    enum { N_POINTS = 200000, ROW_BUFFER_BYTES = 1000 * N_POINTS }; /* outlasts the poll interval */
    double *coordinates = allocate_array(N_POINTS, sizeof *coordinates);
    for (int64_t i = 0; i < N_POINTS; i++)
        coordinates[i] = (double)get_random_below(N_POINTS);
    tl_items points = {coordinates, NULL, N_POINTS};
    tl_data data = {TL_POINTS, points, points, 1, {TL_SQUARED_DIFFERENCES, 1, 1}};
    tl_merge *merges = allocate_array(N_POINTS, sizeof *merges);
    tl_linkage_params params = {.method = TL_AVERAGE,
                                .row_buffer = allocate_array(ROW_BUFFER_BYTES, 1),
                                .row_buffer_bytes = ROW_BUFFER_BYTES};
    const tl_algorithm algorithms[] = {TL_ALGORITHM_DENSE_PRIM, TL_ALGORITHM_FRONTIER_PRIM,
                                       TL_ALGORITHM_NN_CHAIN, TL_ALGORITHM_HEAP,
                                       TL_ALGORITHM_SCIPY_GENERIC};
    for (size_t i = 0; i < sizeof algorithms / sizeof *algorithms; i++) {
        int n_callbacks = 0;
        int64_t n_merges;
        tl_settings settings = {tl_kernels_get_available(0), 3, request_cancellation, &n_callbacks};
        CHECK(tl_linkage_compute(&settings, &data, algorithms[i], &params, merges, &n_merges) ==
              TL_CANCELED);
        CHECK(n_callbacks == 1);
    }
    free(coordinates), free(merges), free(params.row_buffer);
}
