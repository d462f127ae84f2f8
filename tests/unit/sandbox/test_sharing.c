#include "sandbox/sandbox.h"
#include "unit.h"

static void test_a_backend_need_not_locate_its_engine(void **state)
{
    (void)state;
    hw_backend backend = { .ops = &(hw_backend_ops){ 0 } };
    hw_sharing sharing = { .mutex = PTHREAD_MUTEX_INITIALIZER };
    hw_error why;
    assert_false(hw_sharing_is_ruled_out(&sharing, &backend, &why));
    hw_sharing_rule_out(&sharing, &backend, &(hw_error){ "it is far away" });
    assert_true(hw_sharing_is_ruled_out(&sharing, &backend, &why));
    assert_string_equal(why.message, "it is far away");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_backend_need_not_locate_its_engine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
