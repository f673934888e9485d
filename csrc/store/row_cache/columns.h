/* The columns of the row cache, one per cluster (see block_cyclic.h).
 *
 * A merge deactivates two columns and appends one. When the columns reach their capacity,
 * compaction removes the inactive ones and starts a new epoch. Compaction does not rewrite rows:
 * each keeps the layout of its own epoch until it is next used, and a map per epoch translates
 * current columns to that layout. */
#ifndef TL_STORE_ROW_CACHE_COLUMNS_H
#define TL_STORE_ROW_CACHE_COLUMNS_H

#include "source/source.h"
#include "store/linkage_params.h"
#include "store/row_cache/block_cyclic.h"

#define TL_INACTIVE_SLOT (-1)
#define TL_MAX_EPOCHS 320 /* each epoch merges 6% or more of at most TL_MAX_ITEMS clusters */

typedef struct {
    double *values; /* NULL for an item or a pair that has no row at present */
    int32_t epoch;  /* the epoch whose column layout `values` has */
} tl_cached_row;

/* The merge that created a cluster of two items. All zero for any other cluster. */
typedef struct {
    int32_t leaves[2]; /* the items' slots */
    double height;
    int32_t epoch;
} tl_pair;

TL_INLINE bool tl_pair_exists(tl_pair pair) {
    return pair.leaves[0] != pair.leaves[1];
}

typedef struct {
    tl_cached_row row;
    /* The row is valid for the ranks below valid_rank_end in its epoch, which are the creation
     * indices below valid_creation_end. A merged cluster's row always covers its own rank. */
    int32_t valid_rank_end, valid_creation_end;
    int32_t rank, column;
    double size, bound;
    tl_pair pair;
} tl_cached_cluster;

typedef struct {
    /* Constant during an epoch. */
    tl_block_cyclic layout;
    int32_t n_items;        /* lower ranks are original items */
    int32_t first_new_rank; /* this and higher ranks were created in this epoch */
    int32_t capacity;       /* the epoch ends when n_ranks reaches this */
    int32_t epoch;
    /* By epoch: maps a current column to that epoch's layout; NULL once no row has the layout. */
    int32_t *epoch_column_maps[TL_MAX_EPOCHS];

    /* By column. During an epoch each worker updates its own columns, because moving a cache line
     * between cores at every merge would cost more than the search. */
    int32_t *slots; /* or TL_INACTIVE_SLOT */
    double *sizes;
    tl_cached_row *rows; /* of merged clusters */

    /* Used only by the calling thread. */
    _Alignas(2 * TL_CACHE_LINE) int32_t n_ranks; /* active and inactive */
    int32_t n_created;
    const tl_source *source;
    tl_cached_cluster *clusters; /* by slot */
    const int32_t *item_order;   /* by creation index: the item */
    int32_t *slots_by_rank;      /* by rank: the slot, or TL_INACTIVE_SLOT */
    int32_t *creation_indices;   /* by rank, ascending: below n for items; n + k for merge k */
    double *bounds;              /* by column: see tl_row_cache_set_bound; -infinity if inactive */
    int32_t *scratch_map;
    int32_t creation_begins[TL_MAX_EPOCHS]; /* by epoch: n_created at its start */
    int32_t n_rows[TL_MAX_EPOCHS];          /* by epoch: the rows that still have its layout */
} tl_columns;

/* Returns the capacity of an epoch that begins with n_active clusters. Monotonic in n_active. */
int64_t tl_columns_get_capacity(int64_t n_active);

/* Creates one column per item of the source, in item_order unless that is NULL. Borrows item_order,
 * and can fail the context. */
void tl_columns_init(tl_columns *columns, const tl_source *source, const tl_linkage_params *params,
                     const int32_t *item_order);

/* Returns the item at a rank below n_items. */
TL_INLINE const int32_t *tl_columns_get_item(const tl_columns *columns, int32_t rank) {
    return &columns->item_order[columns->creation_indices[rank]];
}

/* Removes the inactive columns and starts an epoch. Can fail the context. */
void tl_columns_compact(tl_columns *columns);

/* Records a merge in the calling thread's fields. The new cluster takes the next rank, and
 * target_slot with its row. */
void tl_columns_merge(tl_columns *columns, int32_t x, int32_t y, int32_t target_slot, tl_pair pair);

/* Returns the number of current ranks for which the cluster's row is valid. */
int32_t tl_columns_count_valid_ranks(const tl_columns *columns, const tl_cached_cluster *cluster);

#endif
