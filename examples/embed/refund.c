/* A tool and a reviewer in C: the program's refund is made only if you answer y. */
#include <hatchway.h>
#include <stdio.h>

static const char definition[] = "{\"effect\": \"irreversible\"}";
static const char program[] = "refund(order='O-1002', amount=890)";

static void refund(hw_call *call, void *ledger)
{
    fprintf((FILE *)ledger, "refunded %s\n", hw_call_arguments(call));
    hw_call_return(call, "\"done\"");
}

static void review(hw_review *request, void *answers)
{
    fprintf(stderr, "%s\nApprove? [y/N] ", hw_review_request(request));
    int yes = fgetc((FILE *)answers) == 'y';
    hw_review_decide(request, yes ? "{\"approved\": true}" : "{\"approved\": false}");
}

int main(void)
{
    hw_error err;
    hw_settings *settings = NULL;
    hw_runtime *runtime = NULL;
    char *result = NULL;

    int failed = hw_settings_new(&settings, &err) ||
                 hw_settings_add_tool(settings, "refund", definition, refund, stdout, &err);
    if (!failed)
        hw_settings_set_reviewer(settings, review, stdin);
    failed = failed || hw_runtime_new(settings, &runtime, &err) ||
             hw_runtime_run(runtime, program, NULL, NULL, &result, &err);
    fprintf(failed ? stderr : stdout, "%s\n", failed ? err.message : result);

    hw_free(result);
    hw_runtime_free(runtime);
    hw_settings_free(settings);
    return failed;
}
