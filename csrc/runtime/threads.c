#include "runtime/threads.h"

/* One stack size on every system, so that tests on one apply to all. Defaults range from 128 kB
 * (musl) to 8 MB (glibc). */
#define STACK_BYTES (2 << 20)

#ifdef _WIN32

#include <process.h>
#include <windows.h>

_Static_assert(sizeof(SRWLOCK) == sizeof(void *) && sizeof(CONDITION_VARIABLE) == sizeof(void *),
               "tl_monitor stores SRWLOCK and CONDITION_VARIABLE in pointer-sized fields");

static unsigned __stdcall run_entry_point(void *user_data) {
    tl_thread *thread = user_data;
    thread->entry_point(thread->argument);
    return 0;
}

bool tl_thread_start(tl_thread *thread, void (*entry_point)(void *), void *argument) {
    *thread = (tl_thread){entry_point, argument};
    thread->handle = (void *)_beginthreadex(NULL, STACK_BYTES, run_entry_point, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle != NULL;
}

void tl_thread_join(tl_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void tl_thread_yield(void) {
    SwitchToThread();
}

uintptr_t tl_thread_get_id(void) {
    return GetCurrentThreadId();
}

void tl_monitor_init(tl_monitor *monitor) {
    InitializeSRWLock((void *)&monitor->mutex);
    InitializeConditionVariable((void *)&monitor->condition);
}

void tl_monitor_destroy(tl_monitor *monitor) {
    (void)monitor;
}

void tl_monitor_lock(tl_monitor *monitor) {
    AcquireSRWLockExclusive((void *)&monitor->mutex);
}

void tl_monitor_unlock(tl_monitor *monitor) {
    ReleaseSRWLockExclusive((void *)&monitor->mutex);
}

void tl_monitor_wait(tl_monitor *monitor, int timeout_ms) {
    SleepConditionVariableSRW((void *)&monitor->condition, (void *)&monitor->mutex,
                              (DWORD)timeout_ms, 0);
}

void tl_monitor_notify_all(tl_monitor *monitor) {
    WakeAllConditionVariable((void *)&monitor->condition);
}

#else

#include <sched.h>
#include <time.h>

static void *run_entry_point(void *user_data) {
    tl_thread *thread = user_data;
    thread->entry_point(thread->argument);
    return NULL;
}

bool tl_thread_start(tl_thread *thread, void (*entry_point)(void *), void *argument) {
    *thread = (tl_thread){entry_point, argument};
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes))
        return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool is_started = pthread_create(&thread->handle, &attributes, run_entry_point, thread) == 0;
    pthread_attr_destroy(&attributes);
    return is_started;
}

void tl_thread_join(tl_thread *thread) {
    pthread_join(thread->handle, NULL);
}

void tl_thread_yield(void) {
    sched_yield();
}

uintptr_t tl_thread_get_id(void) {
    return (uintptr_t)pthread_self();
}

void tl_monitor_init(tl_monitor *monitor) {
    *monitor = (tl_monitor){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void tl_monitor_destroy(tl_monitor *monitor) {
    pthread_mutex_destroy(&monitor->mutex);
    pthread_cond_destroy(&monitor->condition);
}

void tl_monitor_lock(tl_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}

void tl_monitor_unlock(tl_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void tl_monitor_wait(tl_monitor *monitor, int timeout_ms) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + timeout_ms * INT64_C(1000000);
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_timedwait(&monitor->condition, &monitor->mutex, &deadline);
}

void tl_monitor_notify_all(tl_monitor *monitor) {
    pthread_cond_broadcast(&monitor->condition);
}

#endif
