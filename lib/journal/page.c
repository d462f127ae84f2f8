#include "journal/page.h"

#include "journal/audit.h"
#include "journal/reader.h"

#define PAGE_BYTES ((size_t)4 << 20)
/* So much is read sooner than searched. */
#define NEAR_BYTES 65536

static int read_seq(const hw_reader *reader, int64_t *seq, hw_error *err)
{
    HW_AUTO(hw_json) *record = NULL;
    if (hw_json_parse(reader->line, reader->size, HW_JSON_FOREIGN, &record, NULL) == -ENOMEM)
        return hw_fail_memory(err);
    *seq = hw_json_int(hw_json_get(record, "seq"), 0);
    if (*seq > 0)
        return 0;
    return hw_fail(err, -EBADMSG,
                   "a line of %s is not a record; `hatchway audit verify` names the fault",
                   reader->file.text);
}

/* Moves to the first line that starts after `offset`, or to the file's first if that is 0. */
static int open_at(hw_reader *reader, size_t file, int64_t offset, hw_error *err)
{
    int rc = hw_reader_confine(reader, file, offset, INT64_MAX, err);
    if (rc == 0 && offset > 0)
        rc = hw_reader_next(reader, err);
    return rc < 0 ? rc : 0;
}

/* An offset for open_at() that is shortly before the first record above `after`. */
static int find_offset(const hw_snapshot *files, size_t file, int64_t after, int64_t *out,
                       hw_error *err)
{
    HW_AUTO_READER hw_reader whole = hw_reader_of(files);
    int rc = open_at(&whole, file, 0, err);
    int64_t low = 0;
    for (int64_t high = whole.end; rc == 0 && high - low > NEAR_BYTES;) {
        HW_AUTO_READER hw_reader reader = hw_reader_of(files);
        int64_t middle = low + (high - low) / 2;
        int64_t seq = INT64_MAX;
        rc = open_at(&reader, file, middle, err);
        if (rc == 0 && (rc = hw_reader_next(&reader, err)) > 0)
            rc = read_seq(&reader, &seq, err);
        if (seq <= after)
            low = middle;
        else
            high = middle;
    }
    *out = low;
    return rc;
}

typedef struct page {
    hw_json *records;
    int64_t last_seq, room;
    size_t bytes;
} page;

/* Returns 1 if a record is left over. */
static int add_file(page *p, const hw_snapshot *files, size_t file, hw_error *err)
{
    HW_AUTO_READER hw_reader reader = hw_reader_of(files);
    int64_t offset = 0;
    int rc = p->bytes ? 0 : find_offset(files, file, p->last_seq, &offset, err);
    if (rc == 0)
        rc = open_at(&reader, file, offset, err);
    while (rc == 0 && (rc = hw_reader_next(&reader, err)) > 0) {
        int64_t seq = 0;
        rc = read_seq(&reader, &seq, err);
        if (rc < 0 || (!p->bytes && seq <= p->last_seq))
            continue;
        if (p->room == 0 || (p->bytes && p->bytes + reader.size > PAGE_BYTES))
            return 1;
        hw_json_append(p->records, hw_json_new_printed(reader.line));
        p->bytes += reader.size;
        p->last_seq = seq;
        p->room--;
    }
    return rc;
}

int hw_journal_page(const char *dir, int64_t after, int64_t limit, hw_json **out, hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    HW_AUTO(hw_json) *body = hw_json_new_object();
    page p = { hw_json_put(body, "records", hw_json_new_array()), after, limit, 0 };
    const hw_snapshot *files = &view.files;
    int rc = hw_view_open(&view, dir, NULL, err);
    /* A rotated file is named after its last record. */
    for (size_t file = 0; rc == 0 && file <= files->rotated_count; file++)
        if (file == files->rotated_count || files->rotated[file] > after)
            rc = add_file(&p, files, file, err);
    if (rc < 0)
        return rc;
    hw_json_put(body, "next", rc ? hw_json_new_int(p.last_seq) : hw_json_new_null());
    *out = HW_TAKE(body);
    return 0;
}
