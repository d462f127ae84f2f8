/* Where `http_request` may go. These are pure functions: nothing here opens a socket. */
#include <arpa/inet.h>

#include "tools/http/url.h"
#include "unit.h"

static hw_address address_of(const char *text)
{
    hw_address address;
    assert_true(hw_address_parse(text, &address));
    return address;
}

static hw_allowlist *list_of(const char *json)
{
    HW_AUTO(hw_json) *hosts = parse_json(json);
    hw_allowlist *list = NULL;
    assert_int_equal(hw_allowlist_new(hosts, &list, &(const hw_json *){ NULL }, NULL), 0);
    return list;
}

static const char *const private_addresses[] = {
    "0.0.0.0",
    "0.1.2.3",
    "10.0.0.0",
    "10.255.255.255",
    "100.64.0.0",
    "100.127.255.255",
    "127.0.0.1",
    "127.255.0.9",
    "168.63.129.16",
    "169.254.169.254",
    "172.16.0.0",
    "172.31.255.255",
    "192.0.0.192",
    "192.0.2.1",
    "192.168.1.1",
    "198.19.255.255",
    "224.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "::127.0.0.1",
    "::ffff:127.0.0.1",
    "::ffff:a00:1",
    "::ffff:0:10.0.0.1",
    "64:ff9b::10.0.0.1",
    "64:ff9b:1::1",
    "2001::1",
    "2001:db8::1",
    "2002:7f00:1::",
    "fc00::1",
    "fd00:ec2::254",
    "fe80::1",
    "fec0::1",
    "ff02::1",
};

static const char *const public_addresses[] = {
    "1.1.1.1",        "9.255.255.255",    "11.0.0.0",    "100.63.255.255",       "100.128.0.0",
    "172.15.255.255", "172.32.0.0",       "192.169.0.0", "198.20.0.0",           "223.255.255.255",
    "::ffff:8.8.8.8", "64:ff9b::8.8.8.8", "2001:200::1", "2001:4860:4860::8888", "2606:4700::1111",
};

static void test_private(void **state)
{
    hw_address address = address_of(*(const char **)*state);
    assert_false(hw_address_is_public(&address));
}

static void test_public(void **state)
{
    hw_address address = address_of(*(const char **)*state);
    assert_true(hw_address_is_public(&address));
}

static const struct url_case {
    const char *url;
    const char *hosts;
    const char *want; /* the URL that is sent, "denied" or "invalid" */
} urls[] = {
    { "https://a.test/x?y=1#z", "[\"a.test\"]", "https://a.test/x?y=1" },
    { "HTTP://A.Test.:80", "[\"a.TEST\"]", "http://a.test/" },
    { "https://a.test/a b", "[\"a.test.\"]", "https://a.test/a%20b" },
    { "https://a.test:8443/", "[\"a.test\"]", "denied" },
    { "http://a.test:443/", "[\"a.test\"]", "denied" },
    { "https://a.test:8443/", "[\"a.test:8443\"]", "https://a.test:8443/" },
    { "https://a.test/", "[\"a.test:8443\"]", "denied" },
    { "https://a.test:9/", "[\"a.test:*\"]", "https://a.test:9/" },
    { "https://b.a.test/", "[\"a.test\"]", "denied" },
    { "https://c.b.a.test/", "[\"*.a.test\"]", "https://c.b.a.test/" },
    { "https://a.test/", "[\"*.a.test\"]", "denied" },
    { "https://ba.test/", "[\"*.a.test\"]", "denied" },
    { "https://a.test.b.test/", "[\"a.test\", \"*.a.test\"]", "denied" },
    { "https://b.test#@a.test/", "[\"a.test\"]", "denied" },
    { "https://b.test?@a.test/", "[\"a.test\"]", "denied" },
    { "https://a.test@b.test/", "[\"a.test\"]", "invalid" },
    { "https://u:p@a.test/", "[\"a.test\"]", "invalid" },
    { "https://b.test\\.a.test/", "[\"*.a.test\"]", "invalid" },
    { "https://b.test%2f.a.test/", "[\"*.a.test\"]", "invalid" },
    { "https://.a.test/", "[\"*.a.test\"]", "invalid" },
    { "https://a.test../", "[\"a.test\"]", "invalid" },
    { "https://\xc3\xa4.a.test/", "[\"*.a.test\"]", "invalid" },
    { "https://a.test/\tx", "[\"a.test\"]", "invalid" },
    { "ftp://a.test/", "[\"a.test:*\"]", "invalid" },
    { "file:///etc/passwd", "[\"a.test\"]", "invalid" },
    { "a.test/x", "[\"a.test\"]", "invalid" },
    { "http://2130706433/", "[\"a.test\"]", "denied" },
    { "http://0x7f.1/", "[\"127.0.0.1\"]", "http://127.0.0.1/" },
    { "http://0177.0.0.1/", "[\"177.0.0.1\"]", "denied" },
    { "http://[::ffff:7f00:1]/", "[\"127.0.0.1\"]", "http://127.0.0.1/" },
    { "http://[0:0::1]:81/", "[\"[::1]:81\"]", "http://[::1]:81/" },
    { "http://[FD00::5]/", "[\"fd00::5\"]", "http://[fd00::5]/" },
    { "http://[fe80::1%25eth0]/", "[\"fe80::1\"]", "invalid" },
};

static void test_url(void **state)
{
    const struct url_case *c = *state;
    HW_AUTO(hw_allowlist) *list = list_of(c->hosts);
    HW_AUTO_URL hw_url url = { 0 };
    const char *got = "invalid";
    if (hw_url_parse(c->url, NULL, &url, NULL) == 0)
        got = hw_allowlist_admits(list, &url.origin) ? url.text.data : "denied";
    assert_string_equal(got, c->want);
}

static const struct lookup_case {
    const char *name;
    const char *hosts;
    const char *address; /* of a.test, for port 81 */
    bool want;
} lookups[] = {
    { "public", "[\"a.test:81\"]", "8.8.8.8", true },
    { "private", "[\"a.test:81\"]", "10.0.0.5", false },
    { "listed", "[\"a.test:81\", \"10.0.0.5:81\"]", "10.0.0.5", true },
    { "listed, and mapped", "[\"a.test:81\", \"10.0.0.5:*\"]", "::ffff:10.0.0.5", true },
    { "listed for another port", "[\"a.test:81\", \"10.0.0.5\"]", "10.0.0.5", false },
    { "its neighbour is listed", "[\"a.test:81\", \"10.0.0.6:81\"]", "10.0.0.5", false },
    { "the other loopback is listed", "[\"a.test:81\", \"127.0.0.1:81\"]", "::1", false },
};

static void test_lookup(void **state)
{
    const struct lookup_case *c = *state;
    HW_AUTO(hw_allowlist) *list = list_of(c->hosts);
    struct sockaddr_in v4 = { .sin_family = AF_INET };
    struct sockaddr_in6 v6 = { .sin6_family = AF_INET6 };
    bool is_v4 = inet_pton(AF_INET, c->address, &v4.sin_addr) == 1;
    assert_true(is_v4 || inet_pton(AF_INET6, c->address, &v6.sin6_addr) == 1);
    hw_address address;
    assert_true(hw_address_of_socket(is_v4 ? (void *)&v4 : (void *)&v6, &address));
    hw_origin origin = { .host.text = "a.test", .port = 81 };
    assert_int_equal(hw_allowlist_admits_address(list, &origin, &address), c->want);
}

static const char *const bad_entries[] = {
    "*",        "*.",         "a.*.test",   "*a.test",      "https://a.test", "a.test/x",
    "u@a.test", "10.0.0.0/8", "a.test:0",   "a.test:65536", "a.test:",        "a.test:x",
    ":80",      "127.1",      "2130706433", "0x7f000001",   "010.0.0.1",      "*.10.0.0.1",
    "[a.test]", "a..test",    "a test",
};

static void test_bad_entry(void **state)
{
    HW_AUTO(hw_json) *hosts = parse_json("[\"a.test\"]");
    const hw_json *bad = hw_json_append(hosts, hw_json_new_text(*(const char **)*state));
    const hw_json *fault = NULL;
    HW_AUTO(hw_allowlist) *list = NULL;
    assert_int_equal(hw_allowlist_new(hosts, &list, &fault, NULL), -EINVAL);
    assert_ptr_equal(fault, bad);
}

int main(void)
{
    return RUN_TABLE(test_private, private_addresses) | RUN_TABLE(test_public, public_addresses) |
           RUN_TABLE(test_url, urls) | RUN_TABLE(test_lookup, lookups) |
           RUN_TABLE(test_bad_entry, bad_entries);
}
