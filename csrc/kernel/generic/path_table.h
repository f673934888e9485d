/* The implementation of kernel/path_kernels.h. */
#include "kernel/generic/simd.h"

/* Each row keeps one vector of `in` and one of `out` in registers. */
#define PATH_ROW_BLOCK_SIZE 4
/* The `in` and `out` entries of this many columns take 16 KB, and stay in the L1 cache. */
#define PATH_COLUMN_BLOCK_SIZE 64

TL_INLINE void extend_row_block(const double *matrix, const int64_t *row_offsets, int64_t first_row,
                                int n_rows, tl_range columns, int64_t n_lanes,
                                const tl_path_lanes *in, tl_path_lanes *out) {
    for (int64_t lane = 0; lane < n_lanes; lane += VEC_LANES) {
        vec_f64 row_in[PATH_ROW_BLOCK_SIZE], row_out[PATH_ROW_BLOCK_SIZE];
        int64_t offsets[PATH_ROW_BLOCK_SIZE];
        for (int i = 0; i < n_rows; i++) {
            offsets[i] = row_offsets[first_row + i];
            row_in[i] = *(const vec_f64 *)(in[first_row + i].lengths + lane);
            row_out[i] = *(vec_f64 *)(out[first_row + i].lengths + lane);
        }
        for (int64_t j = columns.begin; j < columns.end; j++) {
            vec_f64 column_in = *(const vec_f64 *)(in[j].lengths + lane);
            vec_f64 column_out = *(vec_f64 *)(out[j].lengths + lane);
            for (int i = 0; i < n_rows; i++) {
                double length = matrix[offsets[i] + j];
                row_out[i] = vec_min_f64(column_in + length, row_out[i]);
                column_out = vec_min_f64(row_in[i] + length, column_out);
            }
            *(vec_f64 *)(out[j].lengths + lane) = column_out;
        }
        for (int i = 0; i < n_rows; i++)
            *(vec_f64 *)(out[first_row + i].lengths + lane) = row_out[i];
    }
}

static void extend_paths(const double *matrix, const int64_t *row_offsets, tl_range rows,
                         tl_range columns, int64_t n_lanes, const tl_path_lanes *in,
                         tl_path_lanes *out) {
    for (int64_t j = columns.begin; j < columns.end; j += PATH_COLUMN_BLOCK_SIZE) {
        tl_range block = {j, tl_min_i64(j + PATH_COLUMN_BLOCK_SIZE, columns.end)};
        int64_t i = rows.begin;
        for (; i + PATH_ROW_BLOCK_SIZE <= rows.end; i += PATH_ROW_BLOCK_SIZE)
            extend_row_block(matrix, row_offsets, i, PATH_ROW_BLOCK_SIZE, block, n_lanes, in, out);
        for (; i < rows.end; i++)
            extend_row_block(matrix, row_offsets, i, 1, block, n_lanes, in, out);
    }
}

static const tl_path_kernels path_kernels = {.extend_paths = extend_paths};
