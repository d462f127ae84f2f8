"""Descriptors run out at each step in turn."""

import json
import os
import re
import resource
import shutil
from contextlib import ExitStack, closing
from pprint import pformat

import pytest

from harness.host import wait_until
from harness.operator import CRUN, DOCKER, DOCKER_STREAM, on
from harness.payment import payments
from harness.python import EMBEDDERS, start_python
from harness.service import receive, serving
from harness.tools import APPROVE, recorder

SETTINGS = {
    "tools": {"pay": recorder("payments", effect="irreversible")},
    "approval": {"handler": APPROVE},
}
PROGRAM = "pay(); open('receipt', 'w').write('paid')"
CAUSE = re.compile("Too many open files|out of memory or descriptors")
# The loader and the sanitizers need some too.
FEWEST = 6
PLENTY = 64


def sweeps(*more):
    finer = [(DOCKER, 1), (CRUN, 1), *more]
    cases = [(DOCKER, 7), *(pytest.param(*case, marks=pytest.mark.long) for case in finer)]
    return pytest.mark.parametrize(("backend", "stride"), cases, indirect=["backend"], ids=str)


def check_payment(result, paid):
    """Returns what is wrong, so that one sweep shows every such step."""
    possible = {(): [0], ("ok",): [1], ("unknown",): [0, 1]}.get(tuple(result.outcomes), [0])
    if paid not in possible or len(result.calls) > 1:
        return f"{result.outcomes}, and {paid} payments"
    if result.status != "ok" and not CAUSE.search(result.error["message"]):
        return result.error["message"]
    return None


@sweeps((DOCKER_STREAM, 3))
def test_a_run(hatchway, stride):
    hatchway.configure(**SETTINGS)
    flags = "--input", hatchway.write("invoice", "1").name, "--output=out"
    wrong, codes = {}, []
    for limit in range(FEWEST, PLENTY, stride):
        before = payments(hatchway)
        shutil.rmtree(hatchway.folder / "out", ignore_errors=True)
        hatchway.launcher = ["prlimit", f"--nofile={limit}"]
        finished = hatchway.start(PROGRAM, *flags).finish()
        hatchway.launcher = []
        codes.append(finished.code)
        if finished.raw_stdout:
            wrong[limit] = check_payment(finished.result(), payments(hatchway) - before)
        elif finished.code not in (2, 125) or not CAUSE.search(finished.stderr):
            wrong[limit] = finished.code, finished.stderr
        if left := hatchway.leftovers():
            wrong[limit] = left, finished.stderr
            hatchway.command("gc", *hatchway.backend.flags).expect(0)
        if finished.code == 0:
            break
    assert not any(wrong.values()), pformat(wrong)
    assert 125 in codes
    assert codes[-1] == 0
    assert (hatchway.folder / "out/receipt").read_text() == "paid"
    hatchway.command("audit", "verify").expect(0)


@on(DOCKER, CRUN)
def test_the_soft_limit_is_raised_before_it_is_reached(hatchway):
    finished = start_python(hatchway, EMBEDDERS / "burst.py").finish().expect(0)
    assert json.loads(finished.stdout) == list(range(12))


def open_count(service):
    return len(os.listdir(f"/proc/{service.process.pid}/fd"))


def run_with_only(service, free, limit):
    """Idle clients hold all the other descriptors."""
    with ExitStack() as stack:
        clients = []
        while not clients or open_count(service) < limit - free:
            clients.append(stack.enter_context(closing(service.operator.connect())))
            clients[-1].request("GET", "/healthz")
            clients[-1].getresponse().read()
        body = json.dumps({"code": PROGRAM})
        clients[0].request("POST", "/v1/runs", body, {"Content-Type": "application/json"})
        return receive(clients[0])


@sweeps()
def test_the_service(hatchway, stride):
    with serving(hatchway, server={"request_timeout": "10m"}, **SETTINGS) as service:
        service.operator.run(PROGRAM).expect("ok")
        wait_until(lambda: not hatchway.leftovers(), "the sandbox to go")
        at_rest = open_count(service)
        limit = at_rest + PLENTY
        resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, (limit, limit))

        wrong, statuses = {}, []
        for free in range(0, PLENTY, stride):
            before = payments(hatchway)
            response = run_with_only(service, free, limit)
            statuses.append(response.json()["status"])
            if response.status == 200:
                wrong[free] = check_payment(response.result(), payments(hatchway) - before)
            elif not CAUSE.search(service.log("failure")[-1]["message"]):
                wrong[free] = response.body, service.log("failure")[-1]
            wait_until(lambda: open_count(service) <= at_rest, f"descriptors after {free}")
            if statuses[-1] == "ok":
                break
        assert not any(wrong.values()), pformat(wrong)
        assert statuses[0] != "ok"
        assert statuses[-1] == "ok"

        # More clients than descriptors: the last have to wait, and the service is none the worse.
        with ExitStack() as stack:
            for _ in range(PLENTY + 8):
                stack.enter_context(closing(service.operator.connect())).connect()
            wait_until(lambda: open_count(service) == limit, "the last descriptor")
        wait_until(lambda: open_count(service) <= at_rest, "the clients to go")
        service.operator.run(PROGRAM).expect("ok")
    hatchway.command("audit", "verify").expect(0)
