/* Operating-system services other than threads. */
#ifndef TL_RUNTIME_SYSTEM_H
#define TL_RUNTIME_SYSTEM_H

#include <stddef.h>

/* Returns the time of a monotonic clock with an unspecified origin. */
double tl_clock_get_seconds(void);

/* Advises Linux to back a large allocation with huge pages. Has no effect elsewhere, and ignores
 * errors. */
void tl_memory_advise_huge_pages(void *memory, size_t n_bytes);

#endif
