#include "base/http/signature.h"
#include "unit.h"

/* Made with the `standardwebhooks` package. */
#define SECRET "whsec_AAECAwQFBgcICQoLDA0ODw=="
#define SIGNATURE "v1,CM1GCPdP9toU68WD+g7NbEL+RyITYNz9jQzTSR8eSZ4="
#define SENT 1700000000

static const struct verify_case {
    const char *name, *secret, *signatures;
    int age_s, want;
} cases[] = {
    { "the reference signature", SECRET, SIGNATURE, 0, 0 },
    { "one of several", SECRET, "v1,AAAA  " SIGNATURE " v2,x", 0, 0 },
    { "a key without prefix or padding", "AAECAwQFBgcICQoLDA0ODw", SIGNATURE, 0, 0 },
    { "five minutes old", SECRET, SIGNATURE, 300, 0 },
    { "five minutes ahead", SECRET, SIGNATURE, -300, 0 },
    { "older", SECRET, SIGNATURE, 301, -EBADMSG },
    { "further ahead", SECRET, SIGNATURE, -301, -EBADMSG },
    { "no signature", SECRET, "", 0, -EBADMSG },
    { "a prefix of it", SECRET, "v1,", 0, -EBADMSG },
    { "more after it", SECRET, SIGNATURE "A", 0, -EBADMSG },
    { "another key", "whsec_AAAA", SIGNATURE, 0, -EBADMSG },
    { "an empty key", "whsec_", SIGNATURE, 0, -EINVAL },
    { "a key that is cut short", "whsec_AAAAA", SIGNATURE, 0, -EINVAL },
    { "padding inside a key", "whsec_AA==AAAA", SIGNATURE, 0, -EINVAL },
};

static void test_verify(void **state)
{
    const struct verify_case *c = *state;
    hw_webhook_message message = { "id", "1700000000", "{}", 2 };
    assert_int_equal(hw_webhook_verify(c->secret, &message, c->signatures, SENT + c->age_s, NULL),
                     c->want);
}

int main(void)
{
    return RUN_TABLE(test_verify, cases) != 0;
}
