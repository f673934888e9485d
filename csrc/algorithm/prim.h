/* Single linkage in linear memory, with SciPy's ties. Both functions record the merges in the order
 * in which items join the tree, so they need sorting, and return their number. */
#ifndef TL_ALGORITHM_PRIM_H
#define TL_ALGORITHM_PRIM_H

#include "source/source.h"
#include "store/linkage_params.h"
#include "tree/merges.h"

/* Updates the distance of every unvisited item at each step. */
int64_t tl_dense_prim_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges);

/* Prefilters pairs in batches (store/prim/frontier.h), and continues on the dense store if the
 * prefilter stops being selective. Skips the duplicates that `params` lists. */
int64_t tl_frontier_prim_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges);

#endif
