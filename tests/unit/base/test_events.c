#include "base/os/events.h"
#include "unit.h"

typedef struct listener {
    pthread_mutex_t mutex;
    hw_buf heard;
    pthread_t thread;
} listener;

static void listener_clear(listener *l)
{
    hw_buf_clear(&l->heard);
}
#define AUTO_LISTENER __attribute__((cleanup(listener_clear))) listener

static void hear(const char *type, const char *data, size_t size, void *user_data)
{
    listener *l = user_data;
    HW_LOCK(&l->mutex);
    hw_buf_printf(&l->heard, "%s:%.*s ", type, (int)size, data);
    l->thread = pthread_self();
}

static void expect_heard(listener *l, const char *want)
{
    HW_LOCK(&l->mutex);
    assert_string_equal(hw_buf_text(&l->heard), want);
}

static hw_events *start(listener *l)
{
    hw_events *events = NULL;
    assert_int_equal(
        hw_events_new(&(hw_hooks){ .on_event = hear, .user_data = l }, NULL, NULL, &events, NULL),
        0);
    return events;
}

static void test_all_arrive_in_order_on_another_thread(void **state)
{
    (void)state;
    AUTO_LISTENER l = { .mutex = PTHREAD_MUTEX_INITIALIZER };
    hw_events *events = start(&l);
    hw_events_post(events, "stdout", "abc", 2);
    hw_events_say(events, "warning", "%d \"left\"", 3);
    hw_events_free(events);
    expect_heard(&l, "stdout:ab warning:{\"message\":\"3 \\\"left\\\"\"} ");
    assert_false(pthread_equal(l.thread, pthread_self()));
}

static void test_a_slow_listener_does_not_block_posting(void **state)
{
    (void)state;
    AUTO_LISTENER l = { .mutex = PTHREAD_MUTEX_INITIALIZER };
    hw_events *events = start(&l);
    pthread_mutex_lock(&l.mutex);
    for (int i = 0; i < 1000; i++)
        hw_events_post(events, "a", "", 0);
    pthread_mutex_unlock(&l.mutex);
    hw_events_free(events);
    assert_int_equal(l.heard.size, 1000 * strlen("a: "));
}

static void test_holds_drain_then_wait_for_the_last_release(void **state)
{
    (void)state;
    AUTO_LISTENER l = { .mutex = PTHREAD_MUTEX_INITIALIZER };
    hw_events *events = start(&l);
    hw_events_post(events, "before", "", 0);
    hw_events_hold(events);
    hw_events_post(events, "during", "", 0);
    hw_events_hold(events);
    hw_events_release(events);
    expect_heard(&l, "before: ");
    hw_events_release(events);
    hw_events_free(events);
    expect_heard(&l, "before: during: ");
}

static void test_nobody_listens(void **state)
{
    (void)state;
    hw_events *events = NULL;
    assert_null(events);
    hw_events_hold(events);
    hw_events_say(events, "warning", "lost");
    hw_events_release(events);
    hw_events_free(events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_arrive_in_order_on_another_thread),
        cmocka_unit_test(test_a_slow_listener_does_not_block_posting),
        cmocka_unit_test(test_holds_drain_then_wait_for_the_last_release),
        cmocka_unit_test(test_nobody_listens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
