/* A user whose Docker CLI has only the variables and files that a test gives it. */
#pragma once

#include <sys/stat.h>

#include "backends/image/scratch.h"
#include "tools/quoted.h"

/* The working folder is then their HOME, and ~/.docker is ".docker". */
static inline void become_new_user(void)
{
    static const char *const variables[] = {
        "DOCKER_CERT_PATH", "DOCKER_CONFIG",     "DOCKER_CONTEXT",  "DOCKER_HOST",
        "DOCKER_TLS",       "DOCKER_TLS_VERIFY", "XDG_RUNTIME_DIR", "DOCKER_AUTH_CONFIG",
    };
    for (size_t i = 0; i < HW_COUNT(variables); i++)
        assert_int_equal(unsetenv(variables[i]), 0);
    scratch_enter();
    assert_int_equal(setenv("HOME", ".", 1), 0);
}

/* `text` has ' for ". */
static inline void put_cli_file(const char *folder, const char *name, const char *text)
{
    HW_AUTO_FREE char *path = hw_path_join(folder, name);
    HW_AUTO_FREE char *json = unquote(text);
    assert_int_equal(hw_dir_create(folder, NULL), 0);
    put_file(path, json);
}
