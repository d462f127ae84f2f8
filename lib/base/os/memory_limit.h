#pragma once

#include <stddef.h>

/* The machine's memory, or the tightest limit on this process's cgroup, of either version. */
size_t hw_memory_limit(void);
