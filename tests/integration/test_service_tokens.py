"""What ends with a token, and what outlasts a rotation or a wrong clock."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace

from harness.clock import set_clock
from harness.host import PLAIN_BUILD, wait_until
from harness.service import serving
from harness.tools import PAUSE, REFUND

ALLOW = {"rules": [{"tool": "refund", "action": "allow"}]}


def test_revoking_cancels_a_tokens_runs_and_a_namesake_inherits_nothing(cli):
    with serving(cli, tools={"refund": REFUND}) as service:
        ada, rita = service.client("ada"), service.client("rita", "approve")
        done = ada.run("1")
        ada.post("/v1/sessions", {}).expect(201)
        run_id = ada.start("refund('O-1', 1)")
        request = rita.approval()
        cli.command("token", "revoke", "ada").expect(0)

        assert service.operator.status_of(run_id) == "cancelled"
        rita.decide(request, approved=True).expect(409)
        wait_until(lambda: service.metric("sessions") == 0, "its session to close")
        namesake = service.client("ada")
        assert namesake.runs() == []
        namesake.get(f"/v1/runs/{done.run_id}").expect(404)
        namesake.post("/v1/runs", {"code": "1", "resume": done.run_id}).expect(400)
    assert cli.logged("refunds") == []


def test_rotating_keeps_runs_and_keys(cli):
    with serving(cli, tools={"refund": REFUND}) as service:
        ada, rita = service.client("ada"), service.client("rita", "approve")
        order = "/v1/runs", {"code": "refund('O-1', 1)", "wait": False}, {"Idempotency-Key": "k"}
        run_id = ada.post(*order).expect(202).json()["run_id"]
        rotated = replace(ada, token=cli.command("token", "rotate", "ada").expect(0).stdout.strip())

        ada.get("/v1/me").expect(401)
        assert rotated.post(*order).json()["run_id"] == run_id
        rita.decide(rita.approval(), approved=True)
        rotated.finish(run_id).expect("ok")
    assert len(cli.logged("refunds")) == 1


def test_a_clock_that_jumps_ahead_expires_no_key(cli):
    cli.binary = PLAIN_BUILD / "bin/hatchway"
    order = "/v1/runs", {"code": "refund('O-1', 1)"}, {"Idempotency-Key": "k"}
    run_ids = set()
    for hours in 0, 25, 0:
        set_clock(cli, time.time() + hours * 3600)
        with serving(cli, tools={"refund": REFUND}, approval=ALLOW) as service:
            run_ids.add(service.operator.post(*order).result().run_id)
    assert (len(run_ids), len(cli.logged("refunds"))) == (1, 1)


def test_a_token_with_stalled_streams_can_still_cancel(cli):
    settings = {"tools": {"pause": PAUSE}, "server": {"max_connections": 16}}
    with serving(cli, **settings) as service, ExitStack() as streams:
        ada = service.client("ada")
        run_id = ada.start("pause()")
        for _ in range(16):
            connection = streams.enter_context(
                closing(ada.send("GET", f"/v1/runs/{run_id}/events"))
            )
            if streams.enter_context(connection.getresponse()).status == 429:
                break
        ada.get("/v1/runs").expect(429)
        assert ada.delete(f"/v1/runs/{run_id}").status < 300
        service.operator.finish(run_id).expect("cancelled")
