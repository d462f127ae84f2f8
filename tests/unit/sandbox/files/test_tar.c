/* Whatever a guest puts in its tar stream, only plain files arrive, and only in the output. */
#include <archive.h>
#include <archive_entry.h>
#include <sys/param.h>

#include "sandbox/files/sink.h"
#include "scratch.h"

typedef struct member_case {
    const char *name;
    const char *path;
    mode_t mode;
    bool sparse;
    const char *outcome;
    int64_t size;
    const char *hard_link, *owner;
} member_case;

static const member_case members[] = {
    { "plain", "d/a", S_IFREG | 0644, .outcome = "[d/a|ok]", .size = 3 },
    { "setuid", "d/a", S_IFREG | 07777, .outcome = "[d/a|ok]", .size = 3 },
    { "at the limit", "a", S_IFREG, .outcome = "[a|ok]", .size = 1000 },
    { "over the limit", "a", S_IFREG, .outcome = "[a|its 1001 bytes", .size = 1001 },
    { "sparse", "a", S_IFREG, .outcome = "[a|its 1000000 bytes", .size = 1000000, .sparse = true },
    { "withheld", "a", S_IFREG, .outcome = "[a|its 5000 bytes", .owner = HW_WITHHELD "5000" },
    { "withheld for no reason", "a", S_IFREG, .outcome = "[a|it cannot be read",
      .owner = HW_WITHHELD "5" },
    { "negative", "a", S_IFREG, .outcome = "[a|its -5 bytes", .owner = HW_WITHHELD "-5" },
    { "parent", "../a", S_IFREG, .outcome = "within", .size = 3 },
    { "parent within", "d/../../a", S_IFREG, .outcome = "within", .size = 3 },
    { "absolute", "/a", S_IFREG, .outcome = "within", .size = 3 },
    { "backslash", "..\\a", S_IFREG, .outcome = "a backslash", .size = 3 },
    { "line break", "a\nb", S_IFREG, .outcome = "control character", .size = 3 },
    { "not UTF-8", "a\xC0\x80", S_IFREG, .outcome = "not UTF-8", .size = 3 },
    { "deep", "a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a", S_IFREG,
      .outcome = "nested too deeply", .size = 3 },
    { "symbolic link", "a", S_IFLNK, .outcome = "[a|it is a link", .size = 0 },
    { "hard link", "a", S_IFREG, .outcome = "[a|it is a link", .hard_link = "b" },
    { "FIFO", "a", S_IFIFO, .outcome = "[a|…regular", .size = 0 },
    { "device", "a", S_IFCHR, .outcome = "[a|…regular", .size = 0 },
};

static la_ssize_t on_write(struct archive *tar, void *bytes, const void *data, size_t size)
{
    (void)tar;
    hw_buf_add(bytes, data, size);
    return (la_ssize_t)size;
}

static void pack(const member_case *c, hw_buf *bytes)
{
    struct archive *tar = archive_write_new();
    (c->sparse ? archive_write_set_format_pax : archive_write_set_format_gnutar)(tar);
    assert_int_equal(archive_write_open(tar, bytes, NULL, on_write, NULL), ARCHIVE_OK);
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, c->path);
    archive_entry_set_mode(header, c->mode);
    archive_entry_set_size(header, c->size);
    archive_entry_set_hardlink(header, c->hard_link);
    archive_entry_set_uname(header, c->owner);
    if (S_ISLNK(c->mode))
        archive_entry_set_symlink(header, "b");
    if (c->sparse)
        archive_entry_sparse_add_entry(header, 0, 3);
    assert_int_equal(archive_write_header(tar, header), ARCHIVE_OK);
    (void)archive_write_data(tar, "abc", (size_t)MIN(c->size, 3));
    archive_entry_free(header);
    archive_write_free(tar);
}

typedef struct feed {
    const hw_buf *bytes;
    size_t at;
} feed;

/* In pieces that fit no block. */
static ssize_t next_piece(void *source, const void **data)
{
    feed *f = source;
    size_t size = MIN(f->bytes->size - f->at, 77);
    *data = f->bytes->data + f->at;
    f->at += size;
    return (ssize_t)size;
}

#define NOT_HANDED_OVER "[.|…hand over…"

static void unpack(const hw_buf *bytes, const char *outcome, size_t rows)
{
    start_afresh();
    HW_AUTO(hw_sink) *sink = NULL;
    assert_int_equal(hw_destination_open(&(hw_destination_options){ .path = "out" }, &sink, NULL),
                     0);
    hw_outputs outputs = new_outputs(sink);
    hw_outputs_from_tar(&outputs, next_piece, &(feed){ bytes, 0 });
    bool holds_no_data = strstr(outcome, "link") || strstr(outcome, "regular");
    assert_int_equal(hw_outputs_finish(&outputs, NULL),
                     outputs.left_out && !holds_no_data ? -EIO : 0);
    bool arrived = outputs.files;
    assert_outputs(&outputs, outcome, rows);
    assert_int_equal(rmdir("out") < 0, arrived);
    assert_int_equal(access("a", F_OK), -1);
}

static void test_member(void **state)
{
    const member_case *c = *state;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    pack(c, &bytes);
    unpack(&bytes, c->outcome, 1);
    struct stat status;
    if (stat("out/d/a", &status) == 0) {
        assert_file("out/d/a", "abc");
        assert_int_equal(status.st_mode & 07022, 0);
    }
}

static void test_a_file_that_is_cut_short_does_not_arrive(void **state)
{
    (void)state;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    pack(&(member_case){ .path = "b", .mode = S_IFREG, .size = 900 }, &bytes);
    hw_buf_resize(&bytes, 1000);
    unpack(&bytes, NOT_HANDED_OVER, 2);
}

static void test_headers_are_bounded(void **state)
{
    (void)state;
    static char path[100000];
    memset(path, 'a', sizeof path - 1);
    HW_AUTO_BUF hw_buf bytes = { 0 };
    pack(&(member_case){ .path = path, .mode = S_IFREG }, &bytes);
    unpack(&bytes, NOT_HANDED_OVER "too much", 1);
}

static void test_nonsense(void **state)
{
    (void)state;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_buf_printf(&bytes, "%02000d", 1);
    unpack(&bytes, NOT_HANDED_OVER "damaged", 1);
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_file_that_is_cut_short_does_not_arrive),
        cmocka_unit_test(test_headers_are_bounded),
        cmocka_unit_test(test_nonsense),
    };
    return RUN_TABLE(test_member, members) + cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return in_scratch_folder(run);
}
