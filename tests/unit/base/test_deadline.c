#include "base/os/deadline.h"
#include "unit.h"

static const struct wait_case {
    const char *name;
    int64_t ms;
    bool ready, cancelled;
    int want;
} waits[] = {
    { "ready", 60000, true, false, 0 },
    { "never ready", 1, false, false, -ETIMEDOUT },
    { "the deadline beats readiness", -1, true, false, -ETIMEDOUT },
    { "cancelling beats both", -1, true, true, -ECANCELED },
};

static int new_flag(bool raised)
{
    int fd = -1;
    assert_int_equal(hw_flag_new(&fd, NULL), 0);
    hw_flag_raise(fd);
    if (!raised)
        hw_flag_lower(fd);
    return fd;
}

static void test_wait(void **state)
{
    const struct wait_case *c = *state;
    HW_AUTO_FD int ready = new_flag(c->ready);
    HW_AUTO_FD int cancel = new_flag(c->cancelled);
    hw_deadline deadline = hw_deadline_within(hw_deadline_in(c->ms, cancel), 120000);
    assert_int_equal(hw_poll_one(ready, POLLIN, deadline), c->want);
    assert_int_equal(hw_deadline_check(deadline), c->want);
}

static void test_lock(void **state)
{
    (void)state;
    hw_long_lock lock = { 0 };
    HW_AUTO_FD int cancel = new_flag(true);
    assert_int_equal(hw_long_lock_take(&lock, hw_deadline_never(-1)), 0);
    assert_int_equal(hw_long_lock_take(&lock, hw_deadline_in(1, -1)), -ETIMEDOUT);
    assert_int_equal(hw_long_lock_take(&lock, hw_deadline_never(cancel)), -ECANCELED);
    hw_long_lock_release(&lock);
    assert_int_equal(hw_long_lock_take(&lock, hw_deadline_in(0, -1)), 0);
}

static void test_timestamp(void **state)
{
    (void)state;
    assert_string_equal(hw_timestamp_of(1709251199007).text, "2024-02-29T23:59:59.007Z");
}

int main(void)
{
    const struct CMUnitTest others[] = { cmocka_unit_test(test_lock),
                                         cmocka_unit_test(test_timestamp) };
    return RUN_TABLE(test_wait, waits) + cmocka_run_group_tests(others, NULL, NULL);
}
