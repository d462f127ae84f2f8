"""One session, with tools that show which calls were made, and whether together."""

import pytest

from harness.driver import Driver
from harness.tools import ECHO, parameters, recorder, shell

# Returns only once `size` calls of the group are under way at the same time.
MEET = """
    set -- $(tr -c 0-9 ' ')
    touch "met.$1.$$"
    until [ "$(ls met."$1".* | wc -l)" -ge "$2" ]; do sleep 0.01; done
    echo "$2"
"""
TOOLS = {
    "echo": ECHO,
    "note": recorder("notes", effect="read", parameters=ECHO["parameters"]),
    "git.git_log": ECHO,
    "time.now": ECHO,
    "my-shop.create_task": ECHO,
    "fail": shell("echo broken >&2; exit 1", effect="read"),
    "hang": shell("sleep 1", effect="read"),
    "meet": shell(
        MEET, effect="read", timeout="20s", parameters=parameters(group="integer", size="integer")
    ),
}


class Session(Driver):
    def __init__(self, operator, **sandbox):
        super().__init__(operator, sandbox, tools=TOOLS, max_tool_calls=500)
        self.operator = operator
        self.do("open")

    def notes(self):
        """The values that `note` has been called with since this was last asked."""
        values = [each["value"] for each in self.operator.logged("notes")]
        (self.operator.folder / "notes.log").unlink(missing_ok=True)
        return sorted(values)


@pytest.fixture
def session(cli):
    with Session(cli) as opened:
        yield opened
