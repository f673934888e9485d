#include "support.h"

static uint64_t digest, random_state = 1;

/* Knuth's 64-bit linear congruential generator. */
int64_t get_random_below(int64_t limit) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)(random_state >> 33) % limit;
}

void *allocate_array(int64_t count, size_t size) {
    void *memory = calloc((size_t)tl_max_i64(count, 1), size);
    CHECK(memory);
    return memory;
}

/* Returns an n x n_features matrix of zeros and ones. */
static double *generate_rows(int64_t n, int64_t n_features) {
    enum { EMPTY_ROW, FULL_ROW, FIRST_NOISY_KIND = 6, N_KINDS = 40 };
    double *values = allocate_array(n * n_features, sizeof *values);
    for (int64_t i = 0; i < n; i++) {
        int64_t kind = get_random_below(N_KINDS), parent = get_random_below(i + 1);
        for (int64_t f = 0; f < n_features; f++) {
            double value = kind <= FULL_ROW ? kind == FULL_ROW : values[parent * n_features + f];
            if (kind >= FIRST_NOISY_KIND && get_random_below(4) == 0)
                value = get_random_below(5) == 0;
            values[i * n_features + f] = value;
        }
    }
    return values;
}

static double compute_jaccard(const uint64_t *a, const uint64_t *b, int64_t n_words) {
    int mismatch_count = 0, union_count = 0;
    for (int64_t w = 0; w < n_words; w++) {
        mismatch_count += __builtin_popcountll(a[w] ^ b[w]);
        union_count += __builtin_popcountll(a[w] | b[w]);
    }
    return union_count ? (double)mismatch_count / union_count : 0;
}

static tl_data make_data(tl_layout layout, tl_items items, int64_t n_features, tl_metric metric) {
    return (tl_data){layout, items, items, n_features, metric};
}

test_dataset create_dataset(int64_t n, int64_t n_features) {
    int64_t n_words = tl_ceil_div(n_features, 64), n_pairs = n * (n - 1) / 2;
    double *values = generate_rows(n, n_features);
    uint64_t *words = allocate_array(n * n_words, sizeof *words);
    int32_t *features = allocate_array(n * n_features, sizeof *features);
    int64_t *offsets = allocate_array(n + 1, sizeof *offsets);
    for (int64_t i = 0; i < n; i++) {
        offsets[i + 1] = offsets[i];
        for (int64_t f = 0; f < n_features; f++)
            if (values[i * n_features + f] != 0) {
                words[i * n_words + f / 64] |= UINT64_C(1) << f % 64;
                features[offsets[i + 1]++] = (int32_t)f;
            }
    }
    double *distances = allocate_array(n_pairs, sizeof *distances), *next = distances;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i + 1; j < n; j++)
            *next++ = compute_jaccard(words + i * n_words, words + j * n_words, n_words);
    tl_metric jaccard = {TL_T_FAMILY, 1, 0}, euclidean = {TL_SQUARED_DIFFERENCES, 1, 1};
    return (test_dataset){
        .n_items = n,
        .n_pairs = n_pairs,
        .packed = make_data(TL_PACKED, (tl_items){words, NULL, n}, n_features, jaccard),
        .sparse = make_data(TL_SPARSE, (tl_items){features, offsets, n}, n_features, jaccard),
        .points = make_data(TL_POINTS, (tl_items){values, NULL, n}, n_features, euclidean),
        .condensed = make_data(TL_CONDENSED, (tl_items){distances, NULL, n}, 0, jaccard),
        .distances = distances,
    };
}

void destroy_dataset(test_dataset dataset) {
    free((void *)dataset.packed.columns.values);
    free((void *)dataset.sparse.columns.values);
    free((void *)dataset.sparse.columns.offsets);
    free((void *)dataset.points.columns.values);
    free(dataset.distances);
}

int64_t get_pair_index(int64_t n, int64_t i, int64_t j) {
    return tl_condensed_get_row_offset(n, tl_min_i64(i, j)) + tl_max_i64(i, j);
}

double get_distance(const test_dataset *dataset, int64_t i, int64_t j) {
    return i == j ? 0 : dataset->distances[get_pair_index(dataset->n_items, i, j)];
}

tl_cluster_set create_clusters(int64_t n_items, int64_t size_step, tl_method method) {
    int64_t *offsets = allocate_array(n_items + 1, sizeof *offsets), n = 0;
    int32_t *members = allocate_array(n_items, sizeof *members);
    double *weights = allocate_array(n_items, sizeof *weights);
    double *sizes = allocate_array(n_items, sizeof *sizes);
    double *variances = allocate_array(n_items, sizeof *variances);
    for (; offsets[n] < n_items; n++) {
        offsets[n + 1] = tl_min_i64(offsets[n] + 1 + size_step * n, n_items);
        sizes[n] = (double)(offsets[n + 1] - offsets[n]);
        for (int64_t i = offsets[n]; i < offsets[n + 1]; i++)
            members[i] = (int32_t)i, weights[i] = 1 / sizes[n];
    }
    return (tl_cluster_set){method, n, offsets, members, weights, sizes, variances};
}

void destroy_clusters(tl_cluster_set clusters) {
    free((void *)clusters.offsets), free((void *)clusters.members), free((void *)clusters.weights);
    free((void *)clusters.sizes), free((void *)clusters.variances);
}

int count_variants(void) {
    int n_kernel_sets = 0;
    while (tl_kernels_get_available(n_kernel_sets))
        n_kernel_sets++;
    return n_kernel_sets + 1;
}

tl_settings get_variant_settings(int variant) {
    const tl_kernels *kernels = tl_kernels_get_available(variant);
    return kernels ? (tl_settings){kernels, 3} : (tl_settings){tl_kernels_get_available(0), 1};
}

void check_same_bytes(int variant, void *expected, const void *actual, int64_t n_bytes) {
    if (variant != 0) {
        CHECK(memcmp(expected, actual, (size_t)n_bytes) == 0);
        return;
    }
    memcpy(expected, actual, (size_t)n_bytes);
    for (int64_t offset = 0; offset < n_bytes; offset += 8) {
        uint64_t word;
        memcpy(&word, (const char *)actual + offset, sizeof word);
        digest = (digest ^ word ^ digest >> 32) * 0x9e3779b97f4a7c15;
    }
}

uint64_t get_digest(void) {
    return digest;
}

void check_merges(const test_dataset *dataset, tl_method method, const tl_merge *merges,
                  int64_t n_merges) {
    int64_t n = dataset->n_items;
    int64_t *slots = allocate_array(n, sizeof *slots); /* by item: its cluster's matrix index */
    double *sizes = allocate_array(n, sizeof *sizes);  /* by slot; 0 if the slot is inactive */
    double *matrix = allocate_array(dataset->n_pairs, sizeof *matrix);
    memcpy(matrix, dataset->distances, (size_t)dataset->n_pairs * sizeof *matrix);
    for (int64_t i = 0; i < n; i++)
        slots[i] = i, sizes[i] = 1;
    for (const tl_merge *merge = merges; merge < merges + n_merges; merge++) {
        int64_t x = slots[(int64_t)merge->first], y = slots[(int64_t)merge->second];
        CHECK(x != y && fabs(matrix[get_pair_index(n, x, y)] - merge->height) < 1e-9);
        tl_merge_params params = {method, sizes[x], sizes[y], merge->height};
        for (int64_t i = 0; i < n; i++) {
            slots[i] = slots[i] == y ? x : slots[i];
            if (i == x || i == y || sizes[i] == 0)
                continue;
            double p = matrix[get_pair_index(n, x, i)], q = matrix[get_pair_index(n, y, i)];
            CHECK(tl_min_f64(p, q) > merge->height - 1e-9);
            matrix[get_pair_index(n, x, i)] = tl_lance_williams_update(params, p, q, sizes[i]);
        }
        sizes[x] += sizes[y], sizes[y] = 0;
    }
    free(slots), free(sizes), free(matrix);
}
