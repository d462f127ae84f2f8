/*
 * Replacing all that a state folder holds, as a restore does. The folder itself stays, since it may
 * be a mount point. Whoever uses it says so first, and finishes a replacement that was killed.
 */
#pragma once

#include "journal/dir.h"

/* Where the new contents are put together, in the state folder. */
#define HW_STAGED_FOLDER "restore.tmp/new"
/* The old contents are kept in a folder of this name and a number. */
#define HW_REPLACED_PREFIX "replaced."

/* Creates and opens it. Until it is closed, nothing replaces it. -EBUSY while something does. */
int hw_folder_use(hw_journal_dir *folder, const char *path, hw_error *err);

/* For one who only reads. Does nothing unless a replacement was committed and not finished. */
int hw_folder_finish_replacing(const hw_journal_dir *folder, hw_error *err);

/*
 * Creates and opens it, and keeps all who would use it out until it is closed. -EBUSY if any does.
 * HW_STAGED_FOLDER is empty afterwards.
 */
int hw_folder_claim(hw_journal_dir *folder, const char *path, hw_error *err);
/* Removes what is staged. */
void hw_folder_discard_staged(const hw_journal_dir *folder);

/* Whether this name, at the top of a state folder, is among what is replaced. */
bool hw_folder_replaces(const char *name);

typedef struct hw_replaced_name {
    char text[32];
} hw_replaced_name;

/* Where the present contents would be kept; empty if there are none. */
hw_replaced_name hw_folder_name_replaced(const hw_journal_dir *folder);

/* Puts what is staged in place of the present contents: all of it, or none. */
int hw_folder_replace(const hw_journal_dir *folder, hw_error *err);
