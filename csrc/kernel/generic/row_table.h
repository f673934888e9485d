/* The implementations of kernel/row_kernels.h. */
#include "kernel/generic/row_statistics.h"
#include "kernel/generic/search.h"
#include "kernel/generic/update_distances.h"

static const tl_row_kernels row_kernels = {
    .update_distances = update_distances,
    .replay_merges = replay_merges,
    .find_nearest = find_nearest,
    .select_below = select_below,
    .accumulate_stats = accumulate_stats,
    .are_all_finite = are_all_finite,
};
