#include "backends/engine/client.h"

#include <string.h>

#include "base/digest.h"
#include "base/os/process.h"

/* Docker Hub's logins are filed under this, and every other registry's under its host. */
#define HUB_KEY "https://index.docker.io/v1/"

#define LOGINS_VARIABLE "DOCKER_AUTH_CONFIG"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HELPER_CHARACTERS CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789-._"
#define HELPER_HAS_NONE "credentials not found in native keychain"
#define HELPER_TOKEN_USER "<token>"
/* A helper may wait for someone to unlock a keyring. */
#define HELPER_TIMEOUT_MS 120000
#define MAX_HELPER_OUTPUT ((size_t)1 << 20)

static bool is_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

static bool is_hub(const char *host, size_t size)
{
    return is_word(host, size, "docker.io") || is_word(host, size, "index.docker.io");
}

/* The first part of a name is a registry only if it could not be an account at Docker Hub. */
static char *registry_of(const char *image)
{
    size_t size = strcspn(image, "/");
    bool is_host = image[size] == '/' &&
                   (strcspn(image, ".:" CAPITALS) < size || is_word(image, size, "localhost"));
    return is_host && !is_hub(image, size) ? strndup(image, size) : strdup(HUB_KEY);
}

/* Older clients wrote a URL as the key, and other tools write "docker.io". */
static bool key_means(const char *key, const char *registry)
{
    const char *scheme_end = strstr(key, "://");
    const char *host = scheme_end ? scheme_end + 3 : key;
    size_t size = strcspn(host, "/");
    return is_hub(host, size) ? strcmp(registry, HUB_KEY) == 0 : is_word(host, size, registry);
}

static const hw_json *find_entry(const hw_json *entries, const char *registry)
{
    const hw_json *exact = hw_json_get(entries, registry);
    if (exact || !hw_json_is(entries, HW_JSON_OBJECT))
        return exact;
    HW_JSON_EACH (entry, entries)
        if (key_means(hw_json_key(entry), registry))
            return entry;
    return NULL;
}

static void put_unless_empty(hw_json *login, const char *key, const char *text)
{
    if (*text)
        hw_json_put_text(login, key, text);
}

/* `encoded` is the base64 of "user:password". */
static int decode_pair(const char *encoded, hw_json *login, hw_error *err)
{
    HW_AUTO_SECRET hw_buf plain = { 0 };
    bool decoded = hw_base64_decode_lines(&plain, encoded);
    char *colon = decoded ? strchr(hw_buf_text(&plain), ':') : NULL;
    if (!colon)
        return hw_fail(err, -EIO, "its entry in Docker's config.json is damaged; log in again");
    *colon = '\0';
    hw_json_put_text(login, "username", plain.data);
    hw_json_put_text(login, "password", colon + 1);
    return 0;
}

static int read_entry(const hw_json *entry, hw_json *login, hw_error *err)
{
    static const char *const keys[] = { "username", "password", "identitytoken", "registrytoken" };
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        put_unless_empty(login, keys[i], hw_json_get_text(entry, keys[i], ""));
    const char *pair = hw_json_get_text(entry, "auth", "");
    return *pair ? decode_pair(pair, login, err) : 0;
}

/* Nothing that a helper prints is quoted, since a confused one may print the secret. */
static int read_answer(const char *program, const hw_process_result *result, hw_json *login,
                       hw_error *err)
{
    const char *output = hw_buf_text(&result->output);
    if (result->exit_code != 0 && strstr(output, HELPER_HAS_NONE))
        return 0;
    HW_AUTO(hw_json) *answer = NULL;
    if (result->exit_code == 0)
        (void)hw_json_parse_text(output, &answer, NULL);
    const char *secret = hw_json_get_text(answer, "Secret", NULL);
    if (!secret)
        return hw_fail(err, -EIO,
                       "%s gave no credentials (exit code %d); to see why, run `%s get` with the "
                       "registry on its standard input",
                       program, result->exit_code, program);

    const char *user = hw_json_get_text(answer, "Username", "");
    bool is_token = strcmp(user, HELPER_TOKEN_USER) == 0;
    put_unless_empty(login, "username", is_token ? "" : user);
    put_unless_empty(login, is_token ? "identitytoken" : "password", secret);
    return 0;
}

static int ask_helper(const char *helper, const char *registry, hw_deadline deadline,
                      hw_json *login, hw_error *err)
{
    /* With a slash in it, the name would lead away from the PATH. */
    if (helper[strspn(helper, HELPER_CHARACTERS)] != '\0')
        return hw_fail(err, -EIO,
                       "the name of a credential helper may only have letters, digits and . _ -; "
                       "correct credsStore or credHelpers in Docker's config.json");
    HW_AUTO_FREE char *program = hw_format("docker-credential-%s", helper);
    if (!program)
        return hw_fail_memory(err);
    hw_process_spec spec = {
        .argv = (const char *[]){ program, "get", NULL },
        .input = registry,
        .input_size = strlen(registry),
        .output_limit = MAX_HELPER_OUTPUT,
    };
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    int rc = hw_process_run(&spec, hw_deadline_within(deadline, HELPER_TIMEOUT_MS), &result, err);
    if (rc == 0)
        rc = read_answer(program, &result, login, err);
    else if (rc == -ENOENT)
        rc = hw_wrap(err, -EIO, "install %s, or take it out of Docker's config.json", program);
    hw_secret_clear(&result.output);
    return rc;
}

/* The variable has the form of config.json, of which the CLI takes only "auths" from it. */
static int read_variable(const char *registry, hw_json *login, hw_error *err)
{
    const char *text = getenv(LOGINS_VARIABLE);
    if (!text || !*text)
        return 0;
    HW_AUTO(hw_json) *config = NULL;
    if (hw_json_parse_text(text, &config, NULL) < 0 || !hw_json_is(config, HW_JSON_OBJECT))
        return hw_fail(err, -EIO, LOGINS_VARIABLE " is not a JSON object; correct or unset it");
    if (read_entry(find_entry(hw_json_get(config, "auths"), registry), login, NULL) < 0)
        return hw_fail(err, -EIO,
                       "its \"auth\" in " LOGINS_VARIABLE " is not the base64 of USER:PASSWORD");
    return 0;
}

/* In the CLI's order: the variable, the registry's own helper, the general one, the file itself. */
static int find_login(const char *registry, hw_deadline deadline, hw_json *login, hw_error *err)
{
    int rc = read_variable(registry, login, err);
    if (rc < 0 || hw_json_count(login) > 0)
        return rc;
    HW_AUTO(hw_json) *config = NULL;
    rc = hw_cli_file_read("config.json", &config, err);
    /* A service account's HOME is often missing or closed, and a public image needs neither. */
    if (rc < 0)
        return rc == -ENOENT || rc == -ENOTDIR || rc == -EACCES ? 0 : rc;

    const char *helper = hw_json_text(find_entry(hw_json_get(config, "credHelpers"), registry));
    if (!helper)
        helper = hw_json_get_text(config, "credsStore", "");
    if (*helper)
        return ask_helper(helper, registry, deadline, login, err);
    return read_entry(find_entry(hw_json_get(config, "auths"), registry), login, err);
}

/* The engine wants the URL-safe alphabet with padding, and takes anything else for no login. */
static void write_header(hw_buf *header, const hw_json *login)
{
    HW_AUTO_SECRET hw_buf text = { 0 };
    hw_json_write(&text, login);
    hw_buf_add_text(header, "X-Registry-Auth: ");
    hw_base64_encode(header, hw_buf_text(&text), text.size);
    header->failed |= text.failed;
    for (char *c = header->data; c && (c = strpbrk(c, "+/")); c++)
        *c = *c == '+' ? '-' : '_';
}

int hw_credentials_header(const char *image, hw_deadline deadline, hw_buf *header, hw_error *err)
{
    HW_AUTO_FREE char *registry = registry_of(image);
    HW_AUTO(hw_json) *login = hw_json_new_object();
    if (!registry || !login)
        return hw_fail_memory(err);
    int rc = find_login(registry, deadline, login, err);
    if (rc < 0)
        return hw_wrap(err, rc, "the login for %s", registry);
    if (hw_json_count(login) > 0) {
        hw_json_put_text(login, "serveraddress", registry);
        write_header(header, login);
    }
    return header->failed || !hw_json_is_whole(login) ? hw_fail_memory(err) : 0;
}
