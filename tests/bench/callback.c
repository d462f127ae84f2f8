/* Runs a program that has one callback tool, `echo`, and prints the run's result. */
#include <hatchway.h>
#include <stdio.h>

static void echo(hw_call *call, void *user_data)
{
    (void)user_data;
    hw_call_return(call, hw_call_arguments(call));
}

static const char definition[] =
    "{\"effect\": \"read\", \"parameters\": {\"type\": \"object\","
    " \"properties\": {\"number\": {\"type\": \"integer\"}}, \"required\": [\"number\"]}}";

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s SETTINGS_JSON PROGRAM_TEXT\n", argv[0]);
        return 2;
    }

    hw_error err = { 0 };
    hw_settings *settings = NULL;
    hw_runtime *runtime = NULL;
    char *result = NULL;
    int failed = hw_settings_new(&settings, &err) || hw_settings_merge(settings, argv[1], &err) ||
                 hw_settings_add_tool(settings, "echo", definition, echo, NULL, &err) ||
                 hw_runtime_new(settings, &runtime, &err) ||
                 hw_runtime_run(runtime, argv[2], NULL, NULL, &result, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    else
        puts(result);

    hw_free(result);
    hw_runtime_free(runtime);
    hw_settings_free(settings);
    return failed;
}
