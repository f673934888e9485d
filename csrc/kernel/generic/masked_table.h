/* The implementations of kernel/masked_kernels.h. */
#include "kernel/generic/count_categorical.h"
#include "kernel/generic/masked_distances.h"

static const tl_masked_kernels masked_kernels = {
    .count_categorical = count_categorical,
    .compare_codes = compare_codes,
    .count_masked_tile = count_masked_tile,
    .compute_distances = compute_masked_distances,
    .compute_tile_distances = compute_masked_tile_distances,
    .prefilter_counts = prefilter_masked_counts,
};
