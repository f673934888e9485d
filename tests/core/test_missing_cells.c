/* Masked and categorical rows, against a scalar loop over their cells. */
#include "tests.h"

#define MISSING (-1)

/* Most rows are mutations of earlier rows. Feature 0 is known in all rows. */
static int32_t *generate_cells(int64_t n_items, int64_t n_features, int64_t n_categories,
                               int64_t missing_percent) {
    int32_t *cells = allocate_array(n_items * n_features, sizeof *cells);
    for (int64_t i = 0; i < n_items; i++) {
        int64_t parent = get_random_below(i + 1);
        int64_t mutation_period = parent == i || get_random_below(100) == 0 ? 1 : 200;
        for (int64_t f = 0; f < n_features; f++)
            cells[i * n_features + f] = get_random_below(mutation_period) == 0
                                            ? (int32_t)get_random_below(n_categories)
                                            : cells[parent * n_features + f];
    }
    for (int64_t i = 0; i < n_items * n_features; i++)
        if (i % n_features && get_random_below(100) < missing_percent)
            cells[i] = MISSING;
    return cells;
}

/* Codes have n_code_planes bits. */
static tl_data pack_cells(tl_layout layout, const int32_t *cells, int64_t n_items,
                          int64_t n_features, int64_t n_code_planes) {
    int64_t n_blocks = tl_ceil_div(n_features, TL_BLOCK_FEATURES);
    int64_t *offsets = allocate_array(n_blocks + 1, sizeof *offsets);
    for (int64_t block = 0; block <= n_blocks; block++)
        offsets[block] = block * (1 + n_code_planes);
    int64_t row_words =
        layout == TL_MASKED ? 2 * tl_ceil_div(n_features, 64) : offsets[n_blocks] * TL_BLOCK_WORDS;
    uint64_t *words = allocate_array(n_items * row_words, sizeof *words);
    for (int64_t i = 0; i < n_items; i++)
        for (int64_t f = 0; f < n_features; f++) {
            int32_t cell = cells[i * n_features + f];
            uint64_t *row = words + i * row_words, bit = UINT64_C(1) << f % 64;
            if (layout == TL_MASKED) {
                row[f / 64 + (cell == MISSING ? row_words / 2 : 0)] |= cell ? bit : 0;
                continue;
            }
            row += offsets[f / TL_BLOCK_FEATURES] * TL_BLOCK_WORDS + f / 64 % TL_BLOCK_WORDS;
            for (int64_t p = 0; cell != MISSING && p <= n_code_planes; p++)
                row[p * TL_BLOCK_WORDS] |= (2 * cell + 1) >> p & 1 ? bit : 0;
        }
    tl_items items = {words, offsets, n_items};
    return (tl_data){layout, items, items, n_features};
}

static void destroy_data(tl_data data) {
    free((void *)data.columns.values), free((void *)data.columns.offsets);
}

static double compute_reference(tl_metric metric, const int32_t *x, const int32_t *y, int64_t n) {
    int64_t equal = 0, both = 0, greater = 0, less = 0;
    for (int64_t f = 0; f < n; f++)
        if (x[f] != MISSING && y[f] != MISSING) {
            equal += x[f] == y[f], both += x[f] && y[f];
            greater += x[f] > y[f], less += x[f] < y[f];
        }
    double s = (double)(metric.formula == TL_SIMPSON ? tl_min_i64(greater, less) : greater + less);
    double matches = (double)(metric.formula == TL_S_FAMILY ? equal : both);
    double value = metric.formula == TL_MISMATCHES || s == 0
                       ? s
                       : metric.theta * s / (matches + metric.theta * s);
    return metric.n_roots ? sqrt(value) : value;
}

/* Checks all distances, and single linkage through the prefilter against the reference matrix. */
static void check_metric(tl_data data, const int32_t *cells) {
    int64_t n = data.columns.n_items, m = data.n_features, n_pairs = n * (n - 1) / 2, n_merges;
    double *expected = allocate_array(n_pairs, sizeof *expected), *next = expected;
    double *actual = allocate_array(n_pairs, sizeof *actual);
    tl_merge *expected_merges = allocate_array(n, sizeof(tl_merge));
    tl_merge *actual_merges = allocate_array(n, sizeof(tl_merge));
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i + 1; j < n; j++)
            *next++ = compute_reference(data.metric, cells + i * m, cells + j * m, m);
    tl_items matrix = {expected, NULL, n};
    tl_linkage_params params = {TL_SINGLE};
    tl_settings settings = get_variant_settings(0);
    CHECK_OK(tl_linkage_compute(&settings, &(tl_data){TL_CONDENSED, matrix, matrix},
                                TL_ALGORITHM_DENSE_PRIM, &params, expected_merges, &n_merges));
    for (int variant = 0; variant < count_variants(); variant++) {
        settings = get_variant_settings(variant);
        CHECK_OK(tl_distances_compute(&settings, &data, NULL, true, false, actual));
        CHECK(memcmp(expected, actual, (size_t)BYTE_COUNT(actual, n_pairs)) == 0);
        CHECK_OK(tl_linkage_compute(&settings, &data, TL_ALGORITHM_FRONTIER_PRIM, &params,
                                    actual_merges, &n_merges));
        CHECK(memcmp(expected_merges, actual_merges, (size_t)BYTE_COUNT(actual_merges, n)) == 0);
    }
    free(expected), free(actual), free(expected_merges), free(actual_merges);
}

/* Makes two rows share no feature, and checks that the calls fail. */
static void check_disjoint_rows(tl_data data, int32_t *cells, int64_t n_code_planes) {
    int64_t n = data.columns.n_items, m = data.n_features, n_merges;
    for (int64_t f = 0; f < m; f++) {
        cells[(n - 2) * m + f] = f % 2 ? 0 : MISSING;
        cells[(n - 1) * m + f] = f % 2 ? MISSING : 0;
    }
    tl_data disjoint = pack_cells(data.layout, cells, n, m, n_code_planes);
    disjoint.metric = data.metric;
    double *distances = allocate_array(n * n, sizeof *distances);
    tl_settings settings = get_variant_settings(0);
    CHECK(tl_distances_compute(&settings, &disjoint, NULL, true, false, distances) ==
          TL_NOT_FINITE);
    tl_merge *merges = allocate_array(n, sizeof *merges);
    CHECK(tl_linkage_compute(&settings, &disjoint, TL_ALGORITHM_FRONTIER_PRIM,
                             &(tl_linkage_params){TL_SINGLE}, merges, &n_merges) == TL_NOT_FINITE);
    free(distances), free(merges), destroy_data(disjoint);
}

void test_missing_cells(tl_layout layout, int64_t n_items, int64_t n_features,
                        int64_t missing_percent) {
    static const tl_metric metrics[] = {
        {TL_S_FAMILY, 1, 0}, {TL_MISMATCHES, 1, 0}, {TL_SIMPSON, 1, 0}, {TL_T_FAMILY, 0.5, 1}};
    int64_t n_code_planes = layout == TL_MASKED ? 1 : 9;
    int32_t *cells = generate_cells(n_items, n_features, 1 << n_code_planes, missing_percent);
    tl_data data = pack_cells(layout, cells, n_items, n_features, n_code_planes);
    for (int k = 0; k < (layout == TL_MASKED ? 4 : 2); k++) {
        data.metric = metrics[k];
        check_metric(data, cells);
    }
    check_disjoint_rows(data, cells, n_code_planes);
    free(cells), destroy_data(data);
}
