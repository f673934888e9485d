/* Member lists of the clusters that are merged from a tl_cluster_set's initial clusters, and exact
 * linkage distances between them. */
#ifndef TL_STORE_NEIGHBORS_MEMBERS_H
#define TL_STORE_NEIGHBORS_MEMBERS_H

#include "source/source.h"

typedef struct {
    int32_t head, tail; /* indices in tl_members.nodes */
    int32_t n_members;
    double size, variance; /* as in tl_cluster_set */
} tl_member_list;

/* All that a distance needs of one member, so that following a list misses the cache only once per
 * member. */
typedef struct {
    int32_t item, next; /* `next` is negative at the end of a list */
    double weight;      /* in its initial cluster */
    /* For weighted linkage, the weight of that cluster in its current one. Otherwise its size. */
    double cluster_weight;
} tl_member_node;

typedef struct {
    tl_source *source;
    const tl_cluster_set *cluster_set;
    tl_member_node *nodes; /* by position in cluster_set->members */
} tl_members;

/* Borrows both arguments. Can fail the context. */
tl_members tl_members_create(tl_source *source, const tl_cluster_set *cluster_set);

tl_member_list tl_members_get_initial_list(const tl_members *members, int32_t cluster);
/* Concatenates two lists, which must not be used afterwards. O(1), or O(length) for weighted
 * linkage. */
tl_member_list tl_members_merge(tl_members *members, const tl_member_list *a,
                                const tl_member_list *b, double height);

/* Returns the linkage distance, computed from all a->n_members * b->n_members pairs, or infinity if
 * the context fails. For a distance of at least `limit`, it may return any such value. Safe to call
 * from several threads. */
double tl_members_compute_distance(const tl_members *members, const tl_member_list *a,
                                   const tl_member_list *b, double limit);

#endif
