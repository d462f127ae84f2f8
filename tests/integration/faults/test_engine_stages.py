"""The engine dies, restarts, hangs or talks rubbish at each stage of a run, through a proxy."""

import shutil
import signal

import pytest

from harness.driver import Driver
from harness.engine_proxy import POINTS
from harness.host import PATIENCE, wait_until
from harness.operator import DOCKER, DOCKER_STREAM
from harness.payment import PAID_BY, QUIET_STAGES, Payment, payments, proxied, wait_for_clean_up

pytestmark = pytest.mark.not_on_pods(reason="stands in front of Docker")

REQUESTS = ["version", "info", "image", "create", "events", "attach", "start", "removal"]
STAGES = [*REQUESTS, "boot", "input", *QUIET_STAGES, "output"]
assert {*STAGES, "sweep"} == {*POINTS, *QUIET_STAGES}


def stages(names, quick=()):
    """Only over `stream` do files pass through the engine."""
    return pytest.mark.parametrize(
        ("stage", "backend"),
        [
            pytest.param(
                name,
                DOCKER_STREAM if name in ("input", "output") else DOCKER,
                id=name,
                marks=[] if name in quick else [pytest.mark.long],
            )
            for name in names
        ],
        indirect=["backend"],
    )


@pytest.fixture
def proxy(hatchway):
    with proxied(hatchway) as proxy:
        yield proxy


@pytest.fixture
def payment(hatchway, proxy, stage):
    return Payment(hatchway, proxy, stage)


def finish(payment, process):
    """A tool that is under way may end. A reviewer's yes comes only after the run's end."""
    if payment.stage == "call":
        payment.operator.resume()
    finished = process.finish()
    payment.operator.resume()
    return finished


def check(payment, finished, words, status="failed"):
    assert payment.proxy.struck.is_set(), finished.stderr
    result = finished.result()
    if payment.stage == "removal":
        result.expect("ok")
        assert (payment.operator.folder / "out/receipt").read_text() == "paid"
        assert finished.stderr.count("remove the container") == 1
        assert words in finished.stderr
    else:
        assert words in result.expect(status).error["message"]
    assert payments(payment.operator) == (payment.stage in PAID_BY)
    payment.proxy.recover()
    payment.check_resume(result)


@stages(STAGES, quick=["start", "approval", "call", "output"])
def test_engine_dies(payment):
    check(payment, finish(payment, payment.start(payment.proxy.die)), "engine")


@stages(["create", "start", "removal"], quick=["create"])
def test_engine_dies_between_acting_and_answering(payment):
    check(payment, finish(payment, payment.start(payment.proxy.die, served=True)), "engine")


@stages(["create", "attach", "boot", "input", "call", "output"])
def test_engine_is_back_at_once(payment):
    """It has dropped every connection, but the run itself can remove its container."""
    finished = finish(payment, payment.start(payment.proxy.drop_connections))
    check(payment, finished, "engine")


@pytest.mark.slow
@stages(STAGES)
def test_engine_hangs(payment):
    operator = payment.operator
    # On a busy machine a healthy engine can miss a short deadline, at an earlier stage.
    for seconds in (2, 6, 18):
        flags = f"--set=sandbox.engine_timeout={seconds}", f"--timeout={3 * seconds}"
        process = payment.start(payment.proxy.hang, *flags)
        operator.resume()
        finished = process.finish()
        if payment.proxy.struck.is_set() and (payment.stage != "removal" or finished.code == 0):
            break
        payment.proxy.recover()
        shutil.rmtree(operator.folder)
        operator.folder.mkdir()

    assert payment.proxy.struck.is_set(), finished.stderr
    result = finished.result()
    assert payment.proxy.host in finished.stderr + finished.stdout
    assert "within" in finished.stderr + finished.stdout
    if payment.stage == "removal":
        result.expect("ok")
    else:
        result.expect("timeout" if payment.stage in QUIET_STAGES else "failed")
        assert "engine" in result.error["message"]
    assert payments(operator) == (payment.stage in (*PAID_BY, "approval"))
    payment.proxy.recover()
    payment.proxy.wait_until_idle()
    payment.check_resume(result)


RUBBISH = {
    "not HTTP": b"\x00\xffSSH-2.0\r\n\r\n",
    "torn": b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"Id":',
    "not JSON": b"HTTP/1.1 200 OK\r\n\r\n<html>",
    "not an object": b"HTTP/1.1 200 OK\r\n\r\n[]",
    "an error": b'HTTP/1.1 500 Oops\r\n\r\n{"message": "out of \\u001b[2Jluck"}',
}


@stages(["version", "info", "image", "create", "events", "attach", "start"])
def test_engine_answers_rubbish(hatchway, proxy, stage):
    # These answers have no body to get wrong, so a 200 is taken at its word.
    bodiless = stage in ("events", "start")
    for name, answer in RUBBISH.items():
        if bodiless and b" 200 " in answer:
            continue
        # At `version` the sweep asks too, and only one of the two would be struck.
        proxy.at(stage, lambda answer=answer: answer)
        if stage == "version":
            finished = hatchway.command("image", "build")
        else:
            finished = hatchway.run_plainly("print('ran')")
        assert finished.code == 125, (name, finished.stderr)
        assert "engine" in finished.stderr, name
        assert "\x1b" not in finished.stderr
        assert "ran" not in finished.stdout
        assert hatchway.leftovers() == []


@stages(["sweep"])
def test_a_sweep_that_fails_costs_the_run_nothing_and_gc_says_why(hatchway, proxy, stage):
    for answer in (RUBBISH["torn"], b"HTTP/1.1 200 OK\r\n\r\n{}"):
        proxy.at(stage, lambda answer=answer: answer)
        assert hatchway.value_of("6 * 7") == 42
        assert proxy.struck.is_set()
        proxy.at(stage, lambda answer=answer: answer)
        hatchway.command("gc").expect(125, "engine")


@stages(["version", "image", "create", "program"], quick=["image"])
def test_an_interrupt_is_heeded_though_the_engine_hangs(payment):
    """Once there may be a container, Hatchway stays to remove it, until a second Ctrl-C."""
    process = payment.start(payment.proxy.hang, "--set=sandbox.engine_timeout=10m")
    assert payment.proxy.struck.wait(PATIENCE)
    process.send_signal(signal.SIGINT)
    if payment.stage in ("version", "image"):
        process.finish().result().expect("cancelled")
        return
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll(), "its end")
    process.finish().expect(-signal.SIGINT)
    payment.proxy.recover()
    payment.proxy.wait_until_idle()
    payment.operator.command("gc").expect(0)
    wait_for_clean_up(payment.operator)


@stages(["start"])
def test_a_lasting_process_goes_back_for_a_container_that_it_could_not_remove(
    hatchway, proxy, stage
):
    """No other process would: its owner is alive. Never started, it does not end by itself."""
    with Driver(hatchway, {"transport": "stream"}) as driver:
        proxy.at(stage, proxy.die)
        driver.run("1").expect("failed")
        assert hatchway.containers()
        proxy.recover()
        driver.do("gc")
        assert hatchway.containers() == []


@pytest.mark.slow
@stages(["removal"])
def test_a_pool_that_closes_waits_for_a_hung_engine_once(hatchway, proxy, stage):
    with Driver(hatchway, {"pool": 6, "engine_timeout": "15s"}) as driver:
        driver.do("warm")
        proxy.hang()
    assert 1 <= proxy.requests[stage] <= 3  # one for each thread
    proxy.recover()
    hatchway.command("gc").expect(0)
    wait_for_clean_up(hatchway)
