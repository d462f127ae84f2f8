"""A long queue, over HTTP."""

import sqlite3
from contextlib import closing

from harness.backlog import multiply
from harness.service import serving
from harness.tools import recorder

SETTINGS = {
    "tools": {"send": recorder("sent", effect="irreversible")},
    "server": {"drain_timeout": "1ms"},
}


def ids_of(requests):
    return [request["request_id"] for request in requests]


def test_the_list_and_its_events_come_in_pages(cli):
    with serving(cli, **SETTINGS) as service:
        rita = service.client("rita", "approve")
        service.operator.start("send(n=1)")
        first = rita.approval()
        ids = [first["request_id"], *multiply(cli, first, 10_000)]

        page = rita.get("/v1/approvals").expect(200).json()
        assert ids_of(page) == ids[:200]
        assert ids_of(request for request in page if request.get("more")) == [ids[199]]
        last = rita.get(f"/v1/approvals?after={ids[-3]}&limit=2").json()
        assert (ids_of(last), "more" in last[-1]) == (ids[-2:], False)

        with rita.stream(f"/v1/approvals/events?after={ids[5000]}&limit=2") as events:
            assert ids_of(events.next("approvals")) == ids[5001:5003]
            for decided in ids[5000:5002]:
                rita.post(f"/v1/approvals/{decided}", {"approved": False}).expect(200)
            assert ids_of(events.next("approvals")) == ids[5002:5004]
        rita.get(f"/v1/approvals/{ids[5001]}").expect(409, "denied")
        rita.get(f"/v1/approvals/{'f' * 16}").expect(404)

        # Those of a run that was killed take no place, and reading one request reads no other.
        with closing(sqlite3.connect(cli.home / "state/state.db")) as database, database:
            change = "UPDATE approval_requests SET {} WHERE id BETWEEN ? AND ? AND id != ?"
            database.execute(change.format("run_id = 'gone'"), (ids[1], ids[9], ids[0]))
            database.execute(change.format("request = '{'"), (ids[300], ids[300], ids[0]))
        assert ids_of(rita.get("/v1/approvals?limit=2").json()) == [ids[0], ids[10]]
        rita.post(f"/v1/approvals/{ids[-1]}", {"approved": False}).expect(200)

        for path in "/v1/approvals", "/v1/approvals/events":
            for query, status in ("limit=201", 400), ("after=x", 400), (f"after={'f' * 16}", 404):
                rita.get(f"{path}?{query}").expect(status)


def test_large_requests_make_a_page_shorter(cli):
    with serving(cli, **SETTINGS) as service:
        service.operator.start("send(text='x' * 3_000_000)")
        multiply(cli, service.operator.approval(), 3)
        page = service.operator.get("/v1/approvals").json()
        assert [request.get("more") for request in page] == [None, True]
