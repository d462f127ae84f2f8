/* A folder to work in, and a outputs with small limits. */
#pragma once

#include <fcntl.h>
#include <stdio.h>

#include "base/os/file.h"
#include "sandbox/files/outputs.h"
#include "unit.h"

static const hw_files_config limits = { 4, 1000, 1000, 10, 1000 };

static inline hw_outputs new_outputs(hw_sink *sink)
{
    return (hw_outputs){ .limits = &limits, .sink = sink, .deadline = hw_deadline_in(60000, -1) };
}

static inline void add_rows(hw_buf *text, const hw_json *rows)
{
    HW_JSON_EACH (row, rows)
        hw_buf_printf(text, "[%s|%s]", hw_json_get_text(row, "path", ""),
                      hw_json_get_text(row, "reason", "ok"));
}

/* Compares with "[path|ok]" for each file, then "[path|reason]" for each left out. Clears it. */
static inline void assert_outputs(hw_outputs *outputs, const char *start, size_t rows)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    add_rows(&text, outputs->files);
    add_rows(&text, outputs->left_out);
    assert_contains(hw_buf_text(&text), start);
    assert_int_equal(hw_json_count(outputs->files) + hw_json_count(outputs->left_out), rows);
    hw_outputs_clear(outputs);
}

static inline void put_file(const char *path, const char *text)
{
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_int_equal(hw_fd_write_all(fd, text, strlen(text)), 0);
}

static inline void assert_file(const char *path, const char *expected)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    assert_int_equal(hw_file_read(path, 4096, &text, NULL), 0);
    assert_string_equal(hw_buf_text(&text), expected);
}

/* Each test starts with an empty working folder. */
static inline void start_afresh(void)
{
    HW_AUTO_FD int fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_int_equal(hw_tree_empty(fd), 0);
}

static inline int in_scratch_folder(int (*run)(void))
{
    char path[] = "/tmp/hatchway-files-XXXXXX";
    if (!mkdtemp(path) || chdir(path) < 0)
        return 1;
    int failures = run();
    HW_AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return failures || hw_tree_empty(fd) < 0 || rmdir(path) < 0;
}
