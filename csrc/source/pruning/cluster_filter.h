/* tl_source_filter_pairs for clusters of sparse packed rows, without visiting most member pairs.
 *
 * Each pair of clusters gets a lower bound on its distance. For average, weighted and Ward linkage
 * that takes one dot product (see formula/cosine_bounds.h). For complete linkage it is the distance
 * between one representative of each, since a maximum is at least any of its terms. Only the
 * candidates, whose bound is below a threshold, get an exact distance (see exact_distances.h).
 *
 * The filter never changes a result, so it can use the unpruned sweep wherever that is cheaper. */
#ifndef TL_SOURCE_PRUNING_CLUSTER_FILTER_H
#define TL_SOURCE_PRUNING_CLUSTER_FILTER_H

#include "source/source.h"

typedef struct tl_cluster_filter tl_cluster_filter;

/* `source` is the cluster source of `clusters` over `inner`, and the filter borrows all three.
 * Returns NULL if no bound applies to the data, the metric or the method, if the index exceeds
 * clusters->max_index_bytes, or if the context fails. */
tl_cluster_filter *tl_cluster_filter_create(tl_source *source, const tl_source *inner,
                                            const tl_cluster_set *clusters);

/* The cluster source calls each of these from the corresponding entry of its tl_source_ops. A
 * block's first query must be the first of the batch. */
void tl_cluster_filter_set_columns(tl_cluster_filter *filter);
void tl_cluster_filter_update_threshold(tl_cluster_filter *filter, int64_t column);
void tl_cluster_filter_load_queries(tl_cluster_filter *filter, int worker);
void tl_cluster_filter_select_pairs(tl_cluster_filter *filter, tl_block block,
                                    const double *query_thresholds, tl_neighbor_callback callback,
                                    void *user_data);

#endif
