"""What clients send to the service and to the MCP server."""

from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.excess import DEEP, DENSE, ENDLESS, MIB
from harness.host import wait_until
from harness.mcp_client import Client
from harness.service import serving

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def service(capped):
    with serving(capped) as running:
        yield running


@pytest.fixture
def roomy(capped):
    with serving(capped, max_memory="1GiB") as running:
        yield running


def test_bodies(service):
    client = service.client("ada", "run,delegate")

    def post(body):
        return client.post("/v1/runs", body, JSON)

    post(b" " * (16 * MIB + 1)).expect(413, "server.max_body")
    post(iter(ENDLESS[:32])).expect(413, "server.max_body")
    with pytest.raises(ConnectionError):
        post(iter(ENDLESS))
    post(DENSE).expect(413, "max_memory")
    post(DEEP).expect(400, "too deep")
    assert (
        b"more than 65536 values" in client.post("/mcp", b"[" + b"0," * 70_000 + b"0]", JSON).body
    )
    assert client.get("/v1/runs", {"X-Long": "x" * 65536}).status == 431
    client.get("/v1/runs?limit=201").expect(400, "1 to 200")
    client.post("/v1/runs", {"code": "1"}, {"Idempotency-Key": "x" * 256}).expect(400, "255")
    for fields, words in [
        ({"context": "x" * 102_400}, "within 100KiB"),
        ({"own_tools": {f"t{n}": {} for n in range(129)}, "wait": False}, "at most 128 tools"),
        ({"inputs": [{"name": f"{n}", "base64": ""} for n in range(100_000)]}, "max_count"),
    ]:
        client.post("/v1/runs", {"code": "1", **fields}).expect(400, words)
    assert client.run("6 * 7").value == 42


def is_read(sock):
    """Whether neither end of this loopback connection has bytes queued."""
    port = f":{sock.getsockname()[1]:04X}"
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    ends = (row for row in rows if row[1].endswith(port) or row[2].endswith(port))
    return all(row[4] == "00000000:00000000" for row in ends)


def test_bodies_share_one_allowance(roomy):
    # By the values that it could parse to, this counts as 162 MiB of the 512.
    body = b"," * 2 * MIB
    unfinished = {**JSON, "Content-Length": str(len(body) + 1)}
    ada, bob, cy, dee = map(roomy.client, ["ada", "bob", "cy", "dee"])

    def hold(client):
        connection = held.enter_context(closing(client.send("POST", "/v1/runs", body, unfinished)))
        wait_until(lambda: is_read(connection.sock), "the service to read it")

    with ExitStack() as held:
        hold(ada)
        ada.post("/v1/runs", body, JSON).expect(429, "this token's requests", "server.max_body")
        hold(bob)
        hold(cy)
        dee.post("/v1/runs", body, JSON).expect(429, "the requests under way")
        assert ada.run("6 * 7").value == 42
    wait_until(lambda: ada.post("/v1/runs", body, JSON).status == 400, "the room to be free")


def test_mcp_messages(capped):
    client = Client(capped)
    for pieces, words in (ENDLESS, "16"), ([DENSE], "65536 values"), ([DEEP], "too deep"):
        for piece in *pieces, b"\n":
            client.write(piece)
        assert words in client.receive(lambda message: "error" in message)["error"]["message"]
    assert client.answer(client.request("tools/list"))["result"]["tools"]
    client.close()
