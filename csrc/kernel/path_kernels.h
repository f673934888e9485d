/* The kernel of leaf ordering: min-plus matrix products, which extend shortest paths. */
#ifndef TL_KERNEL_PATH_KERNELS_H
#define TL_KERNEL_PATH_KERNELS_H

#include "runtime/common.h"

#define TL_PATH_LANES 16

/* The lengths of the paths from TL_PATH_LANES different origins to one position. */
typedef struct {
    double lengths[TL_PATH_LANES];
} tl_path_lanes;

typedef struct {
    /* Multiplies `in` by a block of a symmetric matrix and by the transpose of that block. For each
     * i in `rows` and j in `columns`, which are disjoint, with a = matrix[row_offsets[i] + j]:
     *
     *   out[i] = min(out[i], in[j] + a)        out[j] = min(out[j], in[i] + a)
     *
     * in each of the first n_lanes lanes. The other lanes must be initialized, and may change. */
    void (*extend_paths)(const double *matrix, const int64_t *row_offsets, tl_range rows,
                         tl_range columns, int64_t n_lanes, const tl_path_lanes *in,
                         tl_path_lanes *out);
} tl_path_kernels;

#endif
