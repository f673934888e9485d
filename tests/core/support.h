/* Assertions, test data and reference implementations shared by the C tests. */
#ifndef TL_TESTS_SUPPORT_H
#define TL_TESTS_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>

#include "thetalink.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define CHECK_OK(call) CHECK((call) == TL_OK)

/* Returns a pseudorandom integer in [0, limit). The sequence is the same on every platform. */
int64_t get_random_below(int64_t limit);

/* Returns a zeroed array for the caller to free. Exits if out of memory. */
void *allocate_array(int64_t count, size_t size);

/* One binary data set in every layout. `points` has the Euclidean metric, and the others Jaccard.
 */
typedef struct {
    int64_t n_items, n_pairs;
    tl_data packed, sparse, points, condensed;
    double *distances; /* the reference Jaccard distances, in condensed order */
} test_dataset;

/* Rows are empty, full, or exact or noisy duplicates of earlier rows, so ties are frequent. */
test_dataset create_dataset(int64_t n_items, int64_t n_features);
void destroy_dataset(test_dataset dataset);

/* Returns the reference distance between items i and j, which may be equal. */
double get_distance(const test_dataset *dataset, int64_t i, int64_t j);

/* Returns the index of the pair i != j in a condensed matrix of n items. */
int64_t get_pair_index(int64_t n, int64_t i, int64_t j);

/* Creates clusters of consecutive items. Cluster k has 1 + k * size_step members, except that the
 * last may have fewer. All variances are 0. */
tl_cluster_set create_clusters(int64_t n_items, int64_t size_step, tl_method method);
void destroy_clusters(tl_cluster_set clusters);

/* A variant is one choice of settings: each supported kernel set with three threads, and then the
 * fastest set with one thread. */
int count_variants(void);
tl_settings get_variant_settings(int variant);

/* For variant 0, copies `actual` to `expected` and adds it to the digest. For any other variant,
 * checks that `actual` has the same bytes as `expected`. n_bytes must be a multiple of 8. */
void check_same_bytes(int variant, void *expected, const void *actual, int64_t n_bytes);

/* Returns a hash of all results of variant 0, with which tests/core/run compares builds. */
uint64_t get_digest(void);

/* Replays unlabeled merges on a full distance matrix. Checks that each merge joins reciprocal
 * nearest neighbors whose distance is the merge's height. */
void check_merges(const test_dataset *dataset, tl_method method, const tl_merge *merges,
                  int64_t n_merges);

/* The size in bytes of n elements of an array. */
#define BYTE_COUNT(array, n) ((int64_t)sizeof *(array) * (n))

#endif
