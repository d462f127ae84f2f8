/* The running sums agree with adding every charge up, whatever is released and however time moves.
 */
#include "base/os/deadline.h"
#include "seeded.h"
#include "store/totals.h"
#include "unit.h"

#define CALLS 1500
#define SCALE 3

typedef struct charge {
    char id[16];
    int64_t at_ms, amount, total;
} charge;

static int64_t add_up(const charge *charges, size_t count, int64_t total, int64_t since_ms)
{
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += charges[i].total == total && charges[i].at_ms > since_ms ? charges[i].amount : 0;
    return sum;
}

static void release(hw_store *store, charge *c)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    assert_int_equal(hw_txn_begin(&txn, store, HW_TXN_WRITE, NULL), 0);
    assert_int_equal(hw_totals_release(&txn, c->id, NULL), 0);
    assert_int_equal(hw_txn_commit(&txn, NULL), 0);
    c->amount = 0;
}

static void test_sums_match_a_model(void **state)
{
    (void)state;
    static charge charges[CALLS];
    dice d = dice_from_seed();
    HW_AUTO(hw_store) *store = NULL;
    assert_int_equal(hw_store_new_scratch(&(hw_store){ .dir = "/nonexistent" }, &store, NULL), 0);
    int64_t now_ms = 1000000;
    size_t refusals = 0;
    for (size_t i = 0; i < CALLS; i++) {
        charge *c = &charges[i];
        now_ms += 1 + roll(&d, 50);
        *c = (charge){ .at_ms = now_ms, .amount = roll(&d, 100000), .total = roll(&d, 3) };
        (void)snprintf(c->id, sizeof c->id, "call-%zu", i);
        HW_AUTO(hw_json) *amount = hw_json_new_fixed(c->amount, SCALE);
        hw_total_claim claim = {
            .total = { (char)('a' + c->total) },
            .amount = hw_json_digits(amount),
            .max = "600",
            .window_ms = roll(&d, 4) * 500,
            .refuses = roll(&d, 2),
        };
        hw_reservation reservation = { c->id, .now_ms = now_ms, .is_new = roll(&d, 2) };
        int rc = hw_totals_reserve(store, &reservation, &claim, 1, NULL);

        int64_t sum =
            add_up(charges, i + 1, c->total, claim.window_ms ? now_ms - claim.window_ms : 0);
        HW_AUTO(hw_json) *expected = hw_json_new_fixed(sum, SCALE);
        assert_string_equal(claim.reached.text, hw_json_digits(expected));
        assert_int_equal(claim.exceeds, sum > 600000);
        assert_int_equal(rc, !(claim.exceeds && claim.refuses));
        c->amount *= rc;
        refusals += rc == 0;
        if (roll(&d, 3) == 0)
            release(store, &charges[i - (size_t)roll(&d, i < 30 ? (int64_t)i + 1 : 30)]);
    }
    assert_in_range(refusals, 1, CALLS / 2);
}

static hw_sum charge_one(hw_store *store, const hw_reservation *reservation, int64_t keep_ms)
{
    hw_total_claim claim = { .total = "a", .amount = "1", .keep_ms = keep_ms };
    assert_int_equal(hw_totals_reserve(store, reservation, &claim, 1, NULL),
                     !reservation->is_trial);
    return claim.reached;
}

static void spend(hw_store *store, const char *call_id)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    assert_int_equal(hw_txn_begin(&txn, store, HW_TXN_WRITE, NULL), 0);
    assert_int_equal(hw_totals_spend(&txn, call_id, NULL), 0);
    assert_int_equal(hw_txn_commit(&txn, NULL), 0);
}

/* Every other call is made, `lag` calls after its reservation. Then the run ends. */
static int64_t left_after_purge(int calls, int lag, int64_t keep_ms)
{
    HW_AUTO(hw_store) *store = NULL;
    assert_int_equal(hw_store_new_scratch(&(hw_store){ .dir = "/nonexistent" }, &store, NULL), 0);
    int64_t then_ms = hw_wall_ms() - 60000;
    for (int i = 0; i < calls + lag; i++) {
        char id[24];
        (void)snprintf(id, sizeof id, "call-%d", i);
        if (i < calls)
            charge_one(store, &(hw_reservation){ id, "run", then_ms, .is_new = true }, keep_ms);
        (void)snprintf(id, sizeof id, "call-%d", i - lag);
        if (i >= lag && (i - lag) % 2 == 0)
            spend(store, id);
    }
    assert_int_equal(hw_totals_purge_batch(store, NULL), 0);
    hw_reservation trial = { "trial", .now_ms = then_ms, .is_new = true, .is_trial = true };
    return strtoll(charge_one(store, &trial, 0).text, NULL, 10) - 1;
}

/* The counts lie on both sides of those at which new charges are moved. */
static void test_only_unmade_calls_are_released_however_recent(void **state)
{
    (void)state;
    static const int counts[] = { 1, 2, 27, 28, 100 };
    for (size_t i = 0; i < HW_COUNT(counts); i++)
        for (int lag = 0; lag <= 30; lag += 15)
            assert_int_equal(left_after_purge(counts[i], lag, 0), (counts[i] + 1) / 2);
}

static void test_expired_charges_go_however_recent(void **state)
{
    (void)state;
    assert_int_equal(left_after_purge(1, 0, 1000), 0);
    assert_int_equal(left_after_purge(100, 0, 1000), 0);
    assert_int_equal(left_after_purge(1, 0, 3600000), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sums_match_a_model),
        cmocka_unit_test(test_only_unmade_calls_are_released_however_recent),
        cmocka_unit_test(test_expired_charges_go_however_recent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
