#include "runtime/system.h"

#include <stdint.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <time.h>
#endif

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>

#define MIN_HUGE_PAGE_BYTES (4 << 20) /* the threshold that NumPy uses */
#endif

double tl_clock_get_seconds(void) {
#ifdef _WIN32
    LARGE_INTEGER ticks, ticks_per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&ticks_per_second);
    return (double)ticks.QuadPart / (double)ticks_per_second.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#endif
}

void tl_memory_advise_huge_pages(void *memory, size_t n_bytes) {
#ifdef __linux__
    if (n_bytes < MIN_HUGE_PAGE_BYTES)
        return;
    size_t page_offset = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)memory - page_offset, n_bytes + page_offset, MADV_HUGEPAGE);
#else
    (void)memory, (void)n_bytes;
#endif
}

/* The only symbol that the core exports. threadpoolctl uses it to distinguish this library from
 * other extension modules named _core. */
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const char thetalink_signature[] = "thetalink";
