"""Defines fill() and litter(), for tests that append a use of them."""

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


def litter(folder, most):
    """Makes empty files until that fails. Returns the error's name, and how many it made."""
    for made in range(most):
        try:
            os.close(os.open(f"{folder}/.{made:0200}", os.O_CREAT))
        except OSError as error:
            return [errno.errorcode[error.errno], made]
    return ["no limit", most]
