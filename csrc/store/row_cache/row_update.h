/* One parallel pass over cached rows: fill one or two rows, then merge and search them while they
 * are in the CPU cache. */
#ifndef TL_STORE_ROW_CACHE_ROW_UPDATE_H
#define TL_STORE_ROW_CACHE_ROW_UPDATE_H

#include "store/row_cache/pairs.h"
#include "store/row_cache/small_clusters.h"

/* Where a fill obtains the missing distances to pairs (see pairs.h). */
typedef enum {
    TL_PAIRS_FROM_THEIR_ROWS,
    TL_PAIRS_FROM_SOURCE,  /* for an item; pairs created in this epoch must have rows */
    TL_PAIRS_FROM_SNAPSHOT /* from old_values, or from `values` if that is NULL */
} tl_pair_origin;

/* How to convert one row to the current layout and fill it up to the update's rank_end. */
typedef struct {
    double *values;
    const double *old_values; /* if not NULL, the source of the ranks below valid_rank_end */
    int32_t old_epoch, valid_rank_end;
    int32_t column; /* -1 for the leaf of a pair */
    int32_t item;   /* the item's index, or -1 for a merged cluster */
    tl_pair_origin pair_origin;
    double size;
} tl_row_fill_plan;

/* What follows the fills. The last two operations merge the second row into the first. */
typedef enum {
    TL_ROW_FILL_ONLY,
    TL_ROW_CREATE_CLUSTER, /* the new cluster takes target_slot and the rank rank_end */
    /* The rows belong to the leaves of the pair at rank_end. If the pair predates the epoch, its
     * row is then extended to first_new_rank. */
    TL_ROW_BUILD_PAIR
} tl_row_operation;

typedef struct {
    _Alignas(2 * TL_CACHE_LINE) tl_row_fill_plan fill_plans[2];
    int8_t n_fill_plans;
    bool should_search; /* search the first row among the slots above min_index_exclusive */
    tl_row_operation operation;
    int32_t rank_end, min_index_exclusive, target_slot;
    int32_t merged_column; /* the column of the cluster that results from `merge` */
    tl_merge_params merge;
    tl_pair pair; /* the same cluster's */

    /* Constant during an epoch, so these stay in every worker's cache. */
    _Alignas(2 * TL_CACHE_LINE) tl_source *source;
    const tl_columns *columns;
    bool has_unit_sizes;               /* every original item has size 1 */
    tl_pairs *pairs;                   /* may be NULL */
    tl_small_clusters *small_clusters; /* unless NULL, serves TL_PAIRS_FROM_SOURCE */
    int32_t *items;                    /* the source's columns */
    int32_t *offsets;                  /* by worker: an item's source column minus its row column */
} tl_row_update;

/* Borrows all its arguments. Can fail the context. */
void tl_row_update_init(tl_row_update *update, tl_source *source, const tl_linkage_params *params,
                        const tl_columns *columns, tl_pairs *pairs,
                        tl_small_clusters *small_clusters);

/* Sets the source's columns for a new epoch. Can fail the context. */
void tl_row_update_begin_epoch(tl_row_update *update);

/* Processes the ranks below rank_end. Returns the search result, or TL_NO_NEIGHBOR without a
 * search. */
tl_neighbor tl_row_update_run(tl_row_update *update);

/* Updates the columns as TL_ROW_CREATE_CLUSTER does, but fills and merges no row. The plans need
 * only their `column`. */
void tl_row_update_record_merge(const tl_row_update *update);

/* Returns the distance between the original items at two ranks. */
double tl_row_update_compute_distance(const tl_row_update *update, int32_t rank,
                                      int32_t other_rank);

#endif
