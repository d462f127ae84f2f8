/* A private folder for each test program, and settings read from files in it. */
#pragma once

#include <stdio.h>

#include "base/os/file.h"
#include "config/config.h"
#include "unit.h"

HW_DEFINE_CLEANUP(hw_settings, hw_settings_free)

/* Returns what `run` does. Meanwhile the working folder is new and empty. */
static inline int in_scratch_folder(int (*run)(void))
{
    char folder[] = P_tmpdir "/hatchway-config-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return 1;
    int failed = run();
    return hw_tree_remove(AT_FDCWD, folder) < 0 || failed;
}

static inline void write_bytes(const char *path, const char *data, size_t size)
{
    FILE *file = fopen(path, "wbe");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static inline void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

/* For calls that take `&err`. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        hw_error err = { "" };                                                                     \
        if ((call) != 0)                                                                           \
            fail_msg("%s", err.message);                                                           \
    } while (0)

#define assert_refused(call, part)                                                                 \
    do {                                                                                           \
        hw_error err = { "" };                                                                     \
        assert_int_equal((call), -EINVAL);                                                         \
        assert_contains(err.message, part);                                                        \
    } while (0)

static inline hw_settings *new_settings(void)
{
    hw_settings *settings = NULL;
    assert_ok(hw_settings_new(&settings, &err));
    return settings;
}

/* From a file named h.yaml. */
static inline hw_settings *load_settings(const char *yaml)
{
    hw_settings *settings = new_settings();
    write_text("h.yaml", yaml);
    assert_ok(hw_settings_load(settings, "h.yaml", &err));
    return settings;
}

static inline hw_config *new_config(const hw_settings *settings)
{
    hw_config *config = NULL;
    assert_ok(hw_config_new(settings, &config, &err));
    return config;
}

/* Its settings are gone by the time it is used, so every test proves that it borrows nothing. */
static inline hw_config *load_config(const char *yaml)
{
    HW_AUTO(hw_settings) *settings = load_settings(yaml);
    return new_config(settings);
}

static inline void assert_json(const hw_json *json, const char *want)
{
    HW_AUTO_FREE char *text = hw_json_print(json);
    assert_string_equal(text ? text : "(absent)", want);
}

/* `want` has each string followed by '|'. */
static inline void assert_list(const char *const *list, const char *want)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    for (; *list; list++)
        hw_buf_printf(&text, "%s|", *list);
    assert_string_equal(hw_buf_text(&text), want);
}
