/* Linked member lists, and the linkage reduction over all pairs of members of two lists. */
#include "store/neighbors/members.h"

#define END_OF_LIST (-1)

tl_members tl_members_create(tl_source *source, const tl_cluster_set *set) {
    tl_member_node *nodes =
        tl_context_alloc(source->context, set->offsets[set->n_clusters], sizeof *nodes);
    for (int64_t i = 0; nodes && i < set->n_clusters; i++)
        for (int64_t m = set->offsets[i], end = set->offsets[i + 1]; m < end; m++)
            nodes[m] =
                (tl_member_node){set->members[m], m + 1 < end ? (int32_t)m + 1 : END_OF_LIST,
                                 set->weights[m], set->method == TL_WEIGHTED ? 1 : set->sizes[i]};
    return (tl_members){source, set, nodes};
}

tl_member_list tl_members_get_initial_list(const tl_members *members, int32_t cluster) {
    const tl_cluster_set *set = members->cluster_set;
    int32_t begin = (int32_t)set->offsets[cluster], end = (int32_t)set->offsets[cluster + 1];
    return (tl_member_list){begin, end - 1, end - begin, set->sizes[cluster],
                            set->variances[cluster]};
}

tl_member_list tl_members_merge(tl_members *members, const tl_member_list *a,
                                const tl_member_list *b, double height) {
    members->nodes[a->tail].next = b->head;
    if (members->cluster_set->method == TL_WEIGHTED)
        for (int32_t m = a->head; m != END_OF_LIST; m = members->nodes[m].next)
            members->nodes[m].cluster_weight /= 2;
    return (tl_member_list){
        a->head, b->tail, a->n_members + b->n_members, a->size + b->size,
        tl_ward_merge_variances(a->size, a->variance, b->size, b->variance, height)};
}

/* Iterates over a list's members in chunks of n, with their weights in the merged cluster. */
typedef struct {
    int32_t next;
    double divisor; /* of tl_member_node.cluster_weight */
    int64_t n;
    int32_t items[TL_MAX_INDEXED_ITEMS];
    double weights[TL_MAX_INDEXED_ITEMS];
} member_iterator;

static void init_iterator(member_iterator *iterator, const tl_members *members,
                          const tl_member_list *list) {
    iterator->next = list->head;
    iterator->divisor = members->cluster_set->method == TL_WEIGHTED ? 1 : list->size;
}

/* Returns false at the end of the list. */
static bool read_next_chunk(member_iterator *iterator, const tl_members *members) {
    int64_t n = 0;
    for (; n < TL_MAX_INDEXED_ITEMS && iterator->next != END_OF_LIST; n++) {
        tl_member_node node = members->nodes[iterator->next];
        iterator->items[n] = node.item;
        iterator->weights[n] = node.cluster_weight / iterator->divisor * node.weight;
        iterator->next = node.next;
    }
    return (iterator->n = n) > 0;
}

double tl_members_compute_distance(const tl_members *members, const tl_member_list *a,
                                   const tl_member_list *b, double limit) {
    if (a->n_members > b->n_members)
        return tl_members_compute_distance(members, b, a, limit);
    const tl_source *source = members->source;
    tl_reduction reduction = tl_method_get_reduction(members->cluster_set->method);
    double total = tl_reduction_get_identity(reduction), distances[TL_MAX_INDEXED_ITEMS];
    member_iterator smaller, larger;
    for (init_iterator(&larger, members, b); read_next_chunk(&larger, members);)
        for (init_iterator(&smaller, members, a); read_next_chunk(&smaller, members);) {
            for (int64_t i = 0; i < smaller.n; i++) {
                source->ops->compute_indexed_distances(source, smaller.items[i], larger.items,
                                                       larger.n, distances);
                for (int64_t j = 0; j < larger.n; j++)
                    total = tl_reduction_accumulate(
                        reduction, total, smaller.weights[i] * larger.weights[j], distances[j]);
                if (reduction == TL_REDUCE_MAX && total >= limit)
                    return total;
            }
            if (!tl_context_poll(source->context,
                                 (double)(smaller.n * larger.n) * source->indexed_pair_cost_ns))
                return INFINITY;
        }
    return reduction == TL_REDUCE_MEAN_SQUARE
               ? tl_ward_compute_distance(total, a->size, a->variance, b->size, b->variance)
               : total;
}
