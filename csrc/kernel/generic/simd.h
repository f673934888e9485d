/* The SIMD primitives that differ between instruction sets. The other files of generic/ use these
 * and the compiler's vector types, at the native vector width.
 *
 *   vec_popcount        the popcount of each 64-bit lane
 *   vec_multiply_high   (a * b) >> 16 in signed 16-bit lanes
 *   vec_min_i16         the minimum in each lane
 *   vec_min_f64         the minimum in each lane, or b where a is a quiet NaN
 *   vec_less_i16/_f64   a mask whose bit i is a[i] < b[i]
 *   vec_convert_u16     loads VEC_LANES 16-bit integers as doubles
 *   vec_convert_i32     loads VEC_LANES 32-bit integers as doubles
 *   vec_widen_i32       loads VEC_LANES 32-bit integers into 64-bit lanes */
#ifndef TL_KERNEL_GENERIC_SIMD_H
#define TL_KERNEL_GENERIC_SIMD_H

#include "kernel/kernels.h"

#if defined(__AVX512F__)
#define VEC_BYTES 64
#elif defined(__AVX2__)
#define VEC_BYTES 32
#else
#define VEC_BYTES 16
#endif
#define VEC_LANES (VEC_BYTES / 8)    /* 64-bit lanes */
#define VEC_LANES_16 (VEC_BYTES / 2) /* 16-bit lanes */

#define VECTOR_ATTRIBUTES __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias))
typedef uint64_t vec_u64 VECTOR_ATTRIBUTES;
typedef int64_t vec_i64 VECTOR_ATTRIBUTES;
typedef int16_t vec_i16 VECTOR_ATTRIBUTES;
typedef uint16_t vec_u16 VECTOR_ATTRIBUTES;
typedef double vec_f64 VECTOR_ATTRIBUTES;

#if defined(__AVX512F__)
#include <immintrin.h>

TL_INLINE vec_u64 vec_popcount(vec_u64 a) {
    return (vec_u64)_mm512_popcnt_epi64((__m512i)a);
}
TL_INLINE vec_i16 vec_multiply_high(vec_i16 a, vec_i16 b) {
    return (vec_i16)_mm512_mulhi_epi16((__m512i)a, (__m512i)b);
}
TL_INLINE vec_i16 vec_min_i16(vec_i16 a, vec_i16 b) {
    return (vec_i16)_mm512_min_epi16((__m512i)a, (__m512i)b);
}
TL_INLINE vec_f64 vec_min_f64(vec_f64 a, vec_f64 b) {
    return _mm512_min_pd(a, b);
}
TL_INLINE uint32_t vec_less_i16(vec_i16 a, vec_i16 b) {
    return _mm512_cmplt_epi16_mask((__m512i)a, (__m512i)b);
}
TL_INLINE uint32_t vec_less_f64(vec_f64 a, vec_f64 b) {
    return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
}
TL_INLINE vec_f64 vec_convert_u16(const uint16_t *values) {
    return _mm512_cvtepi64_pd(_mm512_cvtepu16_epi64(_mm_loadu_si128((const void *)values)));
}
TL_INLINE vec_i64 vec_widen_i32(const int32_t *values) {
    return (vec_i64)_mm512_cvtepi32_epi64(_mm256_loadu_si256((const void *)values));
}

#elif defined(__AVX2__)
#include <immintrin.h>

/* Looks up the popcount of each nibble with a shuffle, then sums the bytes of each lane as absolute
 * differences from zero (Mula, Kurz and Lemire 2018). */
TL_INLINE vec_u64 vec_popcount(vec_u64 a) {
    const __m256i nibble_popcounts =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i low = _mm256_shuffle_epi8(nibble_popcounts, (__m256i)(a & 0x0f0f0f0f0f0f0f0f));
    __m256i high = _mm256_shuffle_epi8(nibble_popcounts, (__m256i)(a >> 4 & 0x0f0f0f0f0f0f0f0f));
    return (vec_u64)_mm256_sad_epu8(_mm256_add_epi8(low, high), _mm256_setzero_si256());
}
TL_INLINE vec_i16 vec_multiply_high(vec_i16 a, vec_i16 b) {
    return (vec_i16)_mm256_mulhi_epi16((__m256i)a, (__m256i)b);
}
TL_INLINE vec_i16 vec_min_i16(vec_i16 a, vec_i16 b) {
    return (vec_i16)_mm256_min_epi16((__m256i)a, (__m256i)b);
}
TL_INLINE vec_f64 vec_min_f64(vec_f64 a, vec_f64 b) {
    return _mm256_min_pd(a, b);
}
TL_INLINE uint32_t vec_less_i16(vec_i16 a, vec_i16 b) {
    __m256i less = (__m256i)(a < b);
    return (uint32_t)_mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128(less), _mm256_extracti128_si256(less, 1)));
}
TL_INLINE uint32_t vec_less_f64(vec_f64 a, vec_f64 b) {
    return (uint32_t)_mm256_movemask_pd((__m256d)(a < b));
}
TL_INLINE vec_f64 vec_convert_u16(const uint16_t *values) {
    return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadl_epi64((const void *)values)));
}
TL_INLINE vec_i64 vec_widen_i32(const int32_t *values) {
    return (vec_i64)_mm256_cvtepi32_epi64(_mm_loadu_si128((const void *)values));
}

#elif defined(__x86_64__)
#include <emmintrin.h>

/* Sums adjacent fields of 1, 2 and 4 bits, then the bytes of each lane. */
TL_INLINE vec_u64 vec_popcount(vec_u64 a) {
    a -= a >> 1 & 0x5555555555555555;
    a = (a & 0x3333333333333333) + (a >> 2 & 0x3333333333333333);
    return (vec_u64)_mm_sad_epu8((__m128i)((a + (a >> 4)) & 0x0f0f0f0f0f0f0f0f),
                                 _mm_setzero_si128());
}
TL_INLINE vec_i16 vec_multiply_high(vec_i16 a, vec_i16 b) {
    return (vec_i16)_mm_mulhi_epi16((__m128i)a, (__m128i)b);
}
TL_INLINE vec_i16 vec_min_i16(vec_i16 a, vec_i16 b) {
    return (vec_i16)_mm_min_epi16((__m128i)a, (__m128i)b);
}
TL_INLINE vec_f64 vec_min_f64(vec_f64 a, vec_f64 b) {
    return _mm_min_pd(a, b);
}
TL_INLINE uint32_t vec_less_i16(vec_i16 a, vec_i16 b) {
    return (uint32_t)_mm_movemask_epi8(_mm_packs_epi16((__m128i)(a < b), _mm_setzero_si128()));
}
TL_INLINE uint32_t vec_less_f64(vec_f64 a, vec_f64 b) {
    return (uint32_t)_mm_movemask_pd((__m128d)(a < b));
}
TL_INLINE vec_f64 vec_convert_u16(const uint16_t *values) {
    return _mm_cvtepi32_pd(_mm_unpacklo_epi16(_mm_loadu_si32(values), _mm_setzero_si128()));
}
TL_INLINE vec_i64 vec_widen_i32(const int32_t *values) {
    __m128i low = _mm_loadl_epi64((const void *)values);
    return (vec_i64)_mm_unpacklo_epi32(low, _mm_srai_epi32(low, 31));
}

#elif defined(__aarch64__)
#include <arm_neon.h>

TL_INLINE vec_u64 vec_popcount(vec_u64 a) {
    return (vec_u64)vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vcntq_u8((uint8x16_t)a))));
}
/* vqdmulhq_s16 computes (2 a b) >> 16, so one more shift gives (a b) >> 16. */
TL_INLINE vec_i16 vec_multiply_high(vec_i16 a, vec_i16 b) {
    return (vec_i16)vqdmulhq_s16((int16x8_t)a, (int16x8_t)b) >> 1;
}
TL_INLINE vec_i16 vec_min_i16(vec_i16 a, vec_i16 b) {
    return (vec_i16)vminq_s16((int16x8_t)a, (int16x8_t)b);
}
TL_INLINE vec_f64 vec_min_f64(vec_f64 a, vec_f64 b) {
    return (vec_f64)vminnmq_f64((float64x2_t)a, (float64x2_t)b);
}
TL_INLINE uint32_t vec_less_i16(vec_i16 a, vec_i16 b) {
    return vaddvq_u16((uint16x8_t)((a < b) & (vec_i16){1, 2, 4, 8, 16, 32, 64, 128}));
}
TL_INLINE uint32_t vec_less_f64(vec_f64 a, vec_f64 b) {
    return (uint32_t)vaddvq_u64((uint64x2_t)((vec_i64)(a < b) & (vec_i64){1, 2}));
}
TL_INLINE vec_f64 vec_convert_u16(const uint16_t *values) {
    return (vec_f64){values[0], values[1]};
}
TL_INLINE vec_i64 vec_widen_i32(const int32_t *values) {
    return (vec_i64)vmovl_s32(vld1_s32(values));
}

#else
#error "thetalink runs on x86-64 and AArch64"
#endif

TL_INLINE vec_f64 vec_convert_i32(const int32_t *values) {
    typedef int32_t half_vec_i32 __attribute__((vector_size(VEC_BYTES / 2), aligned(1), may_alias));
#ifdef __AVX512F__ /* GCC compiles the generic form to two half-width conversions */
    return _mm512_cvtepi32_pd((__m256i) * (const half_vec_i32 *)values);
#else
    return __builtin_convertvector(*(const half_vec_i32 *)values, vec_f64);
#endif
}

/* Returns the minimum of all lanes. */
TL_INLINE double vec_reduce_min(vec_f64 v) {
    double lanes[VEC_LANES];
    memcpy(lanes, &v, sizeof lanes);
    for (int half = VEC_LANES / 2; half; half /= 2)
        for (int i = 0; i < half; i++)
            lanes[i] = tl_min_f64(lanes[i], lanes[i + half]);
    return lanes[0];
}

/* AVX-512 computes any bitwise function of three operands in one instruction, but compilers do not
 * emit it reliably. truth_table is `expression` evaluated on a = 0xf0, b = 0xcc and c = 0xaa. */
#ifdef __AVX512F__
#define TERNARY(truth_table, a, b, c, expression)                                                  \
    (vec_u64) _mm512_ternarylogic_epi64((__m512i)(a), (__m512i)(b), (__m512i)(c), truth_table)
#else
#define TERNARY(truth_table, a, b, c, expression) (expression)
#endif

/* Returns the bits of a where mask is set, and the bits of b elsewhere. */
TL_INLINE vec_u64 vec_select(vec_u64 mask, vec_u64 a, vec_u64 b) {
    return TERNARY(0xca, mask, a, b, b ^ (mask & (a ^ b)));
}

/* A carry-save adder: at each bit position, sets *sum to the parity of *sum, a and b, and returns
 * their majority, which is the carry. */
TL_INLINE vec_u64 vec_add_bits(vec_u64 *sum, vec_u64 a, vec_u64 b) {
    vec_u64 previous_sum = *sum;
    *sum = TERNARY(0x96, previous_sum, a, b, previous_sum ^ (a ^ b));
    return TERNARY(0xe8, a, b, previous_sum, (a & b) | (previous_sum & (a ^ b)));
}

#endif
