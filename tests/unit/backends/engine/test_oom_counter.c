/* Which cgroup's kills count as a container's. */
#include "backends/engine/internal.h"
#include "unit.h"

#define SCOPE "/system.slice/docker-c0ffee.scope"

static const struct folder_case {
    const char *name, *listing, *id, *want;
} cases[] = {
    { "v2", "0::" SCOPE "\n", "c0ffee", "/sys/fs/cgroup" SCOPE },
    { "v1 beside v2", "5:cpu:/a\n4:memory:/docker/c0ffee\n0::/b/c0ffee\n", "c0ffee",
      "/sys/fs/cgroup/memory/docker/c0ffee" },
    { "another process with that pid", "0::/user.slice\n", "c0ffee", NULL },
    { "a memory cgroup that is shared", "4:memory:/\n0::" SCOPE "\n", "c0ffee", NULL },
    { "no id", "0::" SCOPE "\n", "", NULL },
    { "no memory cgroup", "5:cpu:/c0ffee\n", "c0ffee", NULL },
};

static void test_folder(void **state)
{
    const struct folder_case *c = *state;
    HW_AUTO_FREE char *folder = hw_memory_cgroup_folder(c->listing, c->id);
    if (c->want)
        assert_string_equal(folder, c->want);
    else
        assert_null(folder);
}

int main(void)
{
    return RUN_TABLE(test_folder, cases);
}
