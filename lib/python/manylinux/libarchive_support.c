/* What Debian's libarchive.a would otherwise take from libraries that the wheel does without. */
#include <archive.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

/* From glibc 2.36, where all else in the wheel runs on 2.34. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
void arc4random_buf(void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)buffer + done, size - done, 0);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            abort(); /* as glibc's does, since it cannot report a failure */
    }
}

/* We never write this format, but libarchive's table of formats names it, and it needs libxml2. */
int archive_write_set_format_xar(struct archive *archive)
{
    archive_set_error(archive, ENOTSUP, "this build cannot write xar");
    return ARCHIVE_FATAL;
}
