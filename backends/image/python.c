#include "backends/image/python.h"

#include "base/os/file.h"
#include "base/os/process.h"

#define OLDEST_MINOR 9
#define MAX_OUTPUT ((size_t)1 << 30)
#define CURE "install python3 (3.9 or later), or set sandbox.image to an image that has it"

int hw_python_find(char **out, hw_error *err)
{
    int rc = hw_path_find_program("python3", getenv("PATH"), NULL, out, err);
    if (rc == -ENOENT)
        return hw_fail(err, rc, "there is no python3 on PATH to build the image from; " CURE);
    return rc;
}

static int run(const char *const *argv, const char *input, hw_deadline deadline, hw_buf *out,
               hw_error *err)
{
    const hw_process_spec spec = {
        .argv = argv,
        .input = input,
        .input_size = input ? strlen(input) : 0,
        .output_limit = MAX_OUTPUT,
    };
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    int rc = hw_process_run(&spec, deadline, &result, err);
    if (rc < 0)
        return rc;
    if (result.exit_code != 0 || result.output_cut) {
        /* The last line of a traceback is the one that names the cause. */
        const char *errors = hw_buf_text(&result.errors);
        const char *last = strstr(errors, "Traceback") ? strrchr(errors, '\n') : NULL;
        return hw_fail(err, -ENOEXEC, "%.600s", last ? last + 1 : *errors ? errors : "it failed");
    }
    *out = result.output;
    result.output = (hw_buf){ 0 };
    return 0;
}

/* -I -S: neither the working folder, PYTHON* variables nor installed packages have any say. */
static int run_script(const char *python, const char *name, const char *input, hw_deadline deadline,
                      hw_buf *out, hw_error *err)
{
    const char *script = hw_embedded_find(hw_image_scripts, name)->text;
    const char *const argv[] = { python, "-I", "-S", "-B", "-Xutf8", "-c", script, NULL };
    return run(argv, input, deadline, out, err);
}

/* An old Python cannot even parse our scripts, so its version is asked for after a failure. */
static int check_version(const char *launcher, hw_deadline deadline, hw_error *err)
{
    static const char lead[] = "Python 3.";
    HW_AUTO_BUF hw_buf answer = { 0 };
    (void)run((const char *const[]){ launcher, "-V", NULL }, NULL, deadline, &answer, NULL);
    const char *version = hw_buf_text(&answer);
    if (strncmp(version, lead, strlen(lead)) == 0 &&
        strtol(version + strlen(lead), NULL, 10) < OLDEST_MINOR)
        return hw_fail(err, -ENOTSUP, "%s is %.*s, which is too old; " CURE, launcher,
                       (int)strcspn(version, "\n"), version);
    return 0;
}

int hw_python_install(const char *launcher, const char *folder, const char *const *packages,
                      hw_deadline deadline, hw_buf *out, hw_error *err)
{
    /* No -S here: pip is an installed package. */
    const char *script = hw_embedded_find(hw_image_scripts, "install.py")->text;
    const char *const head[] = { launcher, "-I", "-B", "-Xutf8", "-c", script, folder };
    size_t count = 0;
    while (packages[count])
        count++;
    HW_AUTO_FREE const char **argv = calloc(HW_COUNT(head) + count + 1, sizeof *argv);
    if (!argv)
        return hw_fail_memory(err);
    memcpy(argv, head, sizeof head);
    memcpy(argv + HW_COUNT(head), packages, count * sizeof *argv);

    int rc = run(argv, NULL, deadline, out, err);
    if (rc == -ENOEXEC && check_version(launcher, deadline, err) < 0)
        return -ENOTSUP;
    return rc < 0 ? hw_wrap(err, rc, "cannot install sandbox.packages") : 0;
}

int hw_python_survey(const char *launcher, const char *installed, hw_deadline deadline,
                     hw_json **out, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = run_script(launcher, "survey.py", installed, deadline, &text, err);
    if (rc == -ETIMEDOUT || rc == -ECANCELED || rc == -ENOMEM)
        return hw_wrap(err, rc, "cannot survey %s", launcher);

    HW_AUTO(hw_json) *manifest = NULL;
    if (rc == 0 && (hw_json_parse(hw_buf_text(&text), text.size, NULL, &manifest, NULL) < 0 ||
                    !hw_json_get_text(manifest, "interpreter", NULL)))
        rc = hw_fail(err, -ENOEXEC, "it did not answer as Python would");
    if (rc < 0 && check_version(launcher, deadline, err) < 0)
        return -ENOTSUP;
    if (rc < 0)
        return hw_wrap(err, -ENOEXEC, "cannot build the image from %s; repair or " CURE, launcher);
    *out = HW_TAKE(manifest);
    return 0;
}

int hw_python_compile(const hw_json *manifest, hw_deadline deadline, hw_buf *out, hw_error *err)
{
    HW_AUTO_FREE char *input = hw_json_print(manifest);
    if (!input)
        return hw_fail_memory(err);
    const char *python = hw_json_get_text(manifest, "interpreter", "");
    int rc = run_script(python, "bytecode.py", input, deadline, out, err);
    return rc < 0 ? hw_wrap(err, rc, "cannot compile the image's sources with %s", python) : 0;
}
