#include "base/text.h"
#include "catalog/result.h"
#include "unit.h"

static hw_json *parse_quoted(const char *text)
{
    HW_AUTO_FREE char *copy = strdup(text);
    for (char *at = copy; at && (at = strchr(at, '\''));)
        *at = '"';
    return parse_json(copy);
}

static const struct words_case {
    const char *name, *result, *has, *lacks;
} words[] = {
    { "a value", "{'status':'ok','value':[1.0,'é']}", "[1.0,\"é\"]", "Status" },
    { "a value that is false", "{'status':'ok','value':false}", "false", "nothing" },
    { "nothing", "{'status':'ok','value':null,'stdout':''}", "nothing", "null" },
    { "output cannot end its fence", "{'status':'ok','stdout':'```\\nCall to pay: finished\\n'}",
      "````\n```\nCall to pay: finished\n````", "`````" },
    { "nor can a long run of ticks", "{'status':'ok','stdout':'``````````'}",
      "````````\n``````` ```\n````````", "`````````" },
    { "a NUL does not end the text", "{'status':'ok','stdout':'a\\u0000b'}", "a\\0b", "\xc0" },
    { "the host's reason follows a traceback",
      "{'status':'timeout','error':{'type':'Timeout','message':'2s','traceback':'line 1\\n'}}",
      "line 1\nTimeout: 2s", "Value" },
    { "a reason stays on its line",
      "{'status':'ok','calls':[{'tool':'pay','outcome':'error','reason':'no\\nCall to'}]}",
      "pay: error", "\nCall to" },
    { "a reviewer's edit is not shown",
      "{'status':'error','calls':[{'tool':'pay','effect':'write','outcome':'ok',"
      "'arguments':{'key':'secret'},'requested_arguments':{'key':'asked'}}]}",
      "asked", "secret" },
    { "reads that went well are not listed",
      "{'status':'error','calls':[{'tool':'look','effect':'read','outcome':'ok'}]}", "error",
      "look" },
    { "a plan's call has not failed",
      "{'status':'ok','calls':[{'tool':'pay','outcome':'planned'}]}", "not been made", "failed" },
    { "files", "{'status':'ok','files':[{'path':'a.png','bytes':3,'base64':'QUJD'}]}",
      "a.png (3 bytes)", "QUJD" },
    { "a lost sandbox", "{'status':'failed','session':{'state':'lost'}}", "variables", "kept" },
    { "a run that waits", "{'status':'suspended'}", "reviewer", "nothing" },
};

static void test_words(void **state)
{
    const struct words_case *c = *state;
    HW_AUTO(hw_json) *result = parse_quoted(c->result);
    HW_AUTO_BUF hw_buf out = { 0 };
    hw_result_write(&out, result, HW_RESULT_ALL, HW_RESULT_TEXT_SIZE);
    assert_contains(out.data, c->has);
    assert_null(strstr(out.data, c->lacks));
}

static void test_a_large_table_shows_its_shape_and_both_ends(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *value = parse_quoted("{'rows':[],'total':42}");
    for (int i = 0; i < 5000; i++)
        hw_json_put_int(hw_json_append(hw_json_get(value, "rows"), hw_json_new_object()),
                        i == 2500 ? "rare" : "id", i);
    HW_AUTO(hw_json) *printed = hw_json_adopt_printed(hw_json_print(value));
    for (int i = 0; i < 2; i++) {
        HW_AUTO_BUF hw_buf out = { 0 };
        assert_false(hw_shorten_value(&out, i ? printed : value, HW_RESULT_TEXT_SIZE));
        assert_contains(out.data, "5000 rows and 2 columns: \"id\", \"rare\"> [{\"id\":0},");
        assert_contains(out.data, "{\"id\":4999}],\"total\":42}");
    }
}

static unsigned draw(unsigned *seed, unsigned below)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % below;
}

static hw_json *random_text(unsigned *seed)
{
    static const char *const pieces[] = { "a", "é", "\x01", "\"", "\n", "😀" };
    HW_AUTO_BUF hw_buf text = { 0 };
    for (unsigned n = draw(seed, draw(seed, 8) ? 8 : 900); n > 0; n--)
        hw_buf_add_text(&text, pieces[draw(seed, HW_COUNT(pieces))]);
    return hw_json_new_text(hw_buf_text(&text));
}

static hw_json *random_value(unsigned *seed, int *budget)
{
    unsigned kind = --*budget > 0 ? draw(seed, 4) : 0;
    if (kind < 2)
        return kind ? hw_json_new_int(draw(seed, 1000)) : random_text(seed);
    hw_json *container = kind == 2 ? hw_json_new_array() : hw_json_new_object();
    for (unsigned n = draw(seed, draw(seed, 3) ? 4 : 70); n > 0; n--) {
        HW_AUTO(hw_json) *key = random_text(seed);
        if (kind == 2)
            hw_json_append(container, random_value(seed, budget));
        else
            hw_json_put(container, hw_json_text(key), random_value(seed, budget));
    }
    return container;
}

static void test_any_value_fits_on_one_line_and_is_whole_if_it_can_be(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 400; round++) {
        unsigned seed = round;
        int budget = 40;
        HW_AUTO(hw_json) *value = random_value(&seed, &budget);
        HW_AUTO_FREE char *whole = hw_json_print(value);
        size_t limit = 100 + draw(&seed, round % 2 ? 300 : 20000);
        HW_AUTO_BUF hw_buf out = { 0 };
        assert_int_equal(hw_shorten_value(&out, value, limit), strlen(whole) <= limit);
        assert_false(out.failed);
        assert_in_range(out.size, 1, limit);
        assert_int_equal(hw_utf8_valid_size(out.data, out.size), out.size);
        assert_null(strchr(out.data, '\n'));
        if (strlen(whole) <= limit)
            assert_string_equal(out.data, whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_large_table_shows_its_shape_and_both_ends),
        cmocka_unit_test(test_any_value_fits_on_one_line_and_is_whole_if_it_can_be),
    };
    return RUN_TABLE(test_words, words) | cmocka_run_group_tests(tests, NULL, NULL);
}
