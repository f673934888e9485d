/* Run-time selection of kernel sets. The CPU features tested here must match the compiler flags of
 * each set in CMakeLists.txt. */
#include "kernel/kernels.h"

#ifdef __x86_64__

/* __builtin_cpu_supports needs a compiler runtime library that Microsoft's linker does not link. */
#include <cpuid.h>
#include <stdatomic.h>

extern const tl_kernels tl_kernels_avx512, tl_kernels_avx2, tl_kernels_baseline;

enum { AVX512, AVX2, BASELINE, N_KERNEL_SETS };
static const tl_kernels *const kernel_sets[] = {&tl_kernels_avx512, &tl_kernels_avx2,
                                                &tl_kernels_baseline};

/* XCR0 bits for the registers that the operating system preserves across context switches. */
#define XCR0_YMM_STATE 0x06
#define XCR0_ZMM_STATE 0xe0

static bool has_all_bits(unsigned flags, unsigned required) {
    return (flags & required) == required;
}

static int detect_best_kernel_set(void) {
    unsigned eax, ebx, ecx, edx, xcr0;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
        !has_all_bits(ecx, bit_OSXSAVE | bit_AVX | bit_POPCNT))
        return BASELINE;
    __asm__ volatile("xgetbv" : "=a"(xcr0), "=d"(edx) : "c"(0));
    if (!has_all_bits(xcr0, XCR0_YMM_STATE) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
        !has_all_bits(ebx, bit_AVX2 | bit_BMI | bit_BMI2))
        return BASELINE;
    bool has_avx512 = has_all_bits(xcr0, XCR0_ZMM_STATE) &&
                      has_all_bits(ecx, bit_AVX512VPOPCNTDQ) &&
                      has_all_bits(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    return has_avx512 ? AVX512 : AVX2;
}

/* Caches the result, because a virtual machine traps every CPUID instruction. */
static int get_best_kernel_set(void) {
    static atomic_int best = N_KERNEL_SETS;
    if (best == N_KERNEL_SETS)
        best = detect_best_kernel_set();
    return best;
}

const tl_kernels *tl_kernels_get_available(int rank) {
    int best = get_best_kernel_set();
    return rank >= 0 && rank < N_KERNEL_SETS - best ? kernel_sets[best + rank] : NULL;
}

#else

extern const tl_kernels tl_kernels_neon;

const tl_kernels *tl_kernels_get_available(int rank) {
    return rank == 0 ? &tl_kernels_neon : NULL;
}

#endif
