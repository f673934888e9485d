/* Distances between items and between clusters, against scalar reference loops. */
#include "tests.h"

void test_item_distances(const test_dataset *dataset) {
    double *actual = allocate_array(dataset->n_pairs, sizeof *actual);
    double *expected = allocate_array(dataset->n_pairs, sizeof *expected);
    int64_t n_bytes = BYTE_COUNT(actual, dataset->n_pairs);
    tl_data euclidean_bits = dataset->packed;
    euclidean_bits.metric = dataset->points.metric;
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        CHECK_OK(tl_distances_compute(&settings, &dataset->packed, NULL, true, false, actual));
        CHECK(memcmp(dataset->distances, actual, (size_t)n_bytes) == 0);
        CHECK_OK(tl_distances_compute(&settings, &dataset->sparse, NULL, true, false, actual));
        CHECK(memcmp(dataset->distances, actual, (size_t)n_bytes) == 0);
        CHECK_OK(tl_distances_compute(&settings, &euclidean_bits, NULL, true, false, actual));
        check_same_bytes(variant, expected, actual, n_bytes);
        CHECK_OK(tl_distances_compute(&settings, &dataset->points, NULL, true, false, actual));
        CHECK(memcmp(expected, actual, (size_t)n_bytes) == 0);
    }
    free(actual), free(expected);
}

/* Requires variances of 0 for Ward, and equal member weights for weighted linkage. */
static double compute_cluster_distance(const test_dataset *dataset, const tl_cluster_set *clusters,
                                       int64_t a, int64_t b) {
    double sum = 0, sum_of_squares = 0, max = 0;
    for (int64_t i = clusters->offsets[a]; i < clusters->offsets[a + 1]; i++)
        for (int64_t j = clusters->offsets[b]; j < clusters->offsets[b + 1]; j++) {
            double distance = get_distance(dataset, i, j);
            sum += distance;
            sum_of_squares += distance * distance;
            max = tl_max_f64(max, distance);
        }
    if (clusters->method == TL_WARD)
        return sqrt(2 * sum_of_squares / (clusters->sizes[a] + clusters->sizes[b]));
    return clusters->method == TL_COMPLETE ? max : sum / (clusters->sizes[a] * clusters->sizes[b]);
}

void test_cluster_distances(const test_dataset *dataset, tl_method method) {
    tl_cluster_set clusters = create_clusters(dataset->n_items, 1, method);
    int64_t n = clusters.n_clusters, n_pairs = n * (n - 1) / 2;
    double *actual = allocate_array(n_pairs, sizeof *actual);
    double *expected = allocate_array(n_pairs, sizeof *expected);
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        CHECK_OK(tl_distances_compute(&settings, &dataset->packed, &clusters, true, false, actual));
        check_same_bytes(variant, expected, actual, BYTE_COUNT(actual, n_pairs));
    }
    for (int64_t a = 0; a < n; a++)
        for (int64_t b = a + 1; b < n; b++) {
            double reference = compute_cluster_distance(dataset, &clusters, a, b);
            CHECK(fabs(actual[get_pair_index(n, a, b)] - reference) < 1e-12);
        }
    free(actual), free(expected), destroy_clusters(clusters);
}
