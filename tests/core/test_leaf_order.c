/* Optimal leaf ordering, against every order of a forest's small trees. */
#include "tests.h"

#define MAX_ENUMERATED_LEAVES 12

/* Appends the splits of a random tree over the positions [begin, end), in postorder. */
static void add_random_splits(int32_t begin, int32_t end, tl_split *splits, int64_t *n_splits) {
    if (end - begin < 2)
        return;
    int32_t middle = begin + 1 + (int32_t)get_random_below(end - begin - 1);
    add_random_splits(begin, middle, splits, n_splits);
    add_random_splits(middle, end, splits, n_splits);
    splits[(*n_splits)++] = (tl_split){begin, middle, end};
}

/* Writes the items of the subtree of splits[s] at `out`, in the order that is_swapped selects. */
static void list_leaves(const tl_split *splits, const bool *is_swapped, int64_t s, int32_t *out) {
    int32_t n_left = splits[s].middle - splits[s].begin, n_right = splits[s].end - splits[s].middle;
    int32_t *left = is_swapped[s] ? out + n_right : out,
            *right = is_swapped[s] ? out : out + n_left;
    *left = splits[s].begin, *right = splits[s].middle;
    if (n_left > 1)
        list_leaves(splits, is_swapped, s - n_right, left);
    if (n_right > 1)
        list_leaves(splits, is_swapped, s - 1, right);
}

static double compute_path_length(const test_dataset *dataset, const tl_split *splits,
                                  const bool *is_swapped, int64_t n_splits) {
    int32_t leaves[MAX_ENUMERATED_LEAVES];
    list_leaves(splits, is_swapped, n_splits - 1, leaves);
    double length = 0;
    for (int64_t i = 0; i < n_splits; i++)
        length += get_distance(dataset, leaves[i], leaves[i + 1]);
    return length;
}

/* The forest has a small tree, which is checked by enumeration, and a tree of all other items. */
void test_leaf_order(const test_dataset *dataset) {
    int32_t n = (int32_t)dataset->n_items, n_small = (int32_t)tl_min_i64(n, MAX_ENUMERATED_LEAVES);
    int32_t *items = allocate_array(n, sizeof *items);
    tl_split *splits = allocate_array(n, sizeof *splits);
    int64_t n_splits = 0, n_bytes = tl_round_up(n, 8);
    bool *actual = allocate_array(n_bytes, 1), *expected = allocate_array(n_bytes, 1);
    for (int32_t i = 0; i < n; i++)
        items[i] = i;
    add_random_splits(0, n_small, splits, &n_splits);
    add_random_splits(n_small, (int32_t)tl_min_i64(n, 600), splits, &n_splits);

    const tl_data *layouts[] = {&dataset->packed, &dataset->sparse, &dataset->condensed};
    for (int run = 0; run < 3 * count_variants(); run++) {
        tl_settings settings = get_variant_settings(run / 3);
        CHECK_OK(tl_linkage_optimize_leaf_order(
            &settings, layouts[run % 3], &(tl_ordered_forest){items, splits, n_splits}, actual));
        check_same_bytes(run, expected, actual, n_bytes);
    }
    double length = compute_path_length(dataset, splits, expected, n_small - 1);
    for (int mask = 0; mask < 1 << (n_small - 1); mask++) {
        for (int s = 0; s < n_small - 1; s++)
            actual[s] = mask >> s & 1;
        CHECK(length <= compute_path_length(dataset, splits, actual, n_small - 1) + 1e-12);
    }
    free(items), free(splits), free(actual), free(expected);
}
