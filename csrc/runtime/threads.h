/* A portable interface to POSIX threads and Windows threads. Microsoft's C library has no
 * pthreads. */
#ifndef TL_RUNTIME_THREADS_H
#define TL_RUNTIME_THREADS_H

#include <stdbool.h>
#include <stdint.h>

#ifndef _WIN32
#include <pthread.h>
#endif

typedef struct {
    void (*entry_point)(void *argument);
    void *argument;
#ifdef _WIN32
    void *handle;
#else
    pthread_t handle;
#endif
} tl_thread;

/* Runs entry_point(argument) on a new thread. Returns false if the system cannot create one.
 * *thread must keep its address until tl_thread_join returns. */
bool tl_thread_start(tl_thread *thread, void (*entry_point)(void *), void *argument);
void tl_thread_join(tl_thread *thread);

/* Yields the CPU to another runnable thread. */
void tl_thread_yield(void);

/* Returns an id that is unique among running threads. */
uintptr_t tl_thread_get_id(void);

/* A mutex with a condition variable. */
typedef struct {
#ifdef _WIN32
    void *mutex, *condition; /* SRWLOCK and CONDITION_VARIABLE; avoids including windows.h */
#else
    pthread_mutex_t mutex;
    pthread_cond_t condition;
#endif
} tl_monitor;

void tl_monitor_init(tl_monitor *monitor);
void tl_monitor_destroy(tl_monitor *monitor);
void tl_monitor_lock(tl_monitor *monitor);
void tl_monitor_unlock(tl_monitor *monitor);

/* Both functions require the lock. tl_monitor_wait releases it while blocked, and may return
 * spuriously. */
void tl_monitor_wait(tl_monitor *monitor, int timeout_ms);
void tl_monitor_notify_all(tl_monitor *monitor);

#endif
