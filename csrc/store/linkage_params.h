/* The linkage method and its parameters. Any pointer may be NULL. */
#ifndef TL_STORE_LINKAGE_PARAMS_H
#define TL_STORE_LINKAGE_PARAMS_H

#include "formula/lance_williams.h"

typedef struct {
    tl_method method;
    const double *sizes; /* by item, if they are not all 1 */
    /* For the heap, and only with `sizes`: each item's rank, 0 to n - 1, in the order of ties. */
    const int32_t *tie_break_ids;
    /* For Prim's frontier: the lowest item that equals each item. All duplicates must be listed,
     * and no other pair may be at distance 0. */
    const int32_t *duplicate_representatives;
    /* Cache-line aligned memory for the row cache; TL_BUDGET_EXHAUSTED if it needs more. Without
     * it, the row cache allocates its worst case. DIANA caches rows in it, at any alignment. */
    double *row_buffer;
    int64_t row_buffer_bytes;
    double beta;    /* of TL_FLEXIBLE */
    double penalty; /* of TL_EML, divided by the number of dimensions */
    /* Required by EML and tie detection. By merge: whether another pair was equally close. */
    bool *ties;
} tl_linkage_params;

TL_INLINE tl_merge_params tl_linkage_params_make_merge(const tl_linkage_params *params,
                                                       double size_u, double size_v,
                                                       double height) {
    return (tl_merge_params){params->method, size_u, size_v, height, params->beta};
}

#endif
