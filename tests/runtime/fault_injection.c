/* Preloaded into Python, this library makes selected calls from the core to malloc and
 * pthread_create fail, and counts the core's live allocations. It requires glibc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stddef.h>

void *__libc_malloc(size_t size);
void __libc_free(void *memory);

char *core_begin, *core_end; /* the address range of the core's code */
long countdown;              /* the allocation that brings this to 0 fails */
long live_allocation_count, fail_thread_creation;

#define IS_CALLED_FROM_CORE                                                                        \
    ((char *)__builtin_return_address(0) >= core_begin &&                                          \
     (char *)__builtin_return_address(0) < core_end)

void *malloc(size_t size) {
    if (IS_CALLED_FROM_CORE && --countdown == 0)
        return NULL;
    if (IS_CALLED_FROM_CORE)
        live_allocation_count++;
    return __libc_malloc(size);
}

void free(void *memory) {
    if (IS_CALLED_FROM_CORE && memory)
        live_allocation_count--;
    __libc_free(memory);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    if (IS_CALLED_FROM_CORE && fail_thread_creation)
        return EAGAIN;
    __typeof__(pthread_create) *real_pthread_create = dlsym(RTLD_NEXT, "pthread_create");
    return real_pthread_create(thread, attributes, start, argument);
}
