#include <errno.h>

#include "base/os/allowance.h"
#include "unit.h"

#define MIB ((size_t)1 << 20)

static int take_now(hw_share *share, size_t bytes)
{
    return hw_share_await(share, bytes, hw_deadline_in(0, -1), NULL);
}

static void test_one_of_each_use_may_stand_outside(void **state)
{
    (void)state;
    hw_allowance_set(8 * MIB);
    HW_AUTO_SHARE hw_share inside = { .use = HW_MEMORY_RESULT };
    HW_AUTO_SHARE hw_share outside = { .use = HW_MEMORY_RESULT };
    HW_AUTO_SHARE hw_share third = { .use = HW_MEMORY_RESULT };
    HW_AUTO_SHARE hw_share other = { .use = HW_MEMORY_UPLOAD };
    assert_true(hw_share_try(&inside, 8 * MIB));
    assert_false(hw_share_try(&outside, MIB));
    assert_int_equal(take_now(&outside, 16 * MIB), 0);
    assert_int_equal(take_now(&third, MIB), -ETIMEDOUT);
    assert_int_equal(take_now(&third, 1000), 0);
    assert_int_equal(take_now(&other, MIB), 0);
    hw_share_release(&inside);
    assert_int_equal(take_now(&third, 8 * MIB), 0);
}

static void test_more_than_the_process_could_hold_is_refused(void **state)
{
    (void)state;
    hw_allowance_set(8 * MIB);
    HW_AUTO_SHARE hw_share share = { .use = HW_MEMORY_RESULT };
    assert_int_equal(take_now(&share, SIZE_MAX / 2), -ENOMEM);
}

static void test_reviews_leave_other_requests_a_way(void **state)
{
    (void)state;
    hw_allowance_set(8 * MIB);
    HW_AUTO_SHARE hw_share first = { .use = HW_MEMORY_REQUEST };
    HW_AUTO_SHARE hw_share second = { .use = HW_MEMORY_REQUEST };
    assert_int_equal(take_now(&first, 16 * MIB), 0);
    assert_true(hw_share_keep_for_review(&first));
    assert_int_equal(take_now(&second, 16 * MIB), 0);
    assert_false(hw_share_keep_for_review(&second));
    hw_share_release(&first);
    assert_true(hw_share_keep_for_review(&second));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_of_each_use_may_stand_outside),
        cmocka_unit_test(test_more_than_the_process_could_hold_is_refused),
        cmocka_unit_test(test_reviews_leave_other_requests_a_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
