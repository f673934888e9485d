/* The table of inner loops, compiled from generic/ once per instruction set. Every kernel set
 * produces the same bytes. Each family of kernels has a header that states its contract.
 *
 * Unless an entry states otherwise, pointers need no alignment, any length is valid, and no memory
 * past the length is accessed. Kernels do not allocate and cannot fail. */
#ifndef TL_KERNEL_KERNELS_H
#define TL_KERNEL_KERNELS_H

#include "kernel/distance_kernels.h"
#include "kernel/masked_kernels.h"
#include "kernel/path_kernels.h"
#include "kernel/reduction_kernels.h"
#include "kernel/row_kernels.h"
#include "kernel/sliced_kernels.h"
#include "runtime/context.h"

struct tl_kernels {
    const char *name;
    const tl_distance_kernels *distances;
    const tl_masked_kernels *masked;
    const tl_path_kernels *paths;
    const tl_reduction_kernels *reductions;
    const tl_row_kernels *rows;
    const tl_sliced_kernels *sliced;
};

/* Returns the rank-th fastest kernel set that this CPU supports, or NULL if rank is out of
 * range. */
const tl_kernels *tl_kernels_get_available(int rank);

#endif
