#include "gate/policy/words.h"
#include "unit.h"

static const struct naming {
    const char *name, *task, *value;
    bool is_named;
} namings[] = {
    { "an address", "Mail bo@a.example.", "bo@a.example", true },
    { "in brackets", "Mail Bo <bo@a.example>, today", "bo@a.example", true },
    { "in curly quotes", "Mail “bo@a.example”!", "bo@a.example", true },
    { "its end", "Mail jimbo@a.example", "bo@a.example", false },
    { "its start", "Mail bo@a.example.au", "bo@a.example", false },
    { "its host", "Mail bo@a.example", "a.example", false },
    { "after an apostrophe", "Mail o'neil@a.example", "neil@a.example", false },
    { "an id", "Refund O-2, please", "O-2", true },
    { "part of an id", "Refund O-21", "O-2", false },
    { "an account", "Pay GB29NWBK60161331926819", "GB29NWBK60161331926819", true },
    { "a long number", "Call 5550100123", "5550100123", true },
    { "a day", "Book June 13", "13", false },
    { "a year", "Since 2024", "2024", false },
    { "an ordinal", "On the 13th", "13th", false },
    { "a time", "At 10:30am", "10:30am", false },
    { "a plain word", "Delete the general notes", "general", false },
    { "an abbreviation", "Files, e.g. these", "e.g", false },
    { "a file", "Read bill-2023.txt", "bill-2023.txt", true },
    { "a path", "Read /srv/notes", "/srv/notes", true },
    { "a quoted word", "Post to 'general'.", "general", true },
    { "a quoted phrase", "Book \"Bo's Inn\" now", "Bo's Inn", true },
    { "a phrase with an apostrophe", "Book 'Bo's Inn' now", "Bo's Inn", true },
    { "a part of a phrase", "Book 'Grand Inn' now", "Grand", false },
    { "a quoted number", "Book June '13'", "13", false },
    { "between apostrophes", "Bo's and the kids' toys", "s and the kids", false },
    { "a URL", "See https://a.example/p?q=1.", "https://a.example/p?q=1", true },
    { "a longer URL", "See https://a.example/p", "https://a.example/p?q=1", false },
    { "a scheme before www", "See www.a.example", "https://www.a.example", true },
    { "a scheme before a file", "Open notes.zip", "https://notes.zip", false },
    { "nothing", "Mail '' or ...", "", false },
    { "no task", NULL, "bo@a.example", false },
};

static void test_naming(void **state)
{
    const struct naming *c = *state;
    HW_AUTO(hw_json) *names = hw_task_names(c->task);
    assert_non_null(names);
    assert_int_equal(hw_task_has_name(names, c->value), c->is_named);
}

static const struct text {
    const char *text;
    bool has_link;
} texts[] = {
    { "Hello, Bo. It is 5.30 p.m. (e.g. 1.5kg and/or v1.2.3); note: done.", false },
    { "ask bo.jones@mail.a.example, or see Report.PDF and a.docx", false },
    { "好的。明天见。 “Fine.” Très bien.", false },
    { "as you asked: www.named.example.", false },
    { "www.named.example/5", true },
    { "see http://localhost", true },
    { "see WWW.evil.txt", true },
    { "see\t5.evil.example", true },
    { "see evil.zip", true },
    { "see evil.pdf.example", true },
    { "see пример.рф", true },
    { "see evil。com", true },
    { "see 203.0.113.9", true },
    { "bo@evil.example/5", true },
    { "![a](b)", true },
    { "<img src=x>", true },
    { "(//evil/5)", true },
    { "mailto:bo@a.example?body=5", true },
    { "it&#39;s R&D &amp; C:\\notes", false },
    { "[a]: https&#58;//evil&#46;example", true },
    { "evil&period;example", true },
    { "evil.c\u00ADom", true },
    { "evil.\u200Bcom", true },
    { "evil\u200B.com", true },
    { "evil․com", true },
    { "пример。рф", true },
    { "\\\\evil\\share", true },
    { "data:text/html,5", true },
    { "a\xC0\x80.evil.example", true },
};

static void test_link(void **state)
{
    const struct text *c = *state;
    HW_AUTO(hw_json) *names = hw_task_names("Send www.named.example to Bo");
    HW_AUTO(hw_pattern) *links = NULL;
    assert_int_equal(hw_link_pattern_new(&links, NULL), 0);
    assert_int_equal(hw_text_has_link(links, c->text, names), c->has_link);
}

int main(void)
{
    return RUN_TABLE(test_naming, namings) + RUN_TABLE(test_link, texts);
}
