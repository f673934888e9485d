/* Reference rows for categorical tiles: a few items such that most others are close to one. */
#ifndef TL_SOURCE_MASKED_REFERENCES_H
#define TL_SOURCE_MASKED_REFERENCES_H

#include "source/masked/masked_source.h"

/* The planner budgets for these two limits. */
#define TL_MAX_REFERENCES 512
#define TL_MIN_ITEMS_PER_REFERENCE 16
#define TL_NO_REFERENCE (-1)

typedef struct {
    int64_t count;
    int32_t items[TL_MAX_REFERENCES];
    uint16_t *mismatches[TL_MAX_REFERENCES]; /* by reference, then by item */

    /* By item: the index of its reference or TL_NO_REFERENCE, and an upper bound on the number of
     * comparisons that count it from that reference. */
    int32_t *assignments, *comparison_counts;
    int64_t total_comparisons;
} tl_references;

/* Adds references until a further round would cost more than it saves. One comparison with a tile
 * costs comparison_cost_ns. Requires a symmetric source of at most TL_MAX_TILED_FEATURES features.
 * The context owns the result. Returns NULL if the context fails. */
const tl_references *tl_references_create(const tl_masked_source *base, double comparison_cost_ns);

#endif
