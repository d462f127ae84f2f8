"""A real terminal, with a command running on it."""

import fcntl
import os
import select
import termios

from harness.host import wait_until
from harness.operator import check_for_sanitizer_report

PROMPT = "Approve? [y/N] "


def _take_terminal(descriptor):
    return lambda: fcntl.ioctl(descriptor, termios.TIOCSCTTY, 0)


class Terminal:
    def __init__(self, operator, arguments, **streams):
        """Streams that are not named are the terminal."""
        self._received = b""
        self._master, device = os.openpty()
        termios.tcsetwinsize(device, (40, 120))
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], device) | streams
        self.process = operator.spawn(
            operator.binary, *arguments, preexec_fn=_take_terminal(device), **streams
        )
        self._device = device

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)
        os.close(self._device)

    @property
    def screen(self):
        """Everything written so far, control sequences included."""
        while select.select([self._master], [], [], 0)[0]:
            self._received += os.read(self._master, 65536)
        return self._received.decode(errors="replace")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def wait_for_prompt(self, number=1):
        def is_asking():
            screen = self.screen
            assert self.process.poll() is None, screen
            return screen.endswith(PROMPT) and screen.count(PROMPT) >= number

        wait_until(is_asking, "the prompt")

    def finish(self):
        """Returns the exit code."""
        # Reading the screen keeps the command from blocking on a full terminal.
        wait_until(lambda: self.screen is not None and self.process.poll() is not None, "the end")
        check_for_sanitizer_report(self.process.returncode, self.screen)
        return self.process.returncode
