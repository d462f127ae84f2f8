/* What every unit test needs: cmocka, and tables whose rows are tests with names of their own. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/json/json.h"

/* Runs `test` once for each row, which it gets as `*state`. A row starts with `const char *name`.
 */
#define RUN_TABLE(test, rows) run_table(#test, test, rows, sizeof *(rows), HW_COUNT(rows))

static inline int run_table(const char *group, CMUnitTestFunction test, const void *rows,
                            size_t row_size, size_t count)
{
    HW_AUTO_FREE struct CMUnitTest *tests = calloc(count, sizeof *tests);
    if (!tests)
        return 1;
    for (size_t i = 0; i < count; i++) {
        void *row = (char *)rows + i * row_size;
        tests[i] = (struct CMUnitTest){
            .name = *(const char **)row,
            .test_func = test,
            .initial_state = row,
        };
    }
    return _cmocka_run_group_tests(group, tests, count, NULL, NULL);
}

/* In `parts`, "…" stands for any text, so that a test can ask for a message's facts alone. */
static inline void assert_contains(const char *text, const char *parts)
{
    const char *at = text;
    for (const char *part = parts; at && part;) {
        const char *gap = strstr(part, "…");
        size_t size = gap ? (size_t)(gap - part) : strlen(part);
        at = memmem(at, strlen(at), part, size);
        at = at ? at + size : NULL;
        part = gap ? gap + strlen("…") : NULL;
    }
    if (!at)
        fail_msg("\"%s\" does not contain \"%s\"", text ? text : "(null)", parts);
}

static inline hw_json *parse_json(const char *text)
{
    hw_json *json = NULL;
    hw_error err;
    if (hw_json_parse_text(text, &json, &err) < 0)
        fail_msg("%s: %s", text, err.message);
    return json;
}
