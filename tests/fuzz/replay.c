/* Stands in for libFuzzer: runs the target once on each file, or on each file of a folder. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "base/os/file.h"
#include "fuzz.h"

static bool was_selected[UINT8_MAX + 1];

static int replay(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    (void)status, (void)at;
    if (kind == FTW_D)
        return 0;
    HW_AUTO_BUF hw_buf text = { 0 };
    HW_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(hw_fd_read_all(fd, path, 1 << 20, &text, NULL) == 0 && text.size > 0);
    /* With nothing behind it, so that a read past its end shows. */
    HW_AUTO_FREE uint8_t *exact = malloc(text.size);
    CHECK(exact);
    memcpy(exact, text.data, text.size);
    (void)fprintf(stderr, "%s\n", path);
    was_selected[exact[0]] = true;
    return LLVMFuzzerTestOneInput(exact, text.size);
}

int main(int argc, char **argv)
{
    HW_AUTO_FREE char *path = argc == 2 ? realpath(argv[1], NULL) : NULL;
    struct stat status;
    if (!path || stat(path, &status) < 0) {
        (void)fprintf(stderr, "usage: %s FILE|FOLDER\n", argv[0]);
        return 2;
    }
    LLVMFuzzerInitialize(&argc, &argv);
    CHECK(nftw(path, replay, 16, 0) == 0);
    /* A folder of seeds must reach every parser. */
    for (const fuzz_parser *parser = fuzz_parsers; parser->run; parser++)
        CHECK(!S_ISDIR(status.st_mode) || was_selected[(uint8_t)parser->selector]);
    return 0;
}
