"""Defines fill(), for tests that append a use of it."""

import errno
import os


def fill(path, most_mib):
    """Writes to a file until that fails. Returns the error's name, and the MiB written."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT)
    for written in range(most_mib):
        try:
            os.write(descriptor, bytes(1 << 20))
        except OSError as error:
            return [errno.errorcode[error.errno], written]
    return ["no limit", most_mib]
