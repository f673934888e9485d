/* The Lance-Williams update of a row of distances, specialized for each method. */
#include "kernel/generic/simd.h"

/* `sizes` and `heights` replace `size` and merge.height unless they are NULL. */
TL_INLINE void update_distances_inline(tl_method method, tl_merge_params merge, double *restrict p,
                                       const double *restrict q, const double *sizes, double size,
                                       const double *heights, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        p[i] = tl_lance_williams_update((tl_merge_params){method, merge.size_x, merge.size_y,
                                                          heights ? heights[i] : merge.height,
                                                          merge.beta},
                                        p[i], q[i], sizes ? sizes[i] : size);
}

TL_INLINE void dispatch_update(tl_merge_params merge, double *p, const double *q,
                               const double *sizes, double size, const double *heights, int64_t n) {
#define UPDATE(method, sizes) update_distances_inline(method, merge, p, q, sizes, size, heights, n)
    switch (merge.method) {
    case TL_SINGLE:
        UPDATE(TL_SINGLE, NULL);
        break;
    case TL_COMPLETE:
        UPDATE(TL_COMPLETE, NULL);
        break;
    case TL_AVERAGE: /* for two singletons, TL_WEIGHTED gives the same bytes without a division */
        merge.size_x + merge.size_y == 2 ? UPDATE(TL_WEIGHTED, NULL) : UPDATE(TL_AVERAGE, NULL);
        break;
    case TL_WEIGHTED:
        UPDATE(TL_WEIGHTED, NULL);
        break;
    case TL_WARD:
        sizes ? UPDATE(TL_WARD, sizes) : UPDATE(TL_WARD, NULL);
        break;
    case TL_CENTROID:
        UPDATE(TL_CENTROID, NULL);
        break;
    case TL_MEDIAN:
        UPDATE(TL_MEDIAN, NULL);
        break;
    case TL_FLEXIBLE:
        UPDATE(TL_FLEXIBLE, NULL);
        break;
    case TL_EML:
        sizes ? UPDATE(TL_EML, sizes) : UPDATE(TL_EML, NULL);
        break;
    }
#undef UPDATE
}

static void update_distances(tl_merge_params merge, double *p, const double *q, const double *sizes,
                             int64_t n) {
    dispatch_update(merge, p, q, sizes, 1, NULL, n);
}

/* `nonnull` lets the compiler drop the test of `heights` from the loop. */
__attribute__((nonnull)) static void replay_merges(tl_merge_params merge, double *p,
                                                   const double *q, const double *heights,
                                                   double size, int64_t n) {
    dispatch_update(merge, p, q, NULL, size, heights, n);
}
