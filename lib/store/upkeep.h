/* Work on a state folder as a whole. The reports are those of the public functions. */
#pragma once

#include "store/store.h"

/* Where a backup is put together, in the state folder. */
#define HW_BACKUP_FOLDER "backup.tmp"

/* -EINVAL unless this process's user owns the folder, who must be able to read what is written. */
int hw_upkeep_check_owner(const char *dir, hw_error *err);
/* Keeps out any other backup, prune or erasure, and removes what a killed backup has left. */
int hw_upkeep_begin(hw_store *store, hw_lease *lease, hw_error *err);

/* `by` is who does it, for the journal. */
int hw_upkeep_backup(hw_store *store, const char *path, const char *by, hw_json **report,
                     hw_error *err);
int hw_upkeep_restore(const char *dir, const char *path, const char *by, hw_json **report,
                      hw_error *err);
int hw_upkeep_erase_caller(hw_store *store, const char *caller, const char *by, hw_json **report,
                           hw_error *err);
