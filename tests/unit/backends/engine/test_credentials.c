/* Which login goes to which registry. */
#include <openssl/evp.h>

#include "backends/engine/client.h"
#include "cli_folder.h"

#define HUB "https://index.docker.io/v1/"
/* "me:s3:cret" */
#define AUTHS(key) "'auths':{'" key "':{'auth':'bWU6czM6Y3JldA=='}}"
#define FROM_FILE(registry) "{'username':'me','password':'s3:cret','serveraddress':'" registry "'}"
#define FROM_HELPER(user) "{'username':'" user "','password':'s3:cret','serveraddress':'" user "'}"

/* Its user name is what it was asked about. */
#define HELPER "printf '{\"Username\":\"%s\",\"Secret\":\"s3:cret\"}' \"$(cat)\""
#define STORE "{'credsStore':'test'}"

static const struct login_case {
    const char *name;
    const char *image;
    const char *config;
    const char *want; /* the login, "" for none or, if refused, part of the message */
    const char *helper;
    bool refused;
    const char *variable; /* DOCKER_AUTH_CONFIG */
} cases[] = {
    { "no file", "r.test/a", NULL, .want = "" },
    { "an empty file", "r.test/a", "\n", .want = "" },
    { "a registry", "r.test/a/b:1", "{" AUTHS("r.test") "}", .want = FROM_FILE("r.test") },
    { "a port", "r:5000/a", "{" AUTHS("r:5000") "}", .want = FROM_FILE("r:5000") },
    { "localhost", "localhost/a", "{" AUTHS("localhost") "}", .want = FROM_FILE("localhost") },
    { "a URL", "r.test/a", "{" AUTHS("https://r.test/v2/") "}", .want = FROM_FILE("r.test") },
    { "another port", "r.test:1/a", "{" AUTHS("r.test") "}", .want = "" },
    { "a longer host", "r.test/a", "{" AUTHS("r.test.other") "}", .want = "" },
    { "an official image", "python:3.12", "{" AUTHS(HUB) "}", .want = FROM_FILE(HUB) },
    { "an account at the Hub", "me/a", "{" AUTHS(HUB) "}", .want = FROM_FILE(HUB) },
    { "the Hub by name", "docker.io/me/a", "{" AUTHS("docker.io") "}", .want = FROM_FILE(HUB) },
    { "the Hub's login stays there", "r.test/a", "{" AUTHS(HUB) "}", .want = "" },
    { "an account is no registry", "me/a", "{" AUTHS("me") "}", .want = "" },
    { "a token, in the URL-safe alphabet", "r.test/a",
      "{'auths':{'r.test':{'identitytoken':'>>>???a'}}}",
      .want = "{'identitytoken':'>>>???a','serveraddress':'r.test'}" },
    { "a store comes before the file", "r.test/a", "{'credsStore':'test'," AUTHS("r.test") "}",
      FROM_HELPER("r.test"), .helper = HELPER },
    { "a helper comes before the store", "r.test/a",
      "{'credsStore':'absent','credHelpers':{'r.test':'test'}}", FROM_HELPER("r.test"),
      .helper = HELPER },
    { "another registry's helper", "r.test/a", "{'credHelpers':{'s.test':'test'}}", "",
      .helper = HELPER },
    { "the Hub's key for a helper", "python", STORE, FROM_HELPER(HUB), .helper = HELPER },
    { "a helper's token", "r.test/a", STORE, "{'identitytoken':'t','serveraddress':'r.test'}",
      .helper = "echo '{\"Username\":\"<token>\",\"Secret\":\"t\"}'" },
    { "a helper with no login", "r.test/a", STORE, "",
      .helper = "echo credentials not found in native keychain; exit 1" },
    { "a helper that fails", "r.test/a", STORE, "exit code 3", HELPER "; exit 3", .refused = true },
    { "a helper that babbles", "r.test/a", STORE, "gave no credentials",
      "echo s3:cret; echo s3:cret >&2", .refused = true },
    { "a missing helper", "r.test/a", STORE, "install docker-credential-test", .refused = true },
    { "a path for a helper", "r.test/a", "{'credsStore':'x/../test'}", "may only", HELPER,
      .refused = true },
    { "a damaged entry", "r.test/a", "{'auths':{'r.test':{'auth':'s3:cret'}}}", "log in again",
      .refused = true },
    { "a damaged file", "r.test/a", "{'s3:cret':1,'s3:cret':2}", "not valid", .refused = true },
    { "the variable", "r.test/a", .want = FROM_FILE("r.test"),
      .variable = "{" AUTHS("r.test") "}" },
    { "the variable comes before a store", "python", STORE, FROM_FILE(HUB), HELPER,
      .variable = "{" AUTHS(HUB) "}" },
    { "the variable is for another registry", "r.test/a", STORE, FROM_HELPER("r.test"), HELPER,
      .variable = "{" AUTHS("s.test") "}" },
    { "an empty variable", "r.test/a", "{" AUTHS("r.test") "}", FROM_FILE("r.test"),
      .variable = "" },
    { "a damaged variable", "r.test/a", .want = "DOCKER_AUTH_CONFIG", .refused = true,
      .variable = "s3:cret" },
    { "a damaged entry in the variable", "r.test/a", .want = "DOCKER_AUTH_CONFIG", .refused = true,
      .variable = "{'auths':{'r.test':{'auth':'s3:cret'}}}" },
};

static void arrange(const struct login_case *c)
{
    become_new_user();
    assert_int_equal(setenv("PATH", ".:/usr/bin:/bin", 1), 0);
    if (c->variable) {
        HW_AUTO_FREE char *json = unquote(c->variable);
        assert_int_equal(setenv("DOCKER_AUTH_CONFIG", json, 1), 0);
    }
    if (c->config)
        put_cli_file(".docker", "config.json", c->config);
    if (c->helper) {
        HW_AUTO_FREE char *script = hw_format("#!/bin/sh\n[ \"$*\" = get ] && %s\n", c->helper);
        put_file("docker-credential-test", script);
        assert_int_equal(chmod("docker-credential-test", 0700), 0);
    }
}

static void assert_login(hw_buf *header, const char *want)
{
    static const char name[] = "X-Registry-Auth: ";
    assert_true(header->size > strlen(name));
    assert_memory_equal(header->data, name, strlen(name));
    char *value = header->data + strlen(name);
    assert_null(strpbrk(value, "+/"));
    for (char *c = value; (c = strpbrk(c, "-_")); c++)
        *c = *c == '-' ? '+' : '/';

    unsigned char login[512] = { 0 };
    assert_true(EVP_DecodeBlock(login, (unsigned char *)value, (int)strlen(value)) > 0);
    HW_AUTO_FREE char *json = unquote(want);
    assert_string_equal((char *)login, json);
}

static void test_header(void **state)
{
    const struct login_case *c = *state;
    arrange(c);
    HW_AUTO_SECRET hw_buf header = { 0 };
    hw_error err = { "" };
    assert_int_equal(hw_credentials_header(c->image, patiently(), &header, &err) < 0, c->refused);
    assert_null(strstr(err.message, "cret"));
    if (c->refused)
        assert_contains(err.message, c->want);
    else if (*c->want)
        assert_login(&header, c->want);
    else
        assert_null(header.data);
    assert_int_equal(scratch_leave(NULL), 0);
}

int main(void)
{
    return RUN_TABLE(test_header, cases);
}
