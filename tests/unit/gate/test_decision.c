/* Nothing but a well-formed yes approves. */
#include "gate/review/review.h"
#include "tools/quoted.h"

#define REQUEST "{'request_id':'r1','kind':'call','arguments':{'amount':890}}"

static const struct answer_case {
    const char *name;
    const char *answer;
    bool approved;
    const char *fault;
} answers[] = {
    { "yes", "{'approved':true}", true, NULL },
    { "no", "{'approved':false}", false, NULL },
    { "null", "{'approved':null}", false, NULL },
    { "yes to this request", "{'approved':true,'request_id':'r1'}", true, NULL },
    { "an unknown remark", "{'approved':true,'ticket':7}", true, NULL },
    { "the request echoed", "{'approved':true,'arguments':{'amount':890}}", true, NULL },
    { "the text true", "{'approved':'true'}", false, "`approved` must be" },
    { "the text false", "{'approved':'false'}", false, "`approved` must be" },
    { "the number one", "{'approved':1}", false, "`approved` must be" },
    { "a bare true", "true", false, "with `approved`" },
    { "a list", "[{'approved':true}]", false, "with `approved`" },
    { "an empty object", "{}", false, "with `approved`" },
    { "a key in capitals", "{'APPROVED':true}", false, "with `approved`" },
    { "yes to another request", "{'approved':true,'request_id':'r2'}", false, "another request" },
    { "an id that is no text", "{'approved':true,'request_id':1}", false, "`request_id` must be" },
    { "a reason that is no text", "{'approved':true,'reason':1}", false, "`reason` must be" },
    { "an edit that is no object", "{'approved':true,'modified_arguments':[1]}", false,
      "`modified_arguments` must be" },
    { "a misspelt edit", "{'approved':true,'modified_args':{'amount':1}}", false, "edits go in" },
    { "an edit in an echo", "{'approved':true,'arguments':{'amount':1}}", false, "edits go in" },
};

static int read_answer(hw_decision *decision, const char *answer, hw_error *err)
{
    HW_AUTO(hw_json) *request = parse_quoted(REQUEST);
    return hw_decision_read(decision, parse_quoted(answer), request, err);
}

static void test_answer(void **state)
{
    const struct answer_case *c = *state;
    __attribute__((cleanup(hw_decision_clear))) hw_decision decision = { 0 };
    hw_error err = { "" };
    assert_int_equal(read_answer(&decision, c->answer, &err), c->fault ? -EINVAL : 0);
    assert_int_equal(decision.approved, c->approved);
    if (c->fault)
        assert_contains(err.message, c->fault);
}

static const struct detail_case {
    const char *name;
    const char *answer;
    const char *want; /* reviewer, reason and edit, with - for none */
} details[] = {
    { "none", "{'approved':true}", "- - -" },
    { "all null", "{'approved':true,'reviewer_id':null,'reason':null,'modified_arguments':null}",
      "- - -" },
    { "all", "{'approved':true,'reviewer_id':'ann','reason':'less','modified_arguments':{'a':1.0}}",
      "ann less {\"a\":1.0}" },
    { "an empty edit is an edit", "{'approved':true,'modified_arguments':{}}", "- - {}" },
};

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static void test_details(void **state)
{
    const struct detail_case *c = *state;
    __attribute__((cleanup(hw_decision_clear))) hw_decision decision = { 0 };
    assert_int_equal(read_answer(&decision, c->answer, NULL), 0);
    HW_AUTO_FREE char *edit =
        decision.modified_arguments ? hw_json_print(decision.modified_arguments) : NULL;
    HW_AUTO_FREE char *got = hw_format("%s %s %s", or_dash(decision.reviewer_id),
                                       or_dash(decision.reason), or_dash(edit));
    assert_string_equal(got, c->want);
}

int main(void)
{
    return RUN_TABLE(test_answer, answers) + RUN_TABLE(test_details, details);
}
