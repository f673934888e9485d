/* The table of one kernel set. The build compiles this file once per instruction set, with that
 * set's compiler flags and with TL_ISA defined as its name. */
#include "kernel/generic/distance_table.h"
#include "kernel/generic/masked_table.h"
#include "kernel/generic/path_table.h"
#include "kernel/generic/reduction_table.h"
#include "kernel/generic/row_table.h"
#include "kernel/generic/sliced_table.h"

#define CONCATENATE(prefix, isa) prefix##isa
#define TABLE_SYMBOL(isa) CONCATENATE(tl_kernels_, isa)
#define STRINGIFY(isa) #isa
#define ISA_NAME(isa) STRINGIFY(isa)

const tl_kernels TABLE_SYMBOL(TL_ISA) = {
    .name = ISA_NAME(TL_ISA),
    .distances = &distance_kernels,
    .masked = &masked_kernels,
    .paths = &path_kernels,
    .reductions = &reduction_kernels,
    .rows = &row_kernels,
    .sliced = &sliced_kernels,
};
