/* The folder in which a tool may leave the files of its result. */
#include "base/os/file.h"
#include "tools/tool.h"

const char *hw_invocation_folder(const hw_invocation *invocation, hw_error *err)
{
    hw_call_folder_state *folder = invocation->folder;
    if (!folder || !folder->parent) {
        hw_error_set(err, "only a call of a run has a folder");
        return NULL;
    }
    if (folder->path)
        return folder->path;
    HW_AUTO_FREE char *path = hw_path_join(folder->parent, "call-XXXXXX");
    int rc = path ? hw_dir_create(folder->parent, err) : hw_fail_memory(err);
    if (rc == 0 && !mkdtemp(path))
        rc = hw_fail_errno(err, "cannot create a folder in %s", folder->parent);
    if (rc == 0)
        folder->path = HW_TAKE(path);
    return folder->path;
}
