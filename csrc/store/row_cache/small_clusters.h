/* Recomputes the distances from an item to clusters of a few leaves. Most active clusters are that
 * small, and reading one distance from each of their rows costs a cache miss.
 *
 * The leaves follow the unmerged items in the source's columns, grouped by the shape of their
 * cluster's tree. The distances to all clusters of one shape then take a few vectorized
 * Lance-Williams updates. These reproduce the original rounding, because each update is symmetric
 * in its two clusters.
 *
 * A cache that defers pairs does without this, because most of its rows from the source belong to
 * the leaves of a pair, which share their cache misses. */
#ifndef TL_STORE_ROW_CACHE_SMALL_CLUSTERS_H
#define TL_STORE_ROW_CACHE_SMALL_CLUSTERS_H

#include "store/row_cache/columns.h"

typedef struct tl_small_clusters tl_small_clusters;

/* Returns NULL if the source is too slow for recomputation to be profitable, or if the context
 * fails. The context owns the result. All items must have size 1. */
tl_small_clusters *tl_small_clusters_create(tl_source *source, const tl_linkage_params *params);

/* Records the merge of slots x and y into target_slot. */
void tl_small_clusters_merge(tl_small_clusters *clusters, int32_t x, int32_t y, double height,
                             int32_t target_slot);

/* At the start of an epoch, appends the leaves of the small clusters to `items`, after the
 * columns->n_items unmerged items. Returns the new length of `items`. */
int64_t tl_small_clusters_pack(tl_small_clusters *clusters, const tl_columns *columns,
                               int32_t *items);

/* Writes the distances from the worker's loaded query to its small clusters into `row`. Returns the
 * worker's *n_remaining other columns of clusters that were merged before this epoch. */
const int32_t *tl_small_clusters_fill_row(const tl_small_clusters *clusters, int worker,
                                          double *row, int64_t *n_remaining);

#endif
