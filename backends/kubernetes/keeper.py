"""A pod's first process. It only waits: for the launcher, and then for the launcher's end."""

import ctypes
import os
import signal
import socket
import sys
import time
from contextlib import suppress

PR_SET_DUMPABLE = 4


def leave(*_: object) -> None:
    with suppress(OSError):
        os.kill(-1, signal.SIGKILL)
    with suppress(OSError):  # any process may write there, and the pod's status would quote it
        os.truncate("/dev/termination-log", 0)
    os._exit(0)


# This process has the program's uid but not its filter, so /proc/1/mem would be a way out.
if os.getpid() != 1 or ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
    sys.exit("cannot put the first process out of the program's reach")
signal.signal(signal.SIGTERM, leave)
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # reaps orphans

with suppress(OSError, ValueError):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0hatchway-keeper")
        listener.listen()
        listener.settimeout(int(sys.argv[1]))
        caller = listener.accept()[0]
    with caller:
        launcher = int(caller.recv(32))
    while True:
        os.kill(launcher, 0)
        time.sleep(0.25)
leave()
