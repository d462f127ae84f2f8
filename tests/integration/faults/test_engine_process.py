"""A real engine, which this test starts, is stopped, killed and restarted under a service."""

from contextlib import contextmanager

import pytest

from harness.host import AS_ROOT, CHECKOUT, is_alive, output_of, wait_until
from harness.payment import payments
from harness.service import serving
from harness.tools import recorder, shell

TOOLS = {"pay": recorder("payments"), "mark": shell("touch marked", effect="read")}
LINGER = "pay(); mark(); import time; time.sleep(600)"


def send(engine, signal_name):
    pid = engine.socket.with_name("dockerd.pid").read_text().strip()
    output_of(*AS_ROOT, "sh", "-c", f"kill -s {signal_name} {int(pid)}")


def restart(engine):
    output_of(CHECKOUT / "scripts/engine", "restart", engine.socket.parent)


@contextmanager
def stopped(engine):
    send(engine, "STOP")
    try:
        yield
    finally:
        send(engine, "CONT")


@contextmanager
def killed(engine):
    """Its containerd goes with it. Each would take an unreaped predecessor for a living one."""
    files = [engine.socket.parent / n for n in ("dockerd.pid", "exec/containerd/containerd.pid")]
    pids = [output_of(*AS_ROOT, "cat", file) for file in files]
    send(engine, "KILL")
    try:
        wait_until(lambda: not any(map(is_alive, pids)), "the engine's end")
        output_of(*AS_ROOT, "rm", *files)
        yield
    finally:
        restart(engine)


@contextmanager
def restarted(engine):
    restart(engine)
    yield


@pytest.mark.slow
def test_a_service_rides_out_each_fault_of_its_engine(newcomer):
    newcomer.command("image", "build").expect(0)
    marked = newcomer.folder / "marked"
    with serving(newcomer, tools=TOOLS, sandbox={"pool": 1, "engine_timeout": "10s"}) as service:
        client = service.operator
        for number, fault in enumerate([stopped, killed, restarted], 1):
            run_id = client.start(LINGER)
            wait_until(marked.exists, "the payment")
            marked.unlink()
            with fault(newcomer.engine):
                if fault is stopped:
                    client.delete(f"/v1/runs/{run_id}")
                    newcomer.run_plainly("pay()").expect(125, "10s")
                result = client.finish(run_id)
                client.get("/healthz").expect(200)
            if fault is stopped:
                result.expect("cancelled")
            else:
                assert "engine" in result.expect("failed").error["message"]

            assert client.run("pay()", resume=run_id).expect("ok").outcomes == ["replayed"]
            assert payments(newcomer) == number
            wait_until(lambda: service.metric("pool_ready") == 1, "the pool to fill again")
    wait_until(lambda: not newcomer.engine.containers(), "the containers to go")
    newcomer.command("audit", "verify").expect(0)
