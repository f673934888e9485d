/* Linkage reductions over arrays of distances. Each kernel dispatches to an inlined loop in which
 * the reduction is a constant. */
#include "kernel/generic/simd.h"

TL_INLINE void reduce_values_inline(tl_reduction reduction, double weight, const double *values,
                                    bool initialize, int64_t n, double *restrict out) {
    for (int64_t i = 0; i < n; i++)
        out[i] = tl_reduction_accumulate(reduction,
                                         initialize ? tl_reduction_get_identity(reduction) : out[i],
                                         weight, values[i]);
}

static void reduce_values(tl_reduction reduction, double weight, const double *values,
                          bool initialize, int64_t n, double *out) {
    if (reduction == TL_REDUCE_MIN)
        reduce_values_inline(TL_REDUCE_MIN, weight, values, initialize, n, out);
    else if (reduction == TL_REDUCE_MAX)
        reduce_values_inline(TL_REDUCE_MAX, weight, values, initialize, n, out);
    else if (reduction == TL_REDUCE_MEAN)
        reduce_values_inline(TL_REDUCE_MEAN, weight, values, initialize, n, out);
    else
        reduce_values_inline(TL_REDUCE_MEAN_SQUARE, weight, values, initialize, n, out);
}

TL_INLINE void reduce_interleaved_inline(tl_reduction reduction, const tl_interleaved_block *block,
                                         const double *values, bool initialize,
                                         double *restrict out) {
    int64_t n_clusters = block->n_clusters;
    double identity = tl_reduction_get_identity(reduction);
    if (n_clusters == 1) {
        double accumulator = block->member_begin || !initialize ? *out : identity;
        for (int64_t i = 0; i < block->member_end - block->member_begin; i++)
            accumulator = tl_reduction_accumulate(
                reduction, accumulator, block->weights[block->member_begin + i], values[i]);
        *out = accumulator;
        return;
    }
    for (int64_t row_begin = block->first_row_begin; row_begin < block->member_end;
         row_begin += n_clusters) {
        int64_t begin = tl_max_i64(row_begin + block->cluster_begin, block->member_begin);
        int64_t n = tl_min_i64(row_begin + block->cluster_end, block->member_end) - begin;
        const double *row_values = values + (begin - block->member_begin),
                     *row_weights = block->weights + begin;
        double *row_out = out + (begin - row_begin - block->cluster_begin);
        for (int64_t i = 0; i < n; i++)
            row_out[i] =
                tl_reduction_accumulate(reduction, row_begin || !initialize ? row_out[i] : identity,
                                        row_weights[i], row_values[i]);
    }
}

static void reduce_interleaved(tl_reduction reduction, const tl_interleaved_block *block,
                               const double *values, bool initialize, double *out) {
    if (reduction == TL_REDUCE_MIN)
        reduce_interleaved_inline(TL_REDUCE_MIN, block, values, initialize, out);
    else if (reduction == TL_REDUCE_MAX)
        reduce_interleaved_inline(TL_REDUCE_MAX, block, values, initialize, out);
    else
        reduce_interleaved_inline(TL_REDUCE_MEAN, block, values, initialize, out);
}

static void finalize_ward(double size, double variance, const double *sizes,
                          const double *variances, int64_t n, double *restrict values) {
    for (int64_t i = 0; i < n; i++)
        values[i] = tl_ward_compute_distance(values[i], size, variance, sizes[i], variances[i]);
}
