#include "backends/common/common.h"
#include "unit.h"

static const struct count_case {
    const char *name;
    int removals[3];
    int rc;
    int64_t removed;
    const char *message;
} cases[] = {
    { "all go", { 0, 0, 0 }, 0, 3, "" },
    { "a refusal shields no other", { -EREMOTEIO, 0, -EIO }, -EREMOTEIO, 1, "number 0" },
    { "a hang ends it", { 0, -ETIMEDOUT, 0 }, -ETIMEDOUT, 1, "number 1" },
    { "so does a cancel", { -ECANCELED, 0, 0 }, -ECANCELED, 0, "number 0" },
};

static void test_count(void **state)
{
    const struct count_case *c = *state;
    hw_sweep_count count = { 0 };
    for (size_t i = 0; i < HW_COUNT(c->removals) && !count.over; i++) {
        hw_error why;
        hw_error_set(&why, "number %zu", i);
        hw_sweep_count_add(&count, c->removals[i], &why);
    }
    int64_t removed = 0;
    hw_error err = { "" };
    assert_int_equal(hw_sweep_count_report(&count, &removed, &err), c->rc);
    assert_int_equal(removed, c->removed);
    assert_string_equal(err.message, c->message);
}

int main(void)
{
    return RUN_TABLE(test_count, cases);
}
