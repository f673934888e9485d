/* Optimal leaf ordering by dynamic programming.
 *
 * For leaves u and w whose lowest common ancestor has the children L and R, let M(u, w) be the
 * length of the shortest order of that subtree that starts at u and ends at w, and M(u, u) = 0.
 * With D for distances, m ranging over the child of L without u, and k over that of R without w:
 *
 *   T(u, k) = min over m of M(u, m) + D(m, k)        M(u, w) = min over k of T(u, k) + M(k, w)
 *
 * Both are min-plus matrix products. A column of T needs only the same column of D, and a row of M
 * only the same row of T, so one condensed matrix holds D, T and M in turn. The traceback computes
 * the distances that it needs again. */
#include "algorithm/leaf_order.h"

#include "sweep/sweep.h"

#define EXTENSION_COST_NS 0.1 /* per matrix entry and lane */
#define ROWS_PER_POLL 256

/* The subtree of a split, or a leaf, for which middle == end and `index` is unused. Positions are
 * relative to the current tree. */
typedef struct {
    int64_t index, begin, middle, end;
} subtree;

/* The positions of the leftmost and the rightmost leaf of a subtree in the optimal order. */
typedef struct {
    int64_t first, last;
} path_ends;

typedef struct {
    tl_source *source;
    const tl_split *splits;
    int64_t tree_begin; /* the position of the current tree in the forest */
    int64_t max_size;   /* the number of leaves of the largest tree */
    double *matrix;     /* the pair i < j has the index row_offsets[i] + j */
    int64_t *row_offsets;
    tl_path_lanes *buffers; /* for each worker: max_size inputs, then max_size outputs */
    int n_workers;
    path_ends *ends; /* by split */
    double completed_cost_ns, total_cost_ns;
} ordering;

/* One of the two products of a split: paths from `origins` are extended through `child`. */
typedef struct {
    const ordering *state;
    subtree child, origins;
} product;

static int64_t count_leaves(subtree node) {
    return node.end - node.begin;
}

static subtree get_subtree(const ordering *state, int64_t index) {
    tl_split split = state->splits[index];
    int64_t offset = state->tree_begin;
    return (subtree){index, split.begin - offset, split.middle - offset, split.end - offset};
}

/* In postorder, a split follows the size - 1 splits of its right child. */
static subtree get_child(const ordering *state, subtree node, bool is_right) {
    int64_t begin = is_right ? node.middle : node.begin, end = is_right ? node.end : node.middle;
    if (end - begin == 1)
        return (subtree){-1, begin, end, end};
    return get_subtree(state, node.index - (is_right ? 1 : node.end - node.middle));
}

static double *get_entry(const ordering *state, int64_t i, int64_t j) {
    return &state->matrix[state->row_offsets[tl_min_i64(i, j)] + tl_max_i64(i, j)];
}

static double count_joined_pairs(subtree node) {
    return (double)(node.middle - node.begin) * (double)(node.end - node.middle);
}

static double estimate_product_cost(subtree child, subtree origins) {
    return EXTENSION_COST_NS * count_joined_pairs(child) * (double)count_leaves(origins);
}

/* The reducer that writes D. */
static void fill_block(void *user_data, int64_t offset, tl_block block) {
    const ordering *state = user_data;
    tl_source *source = state->source;
    double *const *rows = source->workspaces[block.worker].distance_rows;
    for (int64_t first = block.query_begin; first < block.query_end;
         first += source->query_block_size) {
        tl_block query_block = tl_source_get_query_block(source, block, first);
        source->ops->compute_distances(source, query_block, rows);
        for (int64_t q = first; q < query_block.query_end; q++)
            for (int64_t c = tl_max_i64(block.column_begin, offset + q + 1); c < block.column_end;
                 c++)
                state->matrix[state->row_offsets[offset + q] + c] =
                    rows[q - first][c - block.column_begin];
    }
}

/* Replaces the matrix entries between the product's child and TL_PATH_LANES of its origins. */
static void multiply_panel(void *user_data, int64_t panel, int worker) {
    const product *self = user_data;
    const ordering *state = self->state;
    tl_context *context = state->source->context;
    subtree child = self->child;
    int64_t first = self->origins.begin + panel * TL_PATH_LANES;
    int64_t n_lanes = tl_min_i64(TL_PATH_LANES, self->origins.end - first);
    tl_path_lanes *in = state->buffers + 2 * worker * state->max_size, *out = in + state->max_size;

    for (int64_t i = child.begin; i < child.end; i++) {
        for (int64_t lane = 0; lane < TL_PATH_LANES; lane++)
            in[i].lengths[lane] = out[i].lengths[lane] = INFINITY;
        for (int64_t lane = 0; lane < n_lanes; lane++)
            in[i].lengths[lane] = *get_entry(state, i, first + lane);
    }
    for (int64_t i = child.begin; i < child.middle; i += ROWS_PER_POLL) {
        tl_range rows = {i, tl_min_i64(i + ROWS_PER_POLL, child.middle)};
        state->source->kernels->paths->extend_paths(state->matrix, state->row_offsets, rows,
                                                    (tl_range){child.middle, child.end}, n_lanes,
                                                    in, out);
        double n_entries = (double)((rows.end - i) * count_leaves(child));
        if (!tl_context_poll(context, EXTENSION_COST_NS * TL_PATH_LANES * n_entries))
            return;
    }
    for (int64_t i = child.begin; i < child.end; i++)
        for (int64_t lane = 0; lane < n_lanes; lane++)
            *get_entry(state, i, first + lane) = out[i].lengths[lane];
}

static void multiply_child(ordering *state, subtree child, subtree origins) {
    if (count_leaves(child) == 1)
        return;
    tl_context *context = state->source->context;
    double cost_ns = estimate_product_cost(child, origins);
    int64_t n_panels = tl_ceil_div(count_leaves(origins), TL_PATH_LANES);
    /* Copying the panels takes about 2 ns per entry. */
    double copy_cost_ns = 2 * (double)(count_leaves(child) * count_leaves(origins));
    int64_t n_workers = cost_ns + copy_cost_ns < 1e4 ? 1 : tl_min_i64(state->n_workers, n_panels);
    tl_context_run_tasks(context, (int)n_workers, n_panels, multiply_panel,
                         &(product){state, child, origins});
    state->completed_cost_ns += cost_ns;
    tl_context_set_progress(context, state->completed_cost_ns / state->total_cost_ns);
}

/* Returns the positions at which an order of `node` that starts at `position` can end. */
static tl_range get_opposite_ends(subtree node, int64_t position) {
    if (count_leaves(node) > 1 && position < node.middle)
        return (tl_range){node.middle, node.end};
    return (tl_range){node.begin, node.middle};
}

static double get_path_length(const ordering *state, int64_t first, int64_t last) {
    return first == last ? 0 : *get_entry(state, first, last);
}

/* Returns the pair (m, k) of the recurrence that attains M(u, w), the lowest on ties. */
static path_ends find_junction(const ordering *state, subtree left, int64_t u, subtree right,
                               int64_t w) {
    tl_source *source = state->source;
    tl_range queries = get_opposite_ends(left, u), columns = get_opposite_ends(right, w);
    double *const *rows = source->workspaces[0].distance_rows;
    path_ends best = {queries.begin, columns.begin};
    double min_length = INFINITY;
    for (int64_t m = queries.begin, n_queries; m < queries.end; m += n_queries) {
        n_queries = tl_source_get_batch_size(source, source->columns + m,
                                             tl_min_i64(source->query_block_size, queries.end - m));
        tl_source_load_queries(source, 0, source->columns + m, n_queries);
        for (int64_t k = columns.begin; k < columns.end; k += source->column_block_size) {
            int64_t n_columns = tl_min_i64(source->column_block_size, columns.end - k);
            source->ops->compute_distances(source, (tl_block){0, 0, n_queries, k, k + n_columns},
                                           rows);
            if (!tl_context_poll(source->context,
                                 (double)(n_queries * n_columns) * (source->pair_cost_ns + 1)))
                return best;
            for (int64_t q = 0; q < n_queries; q++) {
                double left_length = get_path_length(state, u, m + q);
                for (int64_t c = 0; c < n_columns; c++) {
                    double length = left_length + rows[q][c] + get_path_length(state, k + c, w);
                    if (length < min_length || (length == min_length && m + q < best.first))
                        min_length = length, best = (path_ends){m + q, k + c};
                }
            }
        }
    }
    return best;
}

/* Returns the ends of the shortest order of the whole tree, the lowest on ties. */
static path_ends find_root_ends(const ordering *state, subtree root) {
    path_ends best = {root.begin, root.middle};
    double min_length = INFINITY;
    for (int64_t u = root.begin;
         u < root.middle && tl_context_poll(state->source->context, (double)root.end); u++)
        for (int64_t w = root.middle; w < root.end; w++)
            if (*get_entry(state, u, w) < min_length)
                min_length = *get_entry(state, u, w), best = (path_ends){u, w};
    return best;
}

/* Derives the ends of the children of `node` from its own, and returns whether they are swapped. */
static bool trace_split(const ordering *state, subtree node) {
    subtree left = get_child(state, node, false), right = get_child(state, node, true);
    path_ends ends = state->ends[node.index];
    bool is_swapped = ends.first > ends.last;
    int64_t u = tl_min_i64(ends.first, ends.last), w = tl_max_i64(ends.first, ends.last);
    if (count_leaves(node) == 2)
        return is_swapped;
    path_ends junction = find_junction(state, left, u, right, w);
    int64_t m = junction.first, k = junction.last;
    if (count_leaves(left) > 1)
        state->ends[left.index] = is_swapped ? (path_ends){m, u} : (path_ends){u, m};
    if (count_leaves(right) > 1)
        state->ends[right.index] = is_swapped ? (path_ends){w, k} : (path_ends){k, w};
    return is_swapped;
}

static void order_tree(ordering *state, const int32_t *items, subtree root, bool *is_swapped) {
    tl_source *source = state->source;
    tl_context *context = source->context;
    int64_t n = count_leaves(root), first_split = root.index - (n - 2);
    for (int64_t i = 0; i < n; i++)
        state->row_offsets[i] = tl_condensed_get_row_offset(n, i);
    tl_source_set_columns(source, items, n);
    int64_t batch_size = tl_sweep_choose_batch_size(source, n, source->batch_size);
    tl_sweep_run(source, &(tl_sweep){items, n, batch_size, TL_ABOVE_DIAGONAL,
                                     n > source->column_block_size ? TL_PARTITION_QUERIES
                                                                   : TL_PARTITION_COLUMNS,
                                     fill_block, .user_data = state});

    for (int64_t s = first_split; s <= root.index && !tl_context_has_failed(context); s++) {
        subtree node = get_subtree(state, s);
        subtree left = get_child(state, node, false), right = get_child(state, node, true);
        multiply_child(state, left, right);
        multiply_child(state, right, left);
    }
    state->ends[root.index] = find_root_ends(state, root);
    for (int64_t s = root.index; s >= first_split && !tl_context_has_failed(context); s--)
        is_swapped[s] = trace_split(state, get_subtree(state, s));
}

void tl_leaf_order_optimize(tl_source *source, const tl_ordered_forest *forest, bool *is_swapped) {
    tl_context *context = source->context;
    ordering state = {source, forest->splits, .total_cost_ns = 1};
    for (int64_t s = 0; s < forest->n_splits; s++) {
        subtree node = get_subtree(&state, s);
        subtree left = get_child(&state, node, false), right = get_child(&state, node, true);
        state.max_size = tl_max_i64(state.max_size, count_leaves(node));
        state.total_cost_ns +=
            estimate_product_cost(left, right) + estimate_product_cost(right, left);
    }
    int64_t n = state.max_size;
    state.n_workers = tl_context_choose_worker_count(context, state.total_cost_ns);
    state.matrix = tl_context_alloc(context, n * (n - 1) / 2, sizeof *state.matrix);
    state.row_offsets = tl_context_alloc(context, n, sizeof *state.row_offsets);
    state.buffers = tl_context_alloc(context, 2 * n * state.n_workers, sizeof *state.buffers);
    state.ends = tl_context_alloc(context, forest->n_splits, sizeof *state.ends);

    for (int64_t s = forest->n_splits - 1; s >= 0 && !tl_context_has_failed(context);) {
        state.tree_begin = forest->splits[s].begin;
        subtree root = get_subtree(&state, s);
        order_tree(&state, forest->items + state.tree_begin, root, is_swapped);
        s -= count_leaves(root) - 1;
    }
}
