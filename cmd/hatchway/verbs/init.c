#include <fcntl.h>
#include <sys/stat.h>

#include "base/embedded.h"
#include "base/os/file.h"
#include "base/text.h"
#include "cmd/hatchway/common/verb.h"

extern const hw_embedded cli_templates[];

static int open_folder(const char *path, int *out_fd, hw_error *err)
{
    /* hw_dir_create() makes private folders, so it gets only what a plain mkdir cannot do. */
    if (mkdir(path, 0777) < 0 && errno != EEXIST) {
        int rc = hw_dir_create(path, err);
        if (rc < 0)
            return rc;
    }
    *out_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *out_fd < 0 ? hw_fail_errno(err, "cannot use the folder %s", path) : 0;
}

static int check_vacant(int folder_fd, hw_error *err)
{
    struct stat status;
    for (const hw_embedded *file = cli_templates; file->name; file++)
        if (fstatat(folder_fd, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            return hw_fail(err, -EEXIST,
                           "%s already exists, so nothing was written; move it away, or name "
                           "another folder: hatchway init DIR",
                           file->name);
    return 0;
}

static int write_file(int folder_fd, const hw_embedded *file, hw_error *err)
{
    HW_AUTO_FD int fd =
        openat(folder_fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return hw_fail_errno(err, "cannot create %s", file->name);
    if (hw_fd_write_all(fd, file->text, file->size) == 0 && close(hw_fd_take(&fd)) == 0)
        return 0;
    int rc = hw_fail_errno(err, "cannot write %s", file->name);
    (void)unlinkat(folder_fd, file->name, 0);
    return rc;
}

/* All or nothing, so that a second attempt does not trip over the first. */
static int write_files(int folder_fd, hw_error *err)
{
    for (size_t i = 0; cli_templates[i].name; i++) {
        int rc = write_file(folder_fd, &cli_templates[i], err);
        if (rc < 0) {
            while (i-- > 0)
                (void)unlinkat(folder_fd, cli_templates[i].name, 0);
            return rc;
        }
    }
    return 0;
}

static void announce(cli_console *console, const char *folder)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    for (const hw_embedded *file = cli_templates; file->name; file++)
        hw_buf_printf(&text, "wrote %s\n", file->name);
    hw_buf_add_text(&text, "\nNext");
    if (folder) {
        hw_buf_add_text(&text, ", in ");
        hw_text_escape_line(&text, folder);
    }
    hw_buf_add_text(&text, ": hatchway run example.py\n");
    cli_console_print(console, &console->out, &text);
}

static int init(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO_FD int folder_fd = -1;
    hw_error err;
    int rc = open_folder(arguments->operand ? arguments->operand : ".", &folder_fd, &err);
    if (rc == 0)
        rc = check_vacant(folder_fd, &err);
    if (rc == 0)
        rc = write_files(folder_fd, &err);
    if (rc < 0)
        return cli_console_fail(console, -EINVAL, &err);
    announce(console, arguments->operand);
    return CLI_EXIT_OK;
}

const cli_verb cli_verb_init = {
    .name = "init",
    .operand = "DIR",
    .summary = "write a configuration, two tools and an example program",
    .details = "Writes hatchway.yaml, tools.py and example.py into DIR, or the working folder.\n"
               "If any of them exists, nothing is written.",
    .main = init,
};
