#include "base/digest.h"
#include "unit.h"

static const struct vector {
    const char *name;
    const char *text;
    const char *base64;
    const char *sha256;
} vectors[] = {
    { "nothing", "", "", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855" },
    { "padded", "a", "YQ==", "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb" },
    { "whole", "abc", "YWJj", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" },
};

static void test_vector(void **state)
{
    const struct vector *c = *state;
    hw_digest digest;
    assert_int_equal(hw_sha256(c->text, strlen(c->text), &digest, NULL), 0);
    assert_string_equal(digest.hex, c->sha256);
    HW_AUTO_BUF hw_buf encoded = { 0 };
    hw_base64_encode(&encoded, c->text, strlen(c->text));
    assert_string_equal(hw_buf_text(&encoded), c->base64);
}

static void test_ids_are_hexadecimal_and_differ(void **state)
{
    (void)state;
    hw_id a;
    hw_id b;
    assert_int_equal(hw_id_new(&a, NULL), 0);
    assert_int_equal(hw_id_new(&b, NULL), 0);
    assert_int_equal(strspn(a.text, "0123456789abcdef"), 16);
    assert_string_not_equal(a.text, b.text);
}

int main(void)
{
    const struct CMUnitTest others[] = { cmocka_unit_test(test_ids_are_hexadecimal_and_differ) };
    return RUN_TABLE(test_vector, vectors) + cmocka_run_group_tests(others, NULL, NULL);
}
