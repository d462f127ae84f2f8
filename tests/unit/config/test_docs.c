/* Holds docs/configuration.md and the table of settings to each other. */
#include "config/table.h"
#include "config/units.h"
#include "fixture.h"

/* Only the rows of settings start so; the page's other tables start with plain words. */
#define ROW_START "\n| `"

typedef struct page {
    hw_buf text;
    size_t rows; /* that the table accounts for */
} page;

static void read_page(hw_buf *text)
{
    assert_ok(hw_file_read(CHECKOUT "/docs/configuration.md", HW_MIB, text, &err));
}

static size_t count(const char *text, const char *part)
{
    size_t found = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        found++;
    return found;
}

static int scale_of(const hw_field_kind *kind)
{
    if (kind == &hw_kind_cost || kind == &hw_kind_cost_limit)
        return HW_COST_SCALE;
    return kind == &hw_kind_milli ? 3 : 0;
}

static void add_range(hw_buf *cell, const hw_field *field)
{
    HW_AUTO(hw_json) *min = hw_json_new_fixed(field->min, scale_of(field->kind));
    HW_AUTO(hw_json) *max = hw_json_new_fixed(field->max, scale_of(field->kind));
    hw_quantity (*spell)(int64_t) = field->kind == &hw_kind_size ? hw_size_text : hw_duration_text;
    if (field->kind == &hw_kind_size || field->kind == &hw_kind_duration)
        hw_buf_printf(cell, "%s to %s |", spell(field->min).text, spell(field->max).text);
    else
        hw_buf_printf(cell, "%s to %s |", hw_json_digits(min), hw_json_digits(max));
}

static void add_choices(hw_buf *cell, const hw_field *field)
{
    const char *separator = "";
    for (const hw_choice *choice = field->choices; choice->name; choice++) {
        hw_buf_printf(cell, "%s`%s`", separator, choice->name);
        separator = ", ";
    }
    hw_buf_add_text(cell, " |");
}

/* A row is: key, default, values, meaning. */
static void check_row(page *p, const hw_field *field, const char *key)
{
    HW_AUTO_BUF hw_buf row = { 0 };
    hw_buf_printf(&row, ROW_START "%s` | ", key);
    if (field->fallback)
        hw_buf_printf(&row, "`%s` | ", field->fallback);
    else
        hw_buf_add_text(&row, field->required ? "required | " : "| ");
    if (field->max)
        add_range(&row, field);
    if (field->choices)
        add_choices(&row, field);
    if (!strstr(hw_buf_text(&p->text), hw_buf_text(&row)))
        fail_msg("the page has no row that starts:%s", hw_buf_text(&row));
    p->rows++;
}

static const char *entry_mark(const hw_field *field)
{
    const hw_field_kind *kind = field->kind;
    if (kind == &hw_kind_tools || kind == &hw_kind_servers || kind == &hw_kind_lookups ||
        kind == &hw_kind_sinks || kind == &hw_kind_prices)
        return ".NAME";
    bool is_list = kind == &hw_kind_rules || kind == &hw_kind_reviewers ||
                   kind == &hw_kind_guards || kind == &hw_kind_totals;
    return is_list ? "[]" : "";
}

static void check_fields(page *p, const hw_field *fields, const char *prefix)
{
    for (const hw_field *field = fields; field->key; field++) {
        HW_AUTO_FREE char *key = hw_format("%s%s", prefix, field->key);
        HW_AUTO_FREE char *inner = hw_format("%s%s.", key, entry_mark(field));
        bool is_repeat = false, is_alias = false;
        for (const hw_field *earlier = fields; earlier < field; earlier++) {
            is_repeat |= strcmp(earlier->key, field->key) == 0;
            is_alias |= field->fields && earlier->fields == field->fields && !field->offset;
        }
        if (!is_repeat && (!field->fields || field->fallback || is_alias))
            check_row(p, field, key);
        if (field->fields && !is_alias)
            check_fields(p, field->fields, inner);
    }
}

static void test_page_matches_table(void **state)
{
    (void)state;
    page p = { 0 };
    read_page(&p.text);
    check_fields(&p, hw_config_fields, "");
    assert_int_equal(count(hw_buf_text(&p.text), ROW_START), p.rows);
    hw_buf_clear(&p.text);
}

static void test_examples_are_valid(void **state)
{
    (void)state;
    static const char fence[] = "```yaml\n";
    HW_AUTO_BUF hw_buf text = { 0 };
    read_page(&text);
    assert_true(count(hw_buf_text(&text), fence) > 0);
    for (const char *at = strstr(hw_buf_text(&text), fence); at; at = strstr(at, fence)) {
        at += strlen(fence);
        HW_AUTO_FREE char *yaml = strndup(at, (size_t)(strstr(at, "```") - at));
        HW_AUTO(hw_config) *config = load_config(yaml);
        assert_true(hw_json_count(config->tree) > 0);
    }
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_page_matches_table),
        cmocka_unit_test(test_examples_are_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    /* The variables that the examples name. */
    return setenv("SHOP_TOKEN", "x", 1) || setenv("REGION", "x", 1) || in_scratch_folder(run);
}
