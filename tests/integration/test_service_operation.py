"""Operating `hatchway serve`: access, load, shutdown and crashes."""

import socket
import sqlite3
import stat
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from harness.certificates import Authority
from harness.host import wait_until
from harness.service import Service, receive, serving
from harness.tools import REFUND, shell

HELD = "refund('O-1', 5)"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_defaults_tokens_and_the_sign_in_link(cli):
    service = Service(cli, "--page", "--set=sandbox.pool=0")
    state = cli.home / "state"
    assert service.operator.address == f"unix:{state}/service.sock"
    assert service.operator.get("/v1/me").json()["name"] == "operator"
    cli.command("serve", "--listen", "127.0.0.1:0").expect(125, "another service")

    address, token = service.sign_in_link().split("/#token=")
    assert address == service.stranger.address
    assert address.startswith("http://127.0.0.1:")
    assert "admin" in replace(service.stranger, token=token).get("/v1/me").json()["roles"]
    assert service.stranger.get("/v1/me").expect(401).headers["WWW-Authenticate"] == "Bearer"
    replace(service.stranger, token=token[:-1]).get("/v1/me").expect(401)
    replace(service.operator, token="wrong").get("/v1/me").expect(401)

    backend = service.client("backend", "delegate")
    assert backend.get("/v1/me").json()["roles"] == ["run", "delegate"]
    (listed,) = cli.command("token", "list", "--json").json()
    assert listed.keys() == {"name", "roles", "groups", "created_at", "expires_at", "expired"}
    cli.command("token", "create", "backend").expect(2, "already")
    cli.command("token", "create", "operator").expect(2, "another name")
    cli.command("token", "create", "a b").expect(2, "letters")
    cli.command("token", "create", "x", "--role", "run,root").expect(2, "'root' is no role")
    cli.command("token", "revoke", "nobody").expect(1, "token list")

    files = [*state.glob("service.*"), *state.glob("state.db*")]
    assert {mode_of(path) for path in files} == {0o600}
    kept = b"".join(path.read_bytes() for path in [*files, service.log_path] if path.is_file())
    assert backend.token.encode() not in kept
    assert token.encode() not in kept
    service.stop()
    assert not (state / "service.sock").exists()

    with closing(sqlite3.connect(state / "state.db")) as db:
        db.execute("PRAGMA user_version = 99")
    cli.command("token", "list").expect(125, "newer Hatchway")


def test_bad_addresses_and_settings_are_refused(cli):
    precious = cli.write("precious", "kept")
    refused = [
        (["--listen", "8080"], 2, "HOST:PORT"),
        (["--listen", "127.0.0.1:99999"], 2, "HOST:PORT"),
        (["--listen", "unix:" + "x" * 200], 2, "107 bytes"),
        (["--listen", "unix:precious"], 125, "in use"),
        (["--set=server.origins=https://a.example/path"], 2, "server.origins"),
        (["--set=server.tls_key=precious"], 2, "need each other"),
        (
            ["--page", "--set=server.tls_key=precious", "--set=server.tls_certificate=precious"],
            2,
            "PEM",
        ),
    ]
    for flags, code, words in refused:
        cli.command("serve", "--set=sandbox.pool=0", *flags).expect(code, words)
    assert precious.read_text() == "kept"


def test_tls_host_and_origin(cli, tmp_path):
    authority = Authority(tmp_path)
    server = {
        "tls_certificate": str(authority.server / "cert.pem"),
        "tls_key": str(authority.server / "key.pem"),
        "origins": ["https://hatchway.example"],
    }
    with serving(cli, authority=str(authority.certificate), server=server) as service:
        ada = service.client("ada")
        assert ada.address.startswith("https://")
        assert ada.finish(ada.start("6 * 7")).value == 42
        cases = [
            ({"Host": "localhost:1"}, 200),
            ({"Host": "[::1]:1"}, 200),
            ({"Host": "Hatchway.example", "Origin": "https://hatchway.example"}, 200),
            ({"Origin": ada.address}, 200),
            ({"Host": "other.example"}, 403),
            ({"Host": "localhost.other.example"}, 403),
            ({"Host": "other.example", "Origin": "https://other.example"}, 403),
            ({"Origin": "https://hatchway.example.other.example"}, 403),
            ({"Origin": "https://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
        ]
        for headers, status in cases:
            ada.get("/v1/me", headers).expect(status)
        service.operator.get("/v1/me", {"Origin": "http://localhost"}).expect(403)


def test_load_is_bounded_and_reviewers_get_through(cli):
    limits = {"max_runs": 2, "max_runs_per_caller": 1, "max_queued": 2, "max_queued_per_caller": 1}
    with serving(cli, tools={"refund": REFUND}, server=limits) as service:
        operator = service.operator
        running = operator.start(HELD, caller="a")
        queued = operator.start("1", caller="a")
        full = operator.post("/v1/runs", {"code": "1", "caller": "a"}).expect(429, "per_caller")
        assert int(full.headers["Retry-After"]) > 0
        approval = operator.approval()
        other = operator.start(HELD, caller="b")
        operator.post("/v1/runs", {"code": "1", "caller": "c", "tools": ["nothing"]}).expect(400)
        last = operator.start("1", caller="c")
        operator.post("/v1/runs", {"code": "1", "caller": "d"}).expect(429, "max_queued")
        statuses = [operator.status_of(run) for run in (running, queued, other, last)]
        assert statuses == ["running", "queued", "running", "queued"]
        assert (service.metric("runs_running"), service.metric("runs_queued")) == (2, 2)
        service.stranger.get("/healthz").expect(200)

        assert operator.delete(f"/v1/runs/{queued}").json()["status"] == "cancelled"
        operator.decide(approval, approved=False, reason="too much").expect(200)
        assert "too much" in operator.finish(running).expect("error").error["message"]
        operator.finish(last).expect("ok")
        operator.delete(f"/v1/runs/{other}").expect(200)
        operator.finish(other).expect("cancelled")


def is_closed(connection):
    """Sends one more byte of a request that never ends."""
    with suppress(BlockingIOError):
        try:
            connection.send(b"x")
            return connection.recv(1) == b""
        except ConnectionError:
            return True
    return False


def test_large_and_slow_clients_and_long_runs(cli):
    server = {
        "max_body": "1KiB",
        "request_timeout": "1s",
        "max_connections": 8,
        "max_runs": 1,
        "queue_timeout": "100ms",
        "retention": "1s",
    }
    tools = {"slow": shell("touch began; sleep 2.5; until [ -e resume ]; do sleep 0.05; done")}
    with serving(cli, tools=tools, server=server) as service, ExitStack() as stack:
        ada, reviewer = service.client("ada"), service.client("rita", "approve")
        long = ada.send("POST", "/v1/runs", {"code": "slow(); open('f', 'w').write('x')"})
        cli.wait_for_file("began", service.process)
        ada.post("/v1/runs", {"code": "1"}).expect(429, "queue_timeout")
        ada.post("/v1/runs", b" " * 4_000_000).expect(413, "max_body")
        ada.post("/v1/runs", iter([b" " * 600] * 3)).expect(413, "max_body")

        for _ in range(4):
            stack.enter_context(reviewer.stream("/v1/approvals/events"))
        reviewer.get("/v1/me").expect(429, "max_connections")

        port = int(ada.address.rpartition(":")[2])
        tricklers = [socket.create_connection(("127.0.0.1", port)) for _ in range(100)]
        service.stranger.get("/healthz").expect(200)
        for trickler in tricklers:
            stack.enter_context(trickler).setblocking(False)
        wait_until(lambda: all(map(is_closed, tricklers)), "the slow clients to be cut")

        cli.resume()
        result = receive(long).result().expect("ok")
        wait_until(lambda: ada.get(f"/v1/runs/{result.run_id}").status == 404, "its expiry")
        assert list(cli.home.glob("state/runs/*")) == []


def test_sigterm_lets_runs_end(cli):
    with serving(cli, tools={"refund": REFUND}) as service:
        operator = service.operator
        waiting = operator.send("POST", "/v1/runs", {"code": HELD})
        approval = operator.approval()
        with operator.stream("/v1/approvals/events") as events:
            service.process.terminate()
            wait_until(lambda: operator.get("/healthz").status == 503, "the drain")
            assert operator.post("/v1/runs", {"code": "1"}).expect(503).headers["Retry-After"]
            operator.post("/v1/sessions").expect(503)
            operator.decide(approval, approved=True).expect(200)
            assert receive(waiting).result().expect("ok").outcomes == ["ok"]
            assert list(events)[-1].data == []


def test_after_a_crash_and_a_drain_that_runs_out(cli):
    settings = {"tools": {"refund": REFUND}, "server": {"drain_timeout": "100ms"}}
    key, body = {"Idempotency-Key": "k"}, {"code": HELD}
    with serving(cli, **settings) as service:
        lost = service.operator.send("POST", "/v1/runs", body, key)
        approval = service.operator.approval()
        service.kill()
        lost.close()

    with serving(cli, **settings) as service:
        operator = service.operator
        result = operator.post("/v1/runs", body, key).result().expect("failed")
        assert (result.run_id, result.error["type"]) == (approval["run_id"], "Interrupted")
        assert operator.finish(result.run_id).error == result.error
        assert [run["status"] for run in operator.runs()] == ["failed"]
        assert operator.get("/v1/approvals").json() == []
        operator.decide(approval, approved=True).expect(409, "void")
        wait_until(lambda: not cli.leftovers(), "the sweep")

        waiting = operator.send("POST", "/v1/runs", body)
        operator.approval()
        sleeping = operator.send("POST", "/v1/runs", {"code": "import time; time.sleep(600)"})
        wait_until(lambda: len(operator.runs()) == 3, "the last run")
        service.process.terminate()
        receive(waiting).result().expect("suspended")
        receive(sleeping).result().expect("cancelled")
    assert cli.logged("refunds") == []


def test_only_the_log_has_the_state_folders_path(cli):
    state = cli.home / "state"
    with serving(cli, tools={"refund": REFUND}) as service:
        ada = service.client("ada", "run,approve")
        (state / "journal.jsonl").mkdir()
        run_id = ada.start("1")
        assert "STATE/journal.jsonl" in ada.finish(run_id).expect("failed").error["message"]
        wait_until(lambda: ada.get("/v1/audit").json()["state"] != "pending", "a verification")
        for path in (f"/v1/runs/{run_id}", f"/v1/runs/{run_id}/events", "/v1/audit"):
            assert str(state) not in ada.get(path).expect(200).body.decode()
        wait_until(lambda: f"{state}/journal.jsonl" in service.log_path.read_text(), "the log")

        (state / "journal.jsonl").rmdir()
        assert ada.run("path", vars={"path": str(state)}).value == str(state)
