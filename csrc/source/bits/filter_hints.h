/* Optional calls that make tl_source_filter_pairs faster on bit-sliced tiles. They accept any
 * source, and never change which pairs pass. */
#ifndef TL_SOURCE_BITS_FILTER_HINTS_H
#define TL_SOURCE_BITS_FILTER_HINTS_H

#include "source/source.h"

/* Returns, by item, a count that is proportional to the time to filter the item as a query. Returns
 * NULL if the source has no such counts. */
const int32_t *tl_filter_get_query_costs(tl_source *source);

/* Prepares n queries once, in parallel, for workers that are all about to load the array `items`.
 * Call it with n = 0 before that array changes or any other is loaded. No worker may be using the
 * source. */
void tl_filter_share_queries(tl_source *source, const int32_t *items, int64_t n);

#endif
