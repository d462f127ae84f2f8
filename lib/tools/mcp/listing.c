#include "tools/mcp/listing.h"

#include <string.h>
#include <sys/param.h>

#define MAX_TOOLS 10000
#define MAX_BYTES ((size_t)64 << 20)
/* Runs that follow each other closely share one listing. */
#define SHORTEST_TTL_MS 1000
#define LONGEST_TTL_MS INT64_C(86400000)
/* For a server that names no time, and promises no notice either. */
#define QUIET_TTL_MS 60000

typedef struct listing {
    hw_json *tools;
    hw_json *cursor; /* of the next page; NULL after the last */
    size_t count, bytes, values;
    int64_t ttl_ms;
} listing;

static void listing_clear(listing *l)
{
    hw_json_free(l->tools);
    hw_json_free(l->cursor);
}

/* Only what bears on a call, so that a new icon is not a changed tool. */
static hw_json *essentials_of(hw_json *tool)
{
    static const char *const keys[] = { "name",        "title",        "description",
                                        "inputSchema", "outputSchema", "annotations" };
    hw_json *kept = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        if (hw_json_type_of(hw_json_get(tool, keys[i])) > HW_JSON_NULL)
            hw_json_add(kept, keys[i], hw_json_take(tool, keys[i]));
    return kept;
}

static const char *first_name(const hw_json *tools)
{
    return hw_json_get_text(hw_json_first(tools), "name", "");
}

/* An empty cursor is a cursor, but some servers mean the end by it, and then start over. */
static bool starts_over(const listing *l, const hw_mcp_exchange *page, const hw_json *tools)
{
    const char *cursor = hw_json_text(hw_json_get_path(page->request, "params.cursor"));
    return cursor && !*cursor && strcmp(first_name(tools), first_name(l->tools)) == 0;
}

static int take_page(listing *l, hw_mcp_link *link, const hw_mcp_exchange *page, hw_error *err)
{
    const hw_json *result = page->answer.result;
    const hw_json *tools = hw_json_get(result, "tools");
    if (!hw_json_is(tools, HW_JSON_ARRAY))
        return hw_fail(err, -EPROTO, "its answer to tools/list has no list of tools");
    if (starts_over(l, page, tools))
        return 0;
    l->count += MAX(hw_json_count(tools), 1); /* so that empty pages end too */
    l->bytes += page->response_size;
    l->values += hw_json_count_values(tools);
    if (l->count > MAX_TOOLS || l->bytes > MAX_BYTES || l->values > HW_JSON_MAX_VALUES)
        return hw_fail(err, -E2BIG,
                       "its list of tools does not end within %d tools, %s and %d JSON values",
                       MAX_TOOLS, hw_size_text((int64_t)MAX_BYTES).text, HW_JSON_MAX_VALUES);
    HW_JSON_EACH (tool, tools)
        hw_json_append(l->tools, essentials_of(tool));

    int64_t unnamed = link->announces_changes || link->revision->stateless ? 0 : QUIET_TTL_MS;
    l->ttl_ms = MIN(l->ttl_ms, hw_json_int(hw_json_get(result, "ttlMs"), unnamed));
    if (hw_json_get_text(result, "nextCursor", NULL))
        l->cursor = hw_json_take((hw_json *)result, "nextCursor");
    return 0;
}

static int fetch_page(listing *l, hw_mcp_link *link, hw_deadline deadline, hw_error *err)
{
    hw_json *params = hw_json_new_object();
    if (l->cursor)
        hw_json_put(params, "cursor", HW_TAKE(l->cursor));
    HW_AUTO_EXCHANGE hw_mcp_exchange page = { .method = "tools/list", .deadline = deadline };
    int rc = hw_mcp_link_fetch(link, params, &page, err);
    /* It is asked even so, because some servers have tools and forget to declare them. */
    if (page.answer.kind == HW_RPC_ERROR && !link->has_tools)
        return 0;
    return rc < 0 ? rc : take_page(l, link, &page, err);
}

int hw_mcp_list_tools(hw_mcp_link *link, hw_deadline deadline, hw_json **tools, int64_t *ttl_ms,
                      hw_error *err)
{
    __attribute__((cleanup(listing_clear)))
    listing l = { .tools = hw_json_new_array(), .ttl_ms = LONGEST_TTL_MS };
    do {
        int rc = fetch_page(&l, link, deadline, err);
        if (rc < 0)
            return rc;
    } while (l.cursor);
    if (!hw_json_is_whole(l.tools))
        return hw_fail_memory(err);
    *tools = HW_TAKE(l.tools);
    *ttl_ms = MAX(l.ttl_ms, SHORTEST_TTL_MS);
    return 0;
}
