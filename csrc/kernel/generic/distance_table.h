/* The implementations of kernel/distance_kernels.h. */
#include "kernel/generic/bit_distances.h"
#include "kernel/generic/count_direct.h"
#include "kernel/generic/point_distances.h"

static const tl_distance_kernels distance_kernels = {
    .direct_cost_ratio = VEC_BYTES == 64 ? 1 : 2.5, /* only AVX-512 has a 64-bit lane popcount */
    .popcount = popcount,
    .count_direct = count_direct,
    .compute_distances_u16 = compute_distances_u16,
    .compute_distances_i32 = compute_distances_i32,
    .compute_point_distances = compute_point_distances,
};
