"""What the standard library says of the sandbox is true of it."""

import os

import pytest

from harness.host import program
from harness.operator import CLUSTER, for_an_ordinary_user

EXPECTED = {
    "emptied": True,
    "replace": "late",
    "replace in a child": "1",
    "scripts": ["ran", "ran"],
    "mktemp": True,
    "room": "done",
    "copy": ["input", "out"],
    "libraries": ["libm.so.6", None],
    "online": 1,
    "manager": 7,
    "fifo": "piped",
    "services": [80, "https"],
    "protocols": 6,
    "types": "sheet",
    "system": ["Linux", True],
    "locale": ["C.UTF-8", "UTF-8"],
    "processors": [1, 1, 1, 1],
    "pickled": True,
    "user": ["sandbox"],
    "ids": [0, 0],
    "home": ["/tmp", "/tmp"],
    "host": ["sandbox", "sandbox", "self"],
    "localhost": "localhost",
}


def answers(operator):
    result = operator.run(program("surroundings"), "--set=sandbox.workspace=16MiB").expect("ok")
    assert ([file["path"] for file in result.files], result.files_left_out) == (["out"], [])
    return result.value


def check(seen, *unlike):
    assert {**seen, **dict.fromkeys(unlike)} == {**EXPECTED, **dict.fromkeys(unlike)}


def test_answers(hatchway):
    # A pod that is offline may open no IP socket.
    check(answers(hatchway), *(["host"] if CLUSTER else []))


@pytest.mark.not_on_pods(reason="a pod's uid does not depend on the operator")
@for_an_ordinary_user
def test_answers_under_an_ordinary_user(hatchway):
    hatchway.become_ordinary_user()
    seen = answers(hatchway)
    if (hatchway.backend.name, hatchway.backend.runtime) == ("oci", "runc"):  # its uid is 0
        assert seen["user"] == ["root", "sandbox"]
        check(seen, "user", "ids")
    else:
        check(seen)


def test_processors_follow_the_limit_up_to_the_hosts(cli):
    code = "import os; os.cpu_count(), len(os.sched_getaffinity(0))"
    most = [min(2, os.cpu_count()), min(2, len(os.sched_getaffinity(0)))]
    assert cli.value_of(code, "--set=sandbox.cpus=1.5") == most


def test_the_temporary_folder_can_be_chosen(cli):
    cli.configure(sandbox={"env": {"TMPDIR": "/tmp"}})
    assert cli.value_of("import os, tempfile; tempfile.gettempdir(), os.listdir()") == [
        "/tmp",
        ["input"],
    ]
