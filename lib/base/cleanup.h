/* Scope-bound ownership. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define HW_COUNT(array) (sizeof(array) / sizeof *(array))

/* Declares an owning pointer: `HW_AUTO(hw_json) *value = NULL;`. */
#define HW_AUTO(type) __attribute__((cleanup(type##_cleanup))) type

/* Makes HW_AUTO(type) available. `destroy` is never called with NULL. */
#define HW_DEFINE_CLEANUP(type, destroy)                                                           \
    __attribute__((unused)) static inline void type##_cleanup(__typeof__(type) **pointer)          \
    {                                                                                              \
        if (*pointer)                                                                              \
            destroy(*pointer);                                                                     \
    }

/* Moves a pointer out of its owner. */
#define HW_TAKE(pointer)                                                                           \
    __extension__({                                                                                \
        __typeof__(pointer) hw_taken = (pointer);                                                  \
        (pointer) = NULL;                                                                          \
        hw_taken;                                                                                  \
    })

static inline void hw_memory_cleanup(void *pointer)
{
    free(*(void **)pointer);
}
#define HW_AUTO_FREE __attribute__((cleanup(hw_memory_cleanup)))

static inline void hw_fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    errno = saved;
}
#define HW_AUTO_FD __attribute__((cleanup(hw_fd_close)))

static inline int hw_fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline pthread_mutex_t *hw_mutex_enter(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void hw_mutex_leave(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds a mutex until the end of the enclosing block. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration */
#define HW_LOCK(mutex)                                                                             \
    __attribute__((cleanup(hw_mutex_leave), unused)) pthread_mutex_t *hw_held =                    \
        hw_mutex_enter(mutex)
/* NOLINTEND(bugprone-macro-parentheses) */
