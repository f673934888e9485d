/* Reducers that sum distances by cluster. Each replaces the source's columns, takes an item's
 * distance to itself as 0, and can fail the context. Results are indexed by position in `items`.
 * Their rounding depends on the source's block sizes, but not on the thread count. */
#ifndef TL_SWEEP_DISTANCE_STATS_H
#define TL_SWEEP_DISTANCE_STATS_H

#include "sweep/sweep.h"

/* Items ordered so that each cluster is a contiguous range of positions: a segment. */
typedef struct {
    const int32_t *items;
    int64_t n_items;
    const int32_t *ends; /* by the first position of a segment: the segment's end */
    double progress_end; /* a sweep over the items reports progress from 0 to this */
} tl_segments;

/* Writes the statistics of the distances from each item to its own segment. The segments must tile
 * the positions from 0. */
void tl_sweep_compute_within_stats(tl_source *source, const tl_segments *clusters,
                                   tl_distance_stats *out);

/* Writes the statistics of the distances between the two children of every merge of a tree. Each
 * position p > 0 begins the right child of one merge, whose result is out[p]. No left child may
 * have more items than its sibling. Uses O(n log n) memory. */
void tl_sweep_compute_between_stats(tl_source *source, const tl_segments *tree,
                                    tl_distance_stats *out);

/* Cuts of one tree, numbered from the coarsest, and the positions to evaluate in them. The segments
 * are the clusters of the finest cut. The coarsest cut needs two or more clusters. */
typedef struct {
    /* By segment: the first cut in which the segment begins a cluster. Then a final 0. */
    const int32_t *levels;
    int64_t n_cuts;
    int64_t first_position, stride, n_positions; /* position i is first_position + i * stride */
} tl_nested_cuts;

/* Writes silhouette widths (Rousseeuw 1987) to out[cut][i]. The segments must tile the positions
 * from 0. Allocates twice the size of `out`. */
void tl_sweep_compute_silhouettes(tl_source *source, const tl_segments *clusters,
                                  const tl_nested_cuts *cuts, double *out);

#endif
