#include "cmd/hatchway/output/answer.h"

int cli_answer_print(cli_console *console, const cli_arguments *arguments, const char *json,
                     cli_describe_fn *describe, cli_judge_fn *judge)
{
    HW_AUTO(hw_json) *answer = NULL;
    hw_error err;
    int rc = hw_json_parse_text(json, &answer, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);

    if (arguments->values[CLI_OPTION_JSON]) {
        cli_console_print_json(console, json);
    } else {
        HW_AUTO_BUF hw_buf text = { 0 };
        describe(&text, &console->out, answer);
        cli_console_print(console, &console->out, &text);
    }
    return judge ? judge(answer) : CLI_EXIT_OK;
}
