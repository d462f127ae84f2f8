"""Forks, is interrupted inside a tool that never ends, and exits with everything open."""

import os
import sys
import threading
import warnings
from pathlib import Path

from hatchway import ClosedError, Hatchway

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)


def stuck():
    Path("stuck").touch()
    threading.Event().wait()


hw = Hatchway([stuck])
session = hw.session()
session.run("x = 42")

if os.fork() == 0:
    try:
        hw.run("1")
    except ClosedError as error:
        print(error)
    print(Hatchway().run("1 + 1").value)
    sys.exit()  # its exit handlers must leave the parent's sandbox alone
os.wait()

try:
    hw.run("stuck()")
except KeyboardInterrupt:
    print("interrupted")
print(session.run("x").value)
