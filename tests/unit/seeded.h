/* Randomness for property tests. It is the same every time, unless HATCHWAY_TEST_SEED is set. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct dice {
    uint64_t state;
} dice;

/* Prints the seed, which ctest shows if the test fails. */
static inline dice dice_from_seed(void)
{
    const char *given = getenv("HATCHWAY_TEST_SEED");
    dice seeded = { given && *given ? strtoull(given, NULL, 10) : 1 };
    (void)fprintf(stderr, "HATCHWAY_TEST_SEED=%" PRIu64 "\n", seeded.state);
    return seeded;
}

/* From 0 to `sides` - 1, by SplitMix64. */
static inline int64_t roll(dice *d, int64_t sides)
{
    uint64_t z = d->state += UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return (int64_t)((z ^ z >> 31) % (uint64_t)sides);
}

/* For another thread or process. */
static inline dice dice_split(dice *d)
{
    return (dice){ (uint64_t)roll(d, INT64_MAX) };
}
