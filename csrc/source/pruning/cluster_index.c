/* Builds a cluster index in parallel passes over the clusters. */
#include "source/pruning/cluster_index.h"

#define MAX_WORDS (TL_MAX_INDEXED_FEATURES / 64)
#define FREQUENCY_SAMPLE_SIZE 4096 /* rows, for estimating the frequency of each feature */
#define CLUSTERS_PER_TASK 64       /* amortizes the dispatch of a task */
#define MEMBER_COST_NS 300.0

/* Processes one cluster. `scratch` has one zero per feature before and after the call. */
typedef struct build_state build_state;
typedef void (*cluster_fn)(const build_state *state, int64_t cluster, double *scratch);

struct build_state {
    tl_cluster_index index;
    cluster_fn process_cluster;
    int32_t frequencies[TL_MAX_INDEXED_FEATURES];
};

/* The features that any member of a cluster has, and those that all members have. */
typedef struct {
    uint64_t any[MAX_WORDS], all[MAX_WORDS];
} feature_masks;

static const uint64_t *get_member_row(const tl_cluster_index *index, int64_t member) {
    return tl_bit_source_get_row(index->bits, index->bits->data.columns,
                                 index->clusters->members[member]);
}

static double get_scale(tl_feature_list row) {
    return 1 / sqrt((double)tl_max_i64(row.popcount, 1));
}

static void compute_masks(const tl_cluster_index *index, int64_t cluster, feature_masks *masks) {
    memset(masks->any, 0, sizeof masks->any);
    memset(masks->all, 0xff, sizeof masks->all);
    for (tl_range m = tl_cluster_index_get_members(index, cluster); m.begin < m.end; m.begin++) {
        const uint64_t *row = get_member_row(index, m.begin);
        for (int64_t w = 0, n_words = index->bits->n_words; w < n_words; w++) {
            masks->any[w] |= row[w];
            masks->all[w] &= row[w];
        }
    }
}

static void count_entries(const build_state *state, int64_t cluster, double *scratch) {
    (void)scratch;
    const tl_cluster_index *index = &state->index;
    const tl_distance_kernels *kernels = index->bits->source.kernels->distances;
    feature_masks masks;
    compute_masks(index, cluster, &masks);
    index->vectors[cluster] = (tl_mean_vector){
        .n_entries = (int32_t)kernels->popcount(masks.any, index->bits->n_words),
        .n_common_entries = (int32_t)kernels->popcount(masks.all, index->bits->n_words),
        .size = (float)index->clusters->sizes[cluster],
        .variance = (float)index->clusters->variances[cluster]};
}

static void list_features(const build_state *state, int64_t cluster, double *scratch) {
    (void)scratch;
    const tl_cluster_index *index = &state->index;
    const tl_bit_source *bits = index->bits;
    uint32_t offsets[TL_MAX_INDEXED_FEATURES + 64];
    for (tl_range m = tl_cluster_index_get_members(index, cluster); m.begin < m.end; m.begin++) {
        tl_feature_list row = index->rows[m.begin];
        bits->source.kernels->sliced->list_planes(get_member_row(index, m.begin), NULL,
                                                  bits->n_words, offsets);
        for (int64_t i = 0; i < tl_round_up(row.popcount, TL_FEATURE_LIST_STEP); i++)
            ((uint16_t *)row.features)[i] =
                (uint16_t)(i < row.popcount ? offsets[i] / TL_PLANE_BYTES : bits->data.n_features);
    }
}

static void fill_vector(const build_state *state, int64_t cluster, double *sums) {
    const tl_cluster_index *index = &state->index;
    tl_mean_vector *vector = &index->vectors[cluster];
    double min_scale = 1, max_scale = 0, max_component = 0, total = 0;
    for (tl_range m = tl_cluster_index_get_members(index, cluster); m.begin < m.end; m.begin++) {
        tl_feature_list row = index->rows[m.begin];
        double scale = get_scale(row), weight = index->clusters->weights[m.begin];
        min_scale = tl_min_f64(min_scale, scale);
        max_scale = tl_max_f64(max_scale, scale);
        max_component += weight * scale;
        total += weight * scale * row.popcount;
        for (int32_t i = 0; i < row.popcount; i++)
            sums[row.features[i]] += weight * scale;
    }
    /* Rounding up adds at most 1 to each value. */
    double unit = tl_max_f64(max_component / (INT16_MAX - 1),
                             total / (TL_MAX_VECTOR_SUM - 2 * TL_MAX_INDEXED_FEATURES));
    vector->unit = (float)unit;
    vector->min_scale = (float)min_scale;
    vector->max_scale = (float)max_scale;

    feature_masks masks;
    compute_masks(index, cluster, &masks);
    int32_t positions[2] = {vector->n_common_entries, 0}; /* by is_common */
    for (int64_t w = 0; w < index->bits->n_words; w++)
        for (uint64_t word = masks.any[w]; word; word &= word - 1) {
            int bit = __builtin_ctzll(word), is_common = masks.all[w] >> bit & 1;
            int64_t feature = 64 * w + bit;
            ((tl_vector_entry *)vector->entries)[positions[is_common]++] =
                (tl_vector_entry){(uint16_t)feature, (int16_t)(sums[feature] / unit + 1)};
            sums[feature] = 0;
        }
}

/* Any member is a valid representative. On Morgan fingerprints, this one leaves half as many
 * candidates as a random one. */
static void choose_representative(const build_state *state, int64_t cluster, double *scratch) {
    (void)scratch;
    const tl_cluster_index *index = &state->index;
    tl_range range = tl_cluster_index_get_members(index, cluster);
    tl_neighbor best = TL_NO_NEIGHBOR;
    for (int64_t m = range.begin; m < range.end; m++) {
        int32_t total = 0;
        for (int32_t i = 0; i < index->rows[m].popcount; i++)
            total += state->frequencies[index->rows[m].features[i]];
        best = tl_neighbor_min(best, (tl_neighbor){total * get_scale(index->rows[m]), (int32_t)m});
    }
    index->representatives[cluster] = index->clusters->members[best.index];
    tl_feature_list first = index->rows[range.begin];
    index->rows[range.begin] = index->rows[best.index];
    index->rows[best.index] = first;
}

static void run_build_task(void *user_data, int64_t task, int worker) {
    (void)worker;
    const build_state *state = user_data;
    const tl_cluster_set *clusters = state->index.clusters;
    double scratch[TL_MAX_INDEXED_FEATURES] = {0};
    int64_t begin = task * CLUSTERS_PER_TASK,
            end = tl_min_i64(begin + CLUSTERS_PER_TASK, clusters->n_clusters);
    for (int64_t cluster = begin; cluster < end; cluster++)
        state->process_cluster(state, cluster, scratch);
    tl_context_poll(state->index.bits->source.context,
                    MEMBER_COST_NS * (double)(clusters->offsets[end] - clusters->offsets[begin]));
}

/* Returns false if the context has failed. */
static bool run_pass(build_state *state, cluster_fn process_cluster) {
    const tl_source *source = &state->index.bits->source;
    state->process_cluster = process_cluster;
    tl_context_run_tasks(source->context, source->n_workers,
                         tl_ceil_div(state->index.clusters->n_clusters, CLUSTERS_PER_TASK),
                         run_build_task, state);
    return !tl_context_has_failed(source->context);
}

/* Each of the next three functions returns whether it succeeded. */
static bool build_rows(build_state *state, int64_t n_features) {
    tl_cluster_index *index = &state->index;
    tl_context *context = index->bits->source.context;
    int64_t n_members = index->clusters->offsets[index->clusters->n_clusters];
    uint16_t *features = tl_context_alloc(context, n_features, sizeof *features);
    index->rows = tl_context_alloc(context, n_members, sizeof *index->rows);
    for (int64_t m = 0; m < n_members && features && index->rows; m++) {
        index->rows[m] = (tl_feature_list){
            features, index->bits->column_stats.popcounts[index->clusters->members[m]]};
        features += tl_round_up(index->rows[m].popcount, TL_FEATURE_LIST_STEP);
    }
    return run_pass(state, list_features);
}

static bool build_vectors(build_state *state, int64_t max_bytes) {
    tl_cluster_index *index = &state->index;
    tl_context *context = index->bits->source.context;
    int64_t n_clusters = index->clusters->n_clusters, n_entries = 0;
    index->vectors = tl_context_alloc(context, n_clusters, sizeof *index->vectors);
    if (!run_pass(state, count_entries))
        return false;
    for (int64_t i = 0; i < n_clusters; i++)
        n_entries += index->vectors[i].n_entries;
    if (n_entries * (int64_t)sizeof(tl_vector_entry) > max_bytes)
        return false;
    tl_vector_entry *entries = tl_context_alloc(context, n_entries, sizeof *entries);
    for (int64_t i = 0; entries && i < n_clusters; entries += index->vectors[i++].n_entries)
        index->vectors[i].entries = entries;
    return run_pass(state, fill_vector);
}

static bool build_representatives(build_state *state, int64_t n_members) {
    tl_cluster_index *index = &state->index;
    for (int64_t m = 0; m < n_members; m += tl_ceil_div(n_members, FREQUENCY_SAMPLE_SIZE))
        for (int32_t i = 0; i < index->rows[m].popcount; i++)
            state->frequencies[index->rows[m].features[i]]++;
    index->representatives =
        tl_context_alloc(index->bits->source.context, index->clusters->n_clusters, sizeof(int32_t));
    return run_pass(state, choose_representative);
}

tl_cluster_index tl_cluster_index_create(const tl_bit_source *bits,
                                         const tl_cluster_set *clusters) {
    int64_t n_members = clusters->offsets[clusters->n_clusters], n_features = 0;
    for (int64_t m = 0; m < n_members; m++)
        n_features +=
            tl_round_up(bits->column_stats.popcounts[clusters->members[m]], TL_FEATURE_LIST_STEP);
    /* A representative's row is stored in a tile of the filter. */
    int64_t cluster_bytes =
        clusters->method == TL_COMPLETE ? 8 * bits->n_words + 32 : (int64_t)sizeof(tl_mean_vector);
    int64_t remaining_bytes = clusters->max_index_bytes - 2 * n_features -
                              n_members * (int64_t)sizeof(tl_feature_list) -
                              clusters->n_clusters * cluster_bytes;
    build_state state = {{bits, clusters}};
    bool is_built = remaining_bytes >= 0 && build_rows(&state, n_features) &&
                    (clusters->method == TL_COMPLETE ? build_representatives(&state, n_members)
                                                     : build_vectors(&state, remaining_bytes));
    return is_built ? state.index : (tl_cluster_index){0};
}
