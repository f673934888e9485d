#include "util/sort.h"

/* Insertion sort forms runs of this length. Its branches are unpredictable, unlike the merge
 * loop's, so the runs are short. */
#define INITIAL_RUN_LENGTH 2

/* Merges the sorted ranges [a, middle) and [middle, end) into `out`. */
static void merge_runs(const tl_neighbor *a, const tl_neighbor *middle, const tl_neighbor *end,
                       tl_neighbor *out) {
    const tl_neighbor *b = middle;
    while (a < middle && b < end) {
        bool take_b = b->distance < a->distance;
        *out++ = a[(b - a) & -(ptrdiff_t)take_b]; /* a ?: here would compile to a branch */
        a += !take_b;
        b += take_b;
    }
    while (a < middle)
        *out++ = *a++;
    while (b < end)
        *out++ = *b++;
}

tl_neighbor *tl_neighbors_sort(tl_neighbor *entries, tl_neighbor *scratch, int64_t n) {
    for (int64_t i = 1; i < n; i++) {
        tl_neighbor entry = entries[i];
        int64_t j = i;
        for (; j % INITIAL_RUN_LENGTH && entry.distance < entries[j - 1].distance; j--)
            entries[j] = entries[j - 1];
        entries[j] = entry;
    }
    for (int64_t run_length = INITIAL_RUN_LENGTH; run_length < n; run_length *= 2) {
        for (int64_t i = 0; i < n; i += 2 * run_length)
            merge_runs(entries + i, entries + tl_min_i64(i + run_length, n),
                       entries + tl_min_i64(i + 2 * run_length, n), scratch + i);
        tl_neighbor *merged = scratch;
        scratch = entries;
        entries = merged;
    }
    return entries;
}

/* Moves the entries with distance < pivot (<= if include_equal) to the front and returns their
 * count. No branch depends on the data. */
TL_INLINE int64_t partition_entries(tl_neighbor *entries, int64_t n, double pivot,
                                    bool include_equal) {
    int64_t n_selected = 0;
    for (int64_t i = 0; i < n; i++) {
        tl_neighbor entry = entries[i];
        entries[i] = entries[n_selected];
        entries[n_selected] = entry;
        n_selected += include_equal ? entry.distance <= pivot : entry.distance < pivot;
    }
    return n_selected;
}

/* Quickselect (Hoare 1961) with a median-of-three pivot. Entries before `low` are selected, and
 * entries from `high` on are rejected. */
int64_t tl_neighbors_select_nearest(tl_neighbor *entries, int64_t n, int64_t max_count,
                                    double *bound) {
    int64_t low = 0, high = partition_entries(entries, n, *bound, false);
    while (high > max_count) {
        double a = entries[low].distance, b = entries[(low + high) / 2].distance;
        double pivot =
            tl_max_f64(tl_min_f64(a, b), tl_min_f64(tl_max_f64(a, b), entries[high - 1].distance));
        int64_t below_pivot_end = low + partition_entries(entries + low, high - low, pivot, false);
        if (below_pivot_end <= max_count) {
            low = below_pivot_end +
                  partition_entries(entries + below_pivot_end, high - below_pivot_end, pivot, true);
            if (low <= max_count)
                continue;
        }
        *bound = pivot;
        high = below_pivot_end;
    }
    return high;
}
