/* The sweeps for density linkage and for cluster statistics, against scalar reference loops. */
#include "tests.h"

/* Every item has a link, so Kruskal's algorithm must at least halve the number of clusters. */
static void check_edge_merges(const tl_links *links, int64_t n_links, int64_t n) {
    tl_settings settings = get_variant_settings(0);
    tl_merge *edges = allocate_array(n_links, sizeof *edges);
    tl_merge *merges = allocate_array(n, sizeof *merges);
    bool *ties = allocate_array(n, sizeof *ties);
    for (int64_t i = 0; i < n_links; i++)
        edges[i] = (tl_merge){links->pairs[i][0], links->pairs[i][1], 0, 0};
    tl_graph graph = {edges, n_links, n, .min_modal_size = 3};
    int64_t n_merges;
    CHECK_OK(tl_density_merge_edges(&settings, &graph, merges, ties, &n_merges));
    CHECK(2 * n_merges >= n && n_merges < n);
    free(edges), free(merges), free(ties);
}

/* Each item is its own component, with a radius just above the distance to its nearest neighbor. */
void test_density_links(const test_dataset *dataset) {
    int64_t n = dataset->n_items, n_links, n_expected_links = 0;
    tl_settings settings = get_variant_settings(0);
    tl_neighbor *nearest = allocate_array(n, sizeof *nearest);
    double *radii = allocate_array(n, sizeof *radii);
    int32_t *indices = allocate_array(n, sizeof *indices);
    CHECK_OK(tl_density_find_kth_nearest(&settings, &dataset->packed, 1, true, nearest));
    for (int32_t i = 0; i < n; i++)
        indices[i] = i, radii[i] = nextafter(nearest[i].distance, 2);
    for (int32_t i = 0; i < n; i++)
        for (int32_t j = 0; j < n; j++) {
            tl_neighbor candidate = {get_distance(dataset, i, j), j};
            CHECK(j == i || !tl_neighbor_is_closer(candidate, nearest[i]));
            n_expected_links += j > i && candidate.distance < tl_max_f64(radii[i], radii[j]);
        }

    tl_links links = {.radii = radii,
                      .components = indices,
                      .ranks = indices,
                      .counts = allocate_array(n, sizeof(int32_t)),
                      .min_ranks = allocate_array(n, sizeof(int32_t)),
                      .pairs = allocate_array(dataset->n_pairs, sizeof(int32_t[2])),
                      .capacity = dataset->n_pairs};
    CHECK_OK(tl_density_find_links(&settings, &dataset->packed, &links, &n_links));
    CHECK(n_links == n_expected_links);
    check_edge_merges(&links, n_links, n);

    links.capacity = n_links - 1;
    CHECK_OK(tl_density_find_links(&settings, &dataset->packed, &links, &n_links));
    CHECK(n_links > links.capacity);
    free(nearest), free(radii), free(indices);
    free(links.counts), free(links.min_ranks), free(links.pairs);
}

/* The clusters are the two halves of the items. In the tree, each item merges with the cluster of
 * all later items. */
void test_distance_statistics(const test_dataset *dataset) {
    int32_t n = (int32_t)dataset->n_items, *items = allocate_array(n, sizeof *items);
    int32_t *cluster_ends = allocate_array(n, sizeof *cluster_ends);
    int32_t *tree_ends = allocate_array(n, sizeof *tree_ends);
    for (int32_t i = 0; i < n; i++)
        items[i] = i, cluster_ends[i] = i ? n : n / 2, tree_ends[i] = n;
    tl_segments clusters = {items, n, cluster_ends}, tree = {items, n, tree_ends};
    tl_nested_cuts cuts = {(const int32_t[]){0, 0, 0}, 1, 0, 1, n};

    /* The three outputs share one buffer, so that one comparison covers them. */
    tl_distance_stats *actual = allocate_array(3 * n, sizeof *actual);
    tl_distance_stats *expected = allocate_array(3 * n, sizeof *expected);
    tl_distance_stats *within = actual, *between = actual + n;
    double *silhouettes = (double *)(actual + 2 * n);
    for (int variant = 0; variant < count_variants(); variant++) {
        tl_settings settings = get_variant_settings(variant);
        CHECK_OK(tl_statistics_compute_within(&settings, &dataset->packed, &clusters, within));
        CHECK_OK(tl_statistics_compute_between(&settings, &dataset->packed, &tree, between));
        CHECK_OK(tl_statistics_compute_silhouettes(&settings, &dataset->packed, &clusters, &cuts,
                                                   silhouettes));
        check_same_bytes(variant, expected, actual, BYTE_COUNT(actual, 3 * n));
    }
    for (int32_t i = 0; i < n - 1; i++) {
        double within_sum = 0, between_sum = 0;
        for (int32_t j = 0; j < n; j++) {
            within_sum += (i < n / 2) == (j < n / 2) ? get_distance(dataset, i, j) : 0;
            between_sum += j > i ? get_distance(dataset, i, j) : 0;
        }
        CHECK(fabs(within[i].sum - within_sum) < 1e-9);
        CHECK(fabs(between[i + 1].sum - between_sum) < 1e-9);
    }
    free(items), free(cluster_ends), free(tree_ends), free(actual), free(expected);
}
