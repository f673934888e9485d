/* Sorting and selection by distance. The C library's qsort is unstable and three times slower. */
#ifndef TL_UTIL_SORT_H
#define TL_UTIL_SORT_H

#include "runtime/common.h"

/* Sorts by ascending distance with a stable merge sort. `scratch` must hold n entries. Returns
 * whichever of the two arrays holds the result. */
tl_neighbor *tl_neighbors_sort(tl_neighbor *entries, tl_neighbor *scratch, int64_t n);

/* Moves the entries with distance < *bound to the front and returns their count. If more than
 * max_count qualify, first lowers *bound to the (max_count + 1)-th smallest distance. Takes
 * expected O(n) time. */
int64_t tl_neighbors_select_nearest(tl_neighbor *entries, int64_t n, int64_t max_count,
                                    double *bound);

#endif
