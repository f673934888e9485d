#include "util/indexed_heap.h"

tl_indexed_heap tl_indexed_heap_create(tl_context *context, int64_t n) {
    return (tl_indexed_heap){tl_context_alloc(context, n, sizeof(double)),
                             tl_context_alloc_zeroed(context, n, sizeof(int64_t)),
                             tl_context_alloc_indices(context, n),
                             tl_context_alloc_indices(context, n), n};
}

/* Branch-free, because the comparison of two children is unpredictable. */
static bool has_lower_key(const tl_indexed_heap *heap, int32_t a, int32_t b) {
    return (heap->distances[a] < heap->distances[b]) |
           ((heap->distances[a] == heap->distances[b]) & (heap->ranks[a] < heap->ranks[b]));
}

static void set_position(tl_indexed_heap *heap, int64_t position, int32_t slot) {
    heap->slots[position] = slot;
    heap->positions[slot] = (int32_t)position;
}

static void sift_down(tl_indexed_heap *heap, int64_t position) {
    int32_t slot = heap->slots[position];
    for (int64_t child; (child = 2 * position + 1) < heap->size; position = child) {
        child += has_lower_key(heap, heap->slots[tl_min_i64(child + 1, heap->size - 1)],
                               heap->slots[child]);
        if (!has_lower_key(heap, heap->slots[child], slot))
            break;
        set_position(heap, position, heap->slots[child]);
    }
    set_position(heap, position, slot);
}

static void restore_heap_order(tl_indexed_heap *heap, int32_t slot) {
    int64_t position = heap->positions[slot];
    for (; position > 0 && has_lower_key(heap, slot, heap->slots[(position - 1) / 2]);
         position = (position - 1) / 2)
        set_position(heap, position, heap->slots[(position - 1) / 2]);
    set_position(heap, position, slot);
    sift_down(heap, position);
}

void tl_indexed_heap_build(tl_indexed_heap *heap) {
    for (int64_t position = heap->size / 2 - 1; position >= 0; position--)
        sift_down(heap, position);
}

void tl_indexed_heap_update(tl_indexed_heap *heap, int32_t slot, double distance, int64_t rank) {
    heap->distances[slot] = distance;
    heap->ranks[slot] = rank;
    restore_heap_order(heap, slot);
}

void tl_indexed_heap_remove(tl_indexed_heap *heap, int32_t slot) {
    int32_t last_slot = heap->slots[--heap->size];
    if (last_slot == slot)
        return;
    set_position(heap, heap->positions[slot], last_slot);
    restore_heap_order(heap, last_slot);
}
