/* The constructor of each kind of source. The context owns the result. On failure, each sets the
 * context's error and returns NULL. tl_source_create describes for_sums. */
#ifndef TL_SOURCE_CONSTRUCTORS_H
#define TL_SOURCE_CONSTRUCTORS_H

#include "source/source.h"

tl_source *tl_packed_source_create(tl_context *context, const tl_data *data, bool for_sums);
tl_source *tl_sparse_source_create(tl_context *context, const tl_data *data);
tl_source *tl_masked_bit_source_create(tl_context *context, const tl_data *data);
tl_source *tl_categorical_source_create(tl_context *context, const tl_data *data);
tl_source *tl_point_source_create(tl_context *context, const tl_data *data);
tl_source *tl_condensed_source_create(tl_context *context, const tl_data *data);

/* Creates a source whose items are the clusters of cluster_set. It takes exclusive use of `inner`,
 * the source of the members, which must have been created with for_sums. */
tl_source *tl_cluster_source_create(tl_source *inner, const tl_cluster_set *cluster_set);

#endif
