/* Union-find on an array of parent indices, in which parents[i] == i marks a root. */
#ifndef TL_UTIL_UNION_FIND_H
#define TL_UTIL_UNION_FIND_H

#include "runtime/common.h"

/* Returns the root of `node`, with path halving (Tarjan and van Leeuwen 1984). */
TL_INLINE int32_t tl_find_root(int32_t *parents, int32_t node) {
    for (; parents[node] != node; node = parents[node])
        parents[node] = parents[parents[node]];
    return node;
}

#endif
