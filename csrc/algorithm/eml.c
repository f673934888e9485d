/* Equal-variance maximum likelihood (Sarle, in SAS's PROC CLUSTER). Let P be the within-cluster sum
 * of squares, B a merge's increase of P, p the penalty and v the number of dimensions. The next
 * pair minimizes
 *
 *     n v ln(1 + B / P) - p S,       S = M ln M - K ln K - L ln L,  for sizes K + L = M.
 *
 * Equivalently it minimizes B - e (P + B), where e = 1 - exp(-p S / (n v)), which is a line in P.
 * As in candidates.h, each pair is assigned to its later cluster. That cluster stores its lowest
 * line and the P at which a steeper line crosses it. */
#include "algorithm/algorithms.h"
#include "algorithm/candidates.h"
#include "formula/portable_math.h"

/* Replaces P = 0, so that duplicate rows merge in an order that depends only on cluster sizes. */
#define MIN_WITHIN_SS 1e-280

typedef struct {
    double intercept, slope; /* the cost is intercept - slope * P */
    double valid_below;      /* the P from which another of the cluster's lines may be lower */
    tl_neighbor neighbor;    /* with Ward's distance */
    int32_t slot, searched_at;
} cost_line;

typedef struct {
    tl_context *context;
    tl_row_cache *cache;
    double penalty_weight; /* p / (n v) */
    double *n_ln_n;        /* by size */
    double within_ss;      /* P */
    int32_t n_merges;

    cost_line *lines; /* one per active cluster */
    int64_t n_active;
    int32_t *line_indices, *sizes, *merged_at; /* by slot */

    /* Scratch. */
    tl_neighbor *nearest_by_size;
    int32_t *distinct_sizes;
    cost_line *lines_by_size, **contenders;
} eml_state;

static double evaluate_line(const eml_state *state, const cost_line *line) {
    return line->intercept - line->slope * state->within_ss;
}

/* Returns the highest cost that ties with the line's. */
static double get_tie_threshold(const eml_state *state, const cost_line *line) {
    return evaluate_line(state, line) +
           TL_TIE_TOLERANCE * (line->intercept + line->slope * state->within_ss);
}

static bool line_precedes(const eml_state *state, const cost_line *a, const cost_line *b) {
    return evaluate_line(state, a) < evaluate_line(state, b) ||
           (evaluate_line(state, a) == evaluate_line(state, b) &&
            tl_pair_get_tie_rank(a->slot, a->neighbor.index) <
                tl_pair_get_tie_rank(b->slot, b->neighbor.index));
}

static cost_line make_line(const eml_state *state, int32_t slot, tl_neighbor neighbor,
                           int32_t neighbor_size) {
    int32_t size = state->sizes[slot];
    double size_term =
        state->n_ln_n[size + neighbor_size] - (state->n_ln_n[size] + state->n_ln_n[neighbor_size]);
    double added_ss = neighbor.distance * neighbor.distance / 2;
    return (cost_line){added_ss < INFINITY ? added_ss * tl_exp(-state->penalty_weight * size_term)
                                           : INFINITY,
                       -tl_expm1(-state->penalty_weight * size_term),
                       INFINITY,
                       neighbor,
                       slot,
                       state->n_merges};
}

/* Updates nearest_by_size from one range of a row, and appends new sizes to the n_sizes in
 * distinct_sizes. Returns their new number. */
static int64_t find_nearest_by_size(eml_state *state, tl_row_view row, tl_range range,
                                    int32_t excluded_slot, int64_t n_sizes) {
    for (int64_t i = range.begin; i < range.end; i++) {
        tl_neighbor other = {row.distances[i], row.slots[i]},
                    *best = &state->nearest_by_size[(int)row.sizes[i]];
        if (other.distance <= best->distance && other.distance < INFINITY && other.index >= 0 &&
            other.index != excluded_slot) {
            if (best->distance == INFINITY)
                state->distinct_sizes[n_sizes++] = (int32_t)row.sizes[i];
            *best = tl_neighbor_min(*best, other);
        }
    }
    return n_sizes;
}

/* Returns a cluster's lowest line to any earlier cluster but excluded_slot. Among the clusters of
 * one size, only the nearest can have that line. */
static cost_line find_lowest_line(eml_state *state, int32_t slot, int32_t excluded_slot) {
    tl_row_view row = tl_row_cache_get_earlier_distances(state->cache, slot);
    int64_t n_sizes = 0;
    for (int partition = 0; partition < row.layout.n_workers; partition++)
        n_sizes = find_nearest_by_size(state, row, tl_row_view_get_partition(row, partition),
                                       excluded_slot, n_sizes);
    cost_line lowest = make_line(state, slot, TL_NO_NEIGHBOR, 1);
    for (int64_t k = 0; k < n_sizes; k++) {
        state->lines_by_size[k] =
            make_line(state, slot, state->nearest_by_size[state->distinct_sizes[k]],
                      state->distinct_sizes[k]);
        state->nearest_by_size[state->distinct_sizes[k]] = TL_NO_NEIGHBOR;
        if (line_precedes(state, &state->lines_by_size[k], &lowest))
            lowest = state->lines_by_size[k];
    }
    for (const cost_line *line = state->lines_by_size; line < state->lines_by_size + n_sizes;
         line++)
        if (line->slope > lowest.slope) {
            double crossing = (line->intercept - lowest.intercept) / (line->slope - lowest.slope);
            lowest.valid_below = tl_min_f64(lowest.valid_below, crossing * (1 - 1e-9));
        }
    tl_context_poll(state->context, (double)row.n_ranks);
    return lowest;
}

/* Returns false if the line's neighbor has merged. The line is then only a lower bound. */
static bool is_up_to_date(const eml_state *state, const cost_line *line) {
    return line->intercept == INFINITY ||
           state->merged_at[line->neighbor.index] <= line->searched_at;
}

/* Returns the lowest of all lines, and sets *is_tied if another pair's cost equals its cost. */
static cost_line find_best_pair(eml_state *state, bool *is_tied) {
    cost_line best = make_line(state, 0, TL_NO_NEIGHBOR, 1);
    double tie_threshold = INFINITY;
    int64_t n_contenders = 0;
    for (cost_line *line = state->lines; line < state->lines + state->n_active; line++) {
        if (state->within_ss >= line->valid_below)
            *line = find_lowest_line(state, line->slot, -1);
        if (evaluate_line(state, line) > tie_threshold)
            continue;
        state->contenders[n_contenders++] = line;
        if (is_up_to_date(state, line) && line_precedes(state, line, &best))
            best = *line, tie_threshold = get_tie_threshold(state, line);
    }
    for (cost_line **line = state->contenders; line < state->contenders + n_contenders; line++)
        if (!is_up_to_date(state, *line) && line_precedes(state, *line, &best)) {
            **line = find_lowest_line(state, (*line)->slot, -1);
            if (line_precedes(state, *line, &best))
                best = **line, tie_threshold = get_tie_threshold(state, *line);
        }

    /* A tied pair is another cluster's lowest line, or the second lowest of one of the pair. */
    *is_tied = false;
    for (cost_line **line = state->contenders; line < state->contenders + n_contenders && !*is_tied;
         line++) {
        if (!is_up_to_date(state, *line) && evaluate_line(state, *line) <= tie_threshold)
            **line = find_lowest_line(state, (*line)->slot, -1);
        *is_tied = evaluate_line(state, *line) <= tie_threshold &&
                   tl_pair_get_tie_rank((*line)->slot, (*line)->neighbor.index) !=
                       tl_pair_get_tie_rank(best.slot, best.neighbor.index);
    }
    for (int side = 0; side < 2 && !*is_tied && best.intercept < INFINITY; side++) {
        int32_t slot = side ? best.neighbor.index : best.slot;
        if (evaluate_line(state, &state->lines[state->line_indices[slot]]) <= tie_threshold) {
            cost_line next = find_lowest_line(state, slot, side ? best.slot : best.neighbor.index);
            *is_tied = evaluate_line(state, &next) <= tie_threshold;
        }
    }
    return best;
}

int64_t tl_eml_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges) {
    tl_context *context = source->context;
    int64_t n = source->n_items;
    const tl_neighbor *initial =
        tl_sweep_find_nearest(source, TL_BELOW_DIAGONAL, NULL, TL_FIRST_SWEEP_FRACTION);
    eml_state state = {context,
                       tl_row_cache_create(source, params, TL_FIRST_SWEEP_FRACTION),
                       params->penalty / (double)n,
                       .n_ln_n = tl_context_alloc(context, n + 2, sizeof(double)),
                       .within_ss = MIN_WITHIN_SS,
                       .lines = tl_context_alloc(context, n, sizeof(cost_line)),
                       .n_active = n,
                       .line_indices = tl_context_alloc_indices(context, n),
                       .sizes = tl_context_alloc(context, n, sizeof(int32_t)),
                       .merged_at = tl_context_alloc_zeroed(context, n, sizeof(int32_t)),
                       .nearest_by_size = tl_context_alloc(context, n + 2, sizeof(tl_neighbor)),
                       .distinct_sizes = tl_context_alloc(context, n, sizeof(int32_t)),
                       .lines_by_size = tl_context_alloc(context, (int64_t)sqrt(2 * (double)n) + 1,
                                                         sizeof(cost_line)),
                       .contenders = tl_context_alloc(context, n, sizeof(cost_line *))};
    if (tl_context_has_failed(context))
        return 0;
    for (int32_t size = 1; size <= n + 1; size++) {
        state.n_ln_n[size] = size * tl_log(size);
        state.nearest_by_size[size] = TL_NO_NEIGHBOR;
    }
    for (int32_t item = 0; item < n; item++) {
        state.sizes[item] = 1;
        state.lines[item] = make_line(&state, item, initial[item], 1);
    }

    for (double within_ss = 0;
         state.n_merges < n - 1 && tl_context_poll(context, (double)state.n_active);) {
        cost_line best = find_best_pair(&state, &params->ties[state.n_merges]);
        within_ss += best.neighbor.distance * best.neighbor.distance / 2;
        if (within_ss == INFINITY)
            tl_context_set_error(context, TL_NOT_FINITE);
        if (tl_context_has_failed(context))
            break;
        int32_t x = (int32_t)tl_min_i64(best.slot, best.neighbor.index);
        int32_t y = (int32_t)tl_max_i64(best.slot, best.neighbor.index);
        tl_row_cache_merge(state.cache, x, y, best.neighbor.distance, x, TL_SCOPE_NONE);
        merges[state.n_merges] = (tl_merge){x, y, within_ss, 0};
        state.merged_at[x] = state.merged_at[y] = ++state.n_merges;
        state.within_ss = tl_max_f64(within_ss, MIN_WITHIN_SS);
        state.sizes[x] += state.sizes[y];
        state.lines[state.line_indices[y]] = state.lines[--state.n_active];
        state.line_indices[state.lines[state.line_indices[y]].slot] = state.line_indices[y];
        state.lines[state.line_indices[x]] = find_lowest_line(&state, x, -1);
    }
    return state.n_merges;
}
