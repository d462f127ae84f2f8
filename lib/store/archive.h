/*
 * Private to the store: a backup's file. It is a tar.gz of regular files, whose first member is its
 * manifest and whose last is a SHA-256 of the names, modes and contents of all the others.
 */
#pragma once

#include "base/json/json.h"

typedef struct hw_backup_writer hw_backup_writer;

/* Nothing is at `path` until the finish. -EEXIST if something is there already. */
int hw_backup_writer_new(const char *path, hw_backup_writer **out, hw_error *err);
void hw_backup_writer_free(hw_backup_writer *writer);
HW_DEFINE_CLEANUP(hw_backup_writer, hw_backup_writer_free)

/* First of all. */
int hw_backup_add_manifest(hw_backup_writer *writer, const hw_json *manifest, hw_error *err);
int hw_backup_add_bytes(hw_backup_writer *writer, const char *name, const hw_buf *bytes,
                        hw_error *err);
/* Its first `size` bytes, or with -1 all that it has now. */
int hw_backup_add_fd(hw_backup_writer *writer, const char *name, int fd, int64_t size,
                     hw_error *err);
/* A file, or a folder with all beneath it. What is not there, or goes meanwhile, is left out. */
int hw_backup_add_tree(hw_backup_writer *writer, int parent_fd, const char *name, hw_error *err);
/* Gives the file's size. */
int hw_backup_writer_finish(hw_backup_writer *writer, int64_t *bytes, hw_error *err);

/* Into an empty folder. -EINVAL unless it is a whole backup, and then that may hold anything. */
int hw_backup_unpack(const char *path, const char *folder, hw_json **manifest, hw_error *err);
