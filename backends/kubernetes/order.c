#include "backends/kubernetes/order.h"

#include <endian.h>

#include "backends/common/environment.h"
#include "backends/seccomp/profile.h"
#include "base/digest.h"

static int add_filter(hw_json *list, const hw_json *profile, hw_error *err)
{
    HW_AUTO_BUF hw_buf program = { 0 };
    int rc = hw_seccomp_compile(profile, hw_json_key(list), &program, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *text = malloc(2 * program.size + 1);
    if (!text)
        return hw_fail_memory(err);
    hw_hex_encode(program.data, program.size, text);
    return hw_json_append(list, hw_json_new_text(text)) ? 0 : hw_fail_memory(err);
}

static int add_profile(hw_json *filters, const char *path, const char *built_in, hw_error *err)
{
    HW_AUTO(hw_json) *profile = NULL;
    int rc = hw_seccomp_load(path, built_in, &profile, err);
    for (hw_json *list = hw_json_first(filters); rc == 0 && list; list = hw_json_next(list))
        rc = add_filter(list, profile, err);
    return rc;
}

int hw_order_compile_filters(const hw_sandbox_config *config, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *filters = hw_json_new_object();
    if (!hw_json_put(filters, "x86_64", hw_json_new_array()) ||
        !hw_json_put(filters, "aarch64", hw_json_new_array()))
        return hw_fail_memory(err);
    /* A filter of its own, so that it holds whatever the user's profile allows. */
    int rc = config->network == HW_NETWORK_FULL ? 0 : add_profile(filters, NULL, "offline", err);
    if (rc == 0)
        rc = add_profile(filters, config->seccomp_profile, "docker", err);
    if (rc < 0)
        return hw_wrap(err, rc, "sandbox.seccomp_profile");
    *out = HW_TAKE(filters);
    return 0;
}

void hw_order_write(hw_buf *out, const hw_sandbox_config *config, const hw_json *filters,
                    const char *const *argv)
{
    HW_AUTO(hw_json) *order = hw_json_new_object();
    hw_json *limits = hw_json_put(order, "limits", hw_json_new_object());
    hw_json_put_int(limits, "RLIMIT_NPROC", config->pids);
    hw_json_put_int(limits, "RLIMIT_NOFILE", config->open_files);
    hw_json_put_int(limits, "RLIMIT_FSIZE", config->max_file_bytes);
    hw_json_put_int(limits, "RLIMIT_CORE", 0);
    hw_json_put(order, "filters", hw_json_borrow(filters));
    hw_json_put(order, "env", hw_guest_environment(config));
    hw_json *arguments = hw_json_put(order, "arguments", hw_json_new_array());
    while (*++argv)
        hw_json_append(arguments, hw_json_new_text(*argv));

    HW_AUTO_SECRET hw_buf text = { 0 };
    hw_json_write(&text, order);
    uint32_t size = htobe32((uint32_t)text.size);
    hw_buf_add(out, &size, sizeof size);
    hw_buf_add(out, text.data, text.size);
    out->failed |= text.failed;
}
