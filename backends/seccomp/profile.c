#include "backends/seccomp/profile.h"

#include "base/embedded.h"
#include "base/os/file.h"
#include "base/text.h"

#define MAX_PROFILE_SIZE ((size_t)1 << 20)

extern const hw_embedded hw_seccomp_profiles[];

static int parse(const char *text, size_t size, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *profile = NULL;
    int rc = hw_json_parse(text, size, NULL, &profile, err);
    if (rc < 0)
        return rc;
    /* The engine takes a profile without one to mean no filter at all. */
    if (!*hw_json_get_text(profile, "defaultAction", ""))
        return hw_fail(err, -EINVAL, "it has no \"defaultAction\"");
    *out = HW_TAKE(profile);
    return 0;
}

static int load_built_in(const char *name, hw_json **out, hw_error *err)
{
    HW_AUTO_FREE char *file_name = hw_format("%s.json", name);
    if (!file_name)
        return hw_fail_memory(err);
    const hw_embedded *file = hw_embedded_find(hw_seccomp_profiles, file_name);
    if (!file)
        return hw_fail(err, -EINVAL, "there is no built-in seccomp profile '%s'", name);
    return parse(file->text, file->size, out, err);
}

static int load_file(const char *path, hw_json **out, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = hw_file_read(path, MAX_PROFILE_SIZE, &text, err);
    if (rc < 0)
        return rc;
    rc = hw_text_decode(&text, err);
    if (rc == 0)
        rc = parse(hw_buf_text(&text), text.size, out, err);
    return rc < 0 ? hw_wrap(err, rc, "%s is not a seccomp profile in Docker's format", path) : 0;
}

int hw_seccomp_load(const char *path, const char *built_in, hw_json **out, hw_error *err)
{
    int rc = path ? load_file(path, out, err) : load_built_in(built_in, out, err);
    return rc == 0 || rc == -ENOMEM ? rc : -EINVAL;
}
