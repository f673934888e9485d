/* The implementations of kernel/reduction_kernels.h. */
#include "kernel/generic/filter_clusters.h"
#include "kernel/generic/reduce_counts.h"

static const tl_reduction_kernels reduction_kernels = {
    .reduce_values = reduce_values,
    .reduce_counts = reduce_counts,
    .reduce_interleaved = reduce_interleaved,
    .finalize_ward = finalize_ward,
    .select_candidates = select_candidates,
    .count_listed = count_listed,
};
