/* The test functions, by file. Each exits the process at its first failed check. */
#ifndef TL_TESTS_TESTS_H
#define TL_TESTS_TESTS_H

#include "support.h"

/* test_distances.c */
void test_item_distances(const test_dataset *dataset);
void test_cluster_distances(const test_dataset *dataset, tl_method method);

/* test_missing_cells.c */
void test_missing_cells(tl_layout layout, int64_t n_items, int64_t n_features,
                        int64_t missing_percent);

/* test_linkage.c */
void test_linkage(const test_dataset *dataset, tl_algorithm algorithm, tl_method method);
void test_prim_stores_agree(const test_dataset *dataset);
void test_flexible_eml_and_diana(const test_dataset *dataset);
void test_row_buffer_exhaustion(const test_dataset *dataset);
void test_cancellation(void);

/* test_bounded.c */
void test_neighbor_list_merges(const test_dataset *dataset, tl_method method);
void test_chain_segment(const test_dataset *dataset);

/* test_leaf_order.c */
void test_leaf_order(const test_dataset *dataset);

/* test_reducers.c */
void test_density_links(const test_dataset *dataset);
void test_distance_statistics(const test_dataset *dataset);

#endif
