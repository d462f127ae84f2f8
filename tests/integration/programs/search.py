"""Defines canaries(), which looks all over the sandbox for names that a test has planted."""

import contextlib
import glob
import os
import re

CANARY = re.compile(r"canary-[0-9a-f-]{36}")
# The kernel's own trees, and the standard library, which under gVisor takes seconds to list.
SKIPPED = {"/proc", "/sys", os.path.dirname(os.__file__)}


def in_files():
    for folder, folders, files in os.walk("/"):
        yield from CANARY.findall(" ".join(folders + files))
        folders[:] = [name for name in folders if os.path.join(folder, name) not in SKIPPED]


def in_processes():
    for path in glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline"):
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            yield from CANARY.findall(file.read())


def canaries():
    return {"in files": sorted(set(in_files())), "in processes": sorted(set(in_processes()))}
