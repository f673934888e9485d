/* Neighbor lists: what a sweep backend produces, and what the bounded-memory algorithms consume.
 *
 * The contract, for the list of item i, after any set of pairs has been compared:
 *
 * 1. Complete below the bound. Every compared j != i with d(i, j) < bounds[i] is in the list,
 *    exactly once and with its exact distance. Nothing is promised at or above the bound, so
 *    tied neighbors are either all certified or all omitted.
 * 2. Bounds only decrease. A bound starts at the exclusive limit of interest, possibly infinity.
 *    Lowering it is always valid; it only reduces the merges that the list can certify.
 * 3. Each unordered pair is compared once, and offered to the lists of both its items.
 * 4. Entries are unordered. Until it is trimmed, a list may also hold entries at or above its
 *    bound, so consumers trim first.
 * 5. A trimmed list fills at most half of its capacity. Its entries and its bound do not depend on
 *    the order of the comparisons, the thread count or the division into pair blocks. */
#ifndef TL_SWEEP_NEIGHBOR_LISTS_H
#define TL_SWEEP_NEIGHBOR_LISTS_H

#include "runtime/context.h"

/* Lists in CSR form. The caller owns the arrays. */
typedef struct {
    /* List i may use entries[offsets[i]..offsets[i + 1]): an even capacity from 4 to 2^16 - 2. */
    const int64_t *offsets;
    tl_neighbor *entries; /* an index is a position in the sweep's whole list of items */
    int32_t *counts;      /* by list: the entries in use */
    double *bounds;       /* by list */
} tl_neighbor_lists;

/* Lists without unused capacity, for transfer between processes and for checkpoints. */
typedef struct {
    double *bounds;            /* by list */
    int32_t *counts, *indices; /* by list; by entry */
    double *distances;         /* by entry */
} tl_packed_lists;

/* Returns the most entries that list i holds after trimming. */
TL_INLINE int64_t tl_neighbor_list_get_max_count(const tl_neighbor_lists *lists, int64_t i) {
    return (lists->offsets[i + 1] - lists->offsets[i]) / 2;
}

/* Lowers the bound of list i until at most max_count entries are below it, and keeps only those. */
void tl_neighbor_list_truncate(const tl_neighbor_lists *lists, int64_t i, int64_t max_count);

/* Appends an entry that is below the bound of list i, and truncates the list to max_count when it
 * reaches twice that. Returns whether it did, and so may have lowered the bound. Amortized O(1). */
TL_INLINE bool tl_neighbor_list_add(const tl_neighbor_lists *lists, int64_t i, tl_neighbor entry,
                                    int64_t max_count) {
    lists->entries[lists->offsets[i] + lists->counts[i]++] = entry;
    if (lists->counts[i] < 2 * max_count)
        return false;
    tl_neighbor_list_truncate(lists, i, max_count);
    return true;
}

/* Trims the lists in parallel. Can fail the context. */
void tl_neighbor_lists_trim(tl_context *context, const tl_neighbor_lists *lists, int64_t n_lists);

/* Trims the lists and copies to `out` each entry with selected[entry.index], or every entry if
 * `selected` is NULL. Returns the number of entries copied. `out` needs capacity for all entries.
 */
int64_t tl_neighbor_lists_pack(const tl_neighbor_lists *lists, int64_t n_lists,
                               const bool *selected, const tl_packed_lists *out);

/* Adds packed lists, whose pairs must be disjoint from those that `lists` has compared. */
void tl_neighbor_lists_merge_packed(const tl_neighbor_lists *lists, int64_t n_lists,
                                    const tl_packed_lists *packed);

#endif
