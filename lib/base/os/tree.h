/* Listing and removing folders, even those whose contents a guest chose. */
#pragma once

#include <dirent.h>
#include <fcntl.h>

#include "base/cleanup.h"

HW_DEFINE_CLEANUP(DIR, closedir)

/* Follows no link in `name`. NULL, with errno, on failure. */
DIR *hw_tree_open(int parent_fd, const char *name);
/* The next name other than "." and "..", or NULL. */
const char *hw_tree_next(DIR *folder);

/* Removes everything beneath `fd`, whatever its depth and modes. 0 or a negative errno. */
int hw_tree_empty(int fd);
/* The same for a file, or a folder with its contents. One that is not there is a success. */
int hw_tree_remove(int parent_fd, const char *name);
