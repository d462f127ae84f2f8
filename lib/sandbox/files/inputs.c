#include "sandbox/files/sink.h"

#include <fcntl.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "sandbox/files/entry.h"

#define MAX_WARNINGS 10
#define MOST_NESTED_LINKS 8
#define MAX_PATH_SHOWN 150
#define SHAPES "each must be a path, {\"name\", \"path\"} or {\"name\", \"base64\"}"

typedef struct named_input {
    const char *path, *base64;
    char *name;
    hw_json *row; /* of the manifest, or NULL */
    size_t position;
} named_input;

typedef struct input_list {
    named_input *items;
    size_t count;
} input_list;

typedef struct sending {
    hw_inputs_transfer *transfer;
    const input_list *list;
    hw_json *names; /* so far, as keys */
    unsigned warnings;
    const char *name, *root; /* of the input that is being sent: its name, and its real path */
    unsigned links;          /* that are being followed */
} sending;

static int blame(const char *path, int rc, hw_error *err)
{
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_text_escape(&shown, path, hw_utf8_whole_size(path, strnlen(path, MAX_PATH_SHOWN)),
                   HW_ESCAPE_LINE);
    return hw_wrap(err, rc, "%s", hw_buf_text(&shown));
}

static int send_entry(hw_inputs_transfer *transfer, const hw_entry *entry, hw_error *err)
{
    if (transfer->count >= transfer->limits->max_count)
        return hw_fail(err, -E2BIG,
                       "the inputs hold more than %lld files and folders; raise "
                       "sandbox.files.max_count",
                       (long long)transfer->limits->max_count);
    if (entry->size > transfer->limits->max_input_bytes - transfer->bytes)
        return hw_fail(err, -EFBIG, "the inputs are over %s in all; raise sandbox.files.max_input",
                       hw_size_text(transfer->limits->max_input_bytes).text);
    transfer->count++;
    transfer->bytes += entry->size;
    return transfer->sink ? transfer->sink->add(transfer->sink, entry, err) : 0;
}

/* ---- SQLite databases in WAL mode ---- */

#define SQLITE_MAGIC "SQLite format 3"
#define SQLITE_READ_VERSION_AT 19
#define SQLITE_WAL_VERSION 2

static bool is_wal_header(const char *data, size_t size)
{
    return size > SQLITE_READ_VERSION_AT && memcmp(data, SQLITE_MAGIC, sizeof SQLITE_MAGIC) == 0 &&
           data[SQLITE_READ_VERSION_AT] == SQLITE_WAL_VERSION;
}

static bool is_wal_database(int fd)
{
    char header[SQLITE_READ_VERSION_AT + 1];
    return pread(fd, header, sizeof header, 0) == sizeof header &&
           is_wal_header(header, sizeof header);
}

/* Whether `name` will be sent anyway. `beside` is what a walk found in the same folder, or NULL. */
static bool is_given(const sending *s, const char *name, const hw_found *beside)
{
    if (beside)
        return faccessat(beside->parent_fd, strrchr(name, '/') + 1, F_OK, 0) == 0;
    for (size_t i = 0; i < s->list->count; i++)
        if (strcmp(s->list->items[i].name, name) == 0)
            return true;
    return false;
}

/* Sends it empty if `path` is NULL, or there is no such file. */
static int send_wal_file(sending *s, const char *name, const char *path, hw_error *err)
{
    HW_AUTO_FD int fd =
        path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    struct stat status = { .st_mode = S_IFREG };
    if (fd >= 0 ? fstat(fd, &status) < 0 : path && errno != ENOENT)
        return hw_fail_errno(err, "it cannot be read");
    const char *fault = S_ISREG(status.st_mode) ? hw_entry_path_fault(name) : "it is not a file";
    if (fault)
        return hw_fail(err, -EINVAL, "%s", fault);
    hw_entry entry = { name, S_IFREG, status.st_size, hw_read_descriptor, &fd };
    const char *nothing = "";
    if (fd < 0)
        entry = (hw_entry){ name, S_IFREG, 0, hw_read_memory, (void *)&nothing };
    return send_entry(s->transfer, &entry, err);
}

/*
 * In a read-only folder, SQLite opens such a database only if its two other files are there. The
 * log has the latest commits, so it comes along from beside `real_path`, unless that is NULL. The
 * index is empty: SQLite rebuilds it in memory.
 */
static int send_wal_files(sending *s, const char *name, const char *real_path,
                          const hw_found *found, hw_error *err)
{
    HW_AUTO_FREE char *index = hw_format("%s-shm", name);
    HW_AUTO_FREE char *log = hw_format("%s-wal", name);
    HW_AUTO_FREE char *log_path = real_path ? hw_format("%s-wal", real_path) : NULL;
    if (!index || !log || (real_path && !log_path))
        return hw_fail_memory(err);
    int rc = is_given(s, index, found) ? 0 : send_wal_file(s, index, NULL, err);
    if (rc == 0 && !is_given(s, log, found))
        rc = send_wal_file(s, log, log_path, err);
    return rc < 0 ? hw_wrap(err, rc, "its write-ahead log") : 0;
}

/* ---- Files, folders and links ---- */

static int send_path(sending *s, const char *name, const char *path, const hw_found *link,
                     hw_error *err);

static bool is_within(const char *path, const char *folder)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

/* Sends what the link leads to, under the link's name. */
static int send_link(sending *s, const hw_found *found, hw_error *err)
{
    HW_AUTO_FREE char *link = hw_format("%s%s", s->root, found->path + strlen(s->name));
    HW_AUTO_FREE char *target = link ? realpath(link, NULL) : NULL;
    if (!target)
        return hw_fail_errno(err, "it is a link that cannot be followed");
    if (!is_within(target, s->root))
        return hw_fail(err, -EINVAL,
                       "it is a link that leads out of its folder; remove it, or give its target "
                       "as an input of its own");
    if (is_within(link, target) || s->links >= MOST_NESTED_LINKS)
        return hw_fail(err, -EINVAL, "it is a link that leads round in a circle");
    const char *fault = hw_entry_path_fault(found->path);
    if (fault)
        return hw_fail(err, -EINVAL, "%s", fault);
    s->links++;
    int rc = send_path(s, found->path, target, found, err);
    s->links--;
    return rc;
}

static int send_found(void *context, const hw_found *found, hw_error *err)
{
    sending *s = context;
    mode_t mode = found->status.st_mode;
    if (S_ISLNK(mode)) {
        int rc = send_link(s, found, err);
        return rc < 0 && s->links == 0 ? blame(found->path, rc, err) : rc;
    }
    /* A program would take the rest for all that there is. */
    if (found->fault && (S_ISREG(mode) || S_ISDIR(mode) || mode == 0))
        return blame(found->path, hw_fail(err, -EINVAL, "%s", found->fault), err);
    if (found->fault) {
        if (s->transfer->events && s->warnings++ < MAX_WARNINGS)
            hw_events_say(s->transfer->events, "warning", "input/%s is left out: %s%s", found->path,
                          found->fault,
                          s->warnings == MAX_WARNINGS ? " (others will not be named)" : "");
        return 0;
    }
    HW_AUTO_FD int fd = -1;
    hw_entry entry = { .path = found->path, .mode = S_IFDIR };
    int rc = S_ISREG(found->status.st_mode) ? hw_found_open(found, &fd, &entry, err) : 0;
    if (rc == 0)
        rc = send_entry(s->transfer, &entry, err);
    if (rc == 0 && fd >= 0 && is_wal_database(fd))
        rc = send_wal_files(s, found->path, NULL, found, err);
    return rc < 0 ? blame(found->path, rc, err) : 0;
}

/* `link` is what led to it within a folder, or NULL. */
static int send_path(sending *s, const char *name, const char *path, const hw_found *link,
                     hw_error *err)
{
    HW_AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hw_fail_errno(err, "it cannot be read");
    if (hw_entry_type_fault(status.st_mode))
        return hw_fail(err, -EINVAL, "%s", hw_entry_type_fault(status.st_mode));

    bool is_folder = S_ISDIR(status.st_mode);
    hw_entry entry = { name, status.st_mode, is_folder ? 0 : status.st_size, hw_read_descriptor,
                       &fd };
    int rc = send_entry(s->transfer, &entry, err);
    if (rc == 0 && !is_folder && is_wal_database(fd))
        return send_wal_files(s, name, link ? path : s->root, link, err);
    hw_walk walk = {
        .visit = send_found,
        .context = s,
        .prefix = name,
        .names_left = 2 * s->transfer->limits->max_count,
        .deadline = s->transfer->deadline,
    };
    return rc == 0 && is_folder ? hw_walk_run(&walk, fd, err) : rc;
}

static int send_base64(sending *s, const char *name, const char *text, hw_error *err)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    if (!hw_base64_decode(&bytes, text))
        return bytes.failed ? hw_fail_memory(err) : hw_fail(err, -EINVAL, "it is not base64");
    const char *next = bytes.data;
    hw_entry entry = { name, S_IFREG, (int64_t)bytes.size, hw_read_memory, (void *)&next };
    int rc = send_entry(s->transfer, &entry, err);
    return rc == 0 && is_wal_header(bytes.data, bytes.size)
               ? send_wal_files(s, name, NULL, NULL, err)
               : rc;
}

/* The last component as it was written; for "." and "..", that of the folder that they mean. */
static char *name_of(const char *path)
{
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end);
    const char *name = slash ? slash + 1 : path;
    size_t size = (size_t)(path + end - name);
    HW_AUTO_FREE char *real = size <= 2 && strspn(name, ".") == size ? realpath(path, NULL) : NULL;
    return real ? strdup(strrchr(real, '/') + 1) : strndup(name, size);
}

/* `names` holds true for a folder that other inputs may be put in. */
static int claim_name(sending *s, const char *name, bool is_folder, hw_error *err)
{
    const char *fault = hw_entry_path_fault(name);
    if (!*name)
        fault = "it needs a name";
    else if (hw_json_get(s->names, name))
        fault = "another input has the same name; give their folders instead, or rename one";
    if (fault)
        return hw_fail(err, -EINVAL, "%s", fault);
    return hw_json_add(s->names, name, hw_json_new_bool(is_folder)) ? 0 : hw_fail_memory(err);
}

/* Sends each folder on the way to `name`, the first time that it is met. */
static int send_parents(sending *s, char *name, hw_error *err)
{
    int rc = 0;
    for (char *slash = strchr(name, '/'); rc == 0 && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool is_new = !hw_json_is_true(hw_json_get(s->names, name));
        if (is_new)
            rc = claim_name(s, name, true, err);
        if (is_new && rc == 0)
            rc = send_entry(s->transfer, &(hw_entry){ .path = name, .mode = S_IFDIR }, err);
        *slash = '/';
    }
    return rc;
}

static int send_named(sending *s, char *name, const char *path, const char *base64, hw_error *err)
{
    if (path && strchr(name, '/'))
        return hw_fail(err, -EINVAL, "it needs a name, without a slash");
    int rc = send_parents(s, name, err);
    if (rc < 0 || (!path && !*base64 && *name && name[strlen(name) - 1] == '/'))
        return rc;
    rc = claim_name(s, name, false, err);
    if (rc < 0)
        return rc;
    if (!path)
        return send_base64(s, name, base64, err);
    HW_AUTO_FREE char *root = realpath(path, NULL);
    s->name = name;
    s->root = root ? root : path; /* which then cannot be opened either, or is no folder */
    rc = send_path(s, name, path, NULL, err);
    s->name = s->root = NULL;
    return rc;
}

static void input_list_clear(input_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].name);
    free(list->items);
}

static int add_input(input_list *list, const hw_json *input, hw_json *manifest, hw_error *err)
{
    const char *path = hw_json_get_text(input, "path", hw_json_text(input));
    const char *base64 = hw_json_get_text(input, "base64", NULL);
    const char *given = hw_json_get_text(input, "name", NULL);
    if (!hw_json_text(input) && !(given && (path || base64) && hw_json_count(input) == 2))
        return hw_fail(err, -EINVAL, SHAPES);
    char *name = given ? strdup(given) : name_of(path);
    if (!name)
        return hw_fail_memory(err);
    hw_json *row = hw_json_append(manifest, hw_json_new_object());
    hw_json_put_text(row, "name", name);
    list->items[list->count] = (named_input){ path, base64, name, row, list->count };
    list->count++;
    return 0;
}

static int rank(char c)
{
    return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

/* As a walk of one folder that held them all would meet them. */
static int by_path(const void *a, const void *b)
{
    const named_input *x = a;
    const named_input *y = b;
    size_t i = 0;
    while (x->name[i] && x->name[i] == y->name[i])
        i++;
    return rank(x->name[i]) - rank(y->name[i])
               ?: (x->position > y->position) - (x->position < y->position);
}

static int send_input(sending *s, const named_input *input, hw_error *err)
{
    int64_t before = s->transfer->bytes;
    int rc = send_named(s, input->name, input->path, input->base64, err);
    if (rc < 0)
        return blame(input->path ?: input->name, rc, err);
    hw_json_put_int(input->row, "bytes", s->transfer->bytes - before);
    return 0;
}

/*
 * Sorted, since a folder in the sandbox lists its entries by when they were made, and a run that is
 * continued from a copy of its inputs must see the same order.
 */
int hw_inputs_send(const hw_json *inputs, hw_inputs_transfer *transfer, hw_error *err)
{
    HW_AUTO(hw_json) *names = hw_json_new_object();
    __attribute__((cleanup(input_list_clear)))
    input_list list = { .items = calloc(hw_json_count(inputs) + 1, sizeof *list.items) };
    if (!list.items)
        return hw_fail_memory(err);
    int rc = 0;
    HW_JSON_EACH (input, inputs)
        rc = rc < 0 ? rc : add_input(&list, input, transfer->manifest, err);
    qsort(list.items, list.count, sizeof *list.items, by_path);
    sending s = { .transfer = transfer, .list = &list, .names = names };
    for (size_t i = 0; rc == 0 && i < list.count; i++)
        rc = send_input(&s, &list.items[i], err);
    return rc;
}
