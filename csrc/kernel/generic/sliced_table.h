/* The implementations of kernel/sliced_kernels.h. */
#include "kernel/generic/find_candidates.h"

static const tl_sliced_kernels sliced_kernels = {
    .transpose_tile = transpose_tile,
    .list_planes = list_planes,
    .count_sliced = count_sliced,
    .correct_counts = correct_counts,
    .prefilter_counts = prefilter_counts,
    .slice_miss_limits = slice_miss_limits,
    .find_candidates = find_candidates,
};
