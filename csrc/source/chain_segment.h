/* A source of cluster distances for one segment of the NN-chain, which ends when a budget of member
 * pairs is exhausted. The caller can supply cached rows for the largest clusters, so that each
 * segment does not recompute them. */
#ifndef TL_SOURCE_CHAIN_SEGMENT_H
#define TL_SOURCE_CHAIN_SEGMENT_H

#include "source/source.h"

typedef struct {
    /* [cluster][other]: the tl_reduction over member pairs between each of the first n_cached_rows
     * clusters and every cluster. */
    const double *cached_rows;
    int64_t n_cached_rows;
    /* The number of member pairs that may still be evaluated. When it becomes negative, the context
     * fails with TL_BUDGET_EXHAUSTED, at a row that does not depend on the thread count. */
    double pair_budget;
    int64_t n_requested_rows; /* incremented for each row that the source computes or looks up */
} tl_chain_segment;

/* Wraps cluster_source, of which it takes exclusive use, for one query at a time. Borrows and
 * updates *segment. Cached clusters must come first among the columns, so the row cache supports at
 * most TL_MIN_CYCLIC_BLOCK of them. Returns NULL if the context fails. */
tl_source *tl_chain_segment_source_create(tl_source *cluster_source,
                                          const tl_cluster_set *cluster_set,
                                          tl_chain_segment *segment);

#endif
