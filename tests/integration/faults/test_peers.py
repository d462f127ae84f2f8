"""Tools, reviewers, MCP servers and models that hang, die or never stop.

Answers that are well framed but wrong are in each one's own tests.
"""

import base64

import pytest

from harness.broken_server import broken_server
from harness.host import is_alive, wait_until
from harness.mcp_client import LEGACY, Client
from harness.mcp_servers import scripted
from harness.tools import APPROVE, REFUND, REFUSE, recorder, shell

SLOW = ("hangs", "drips")
# libcurl's words for the cause. A slow or endless peer meets a limit of ours instead.
CAUSES = {"dies": "Empty reply", "tears": "bytes remaining", "babbles": "HTTP/0.9"}
WAYS = [*SLOW, *CAUSES, "floods"]
every_way = pytest.mark.parametrize(
    "way", [way if way == "tears" else pytest.param(way, marks=pytest.mark.long) for way in WAYS]
)
ATTEMPT = """
def attempt(tool):
    try:
        call_tool(tool, {})
    except ToolError as error:
        return str(error)
"""
# It stops by itself, far past the limit, and then stays.
ENDLESS = "echo $$ >> pids; yes | head -c 20000000; sleep 600"


@pytest.fixture
def server():
    with broken_server() as server:
        yield server


def timeout_for(way):
    return "1s" if way in SLOW else "10m"


def cause_of(way, *, slow, large):
    return slow if way in SLOW else CAUSES.get(way, large)


def wait_for_end_of_commands(operator):
    pids = (operator.folder / "pids").read_text().split()
    wait_until(lambda: not any(map(is_alive, pids)), "the commands' end", seconds=10)


def test_http_tools(cli, server):
    tools = {
        way: {"http": {"method": "POST", "url": f"{server.url}/{way}"}, "timeout": timeout_for(way)}
        for way in WAYS
    }
    cli.configure(tools=tools, approval={"handler": REFUSE}, sandbox={"max_message": "64k"})
    result = cli.run(ATTEMPT + f"[attempt(way) for way in {WAYS} for _ in range(2)]")
    assert result.expect("unresolved").outcomes == ["unknown", "denied"] * len(WAYS)
    for way, message in zip(WAYS, result.value[::2], strict=True):
        assert cause_of(way, slow="`timeout`", large="sandbox.max_message") in message
    assert server.seen == dict.fromkeys(WAYS, 1)


@every_way
def test_webhook(cli, server, way):
    secret = "whsec_" + base64.b64encode(bytes(32)).decode()
    handler = {"webhook": f"{server.url}/{way}", "secret": secret}
    approval = {"handler": handler, "timeout": timeout_for(way)}
    cli.configure(tools={"refund": REFUND}, approval=approval, sandbox={"max_message": "64k"})
    finished = cli.start("refund('O-1', 5)").finish()
    (call,) = finished.result().expect("error").calls
    assert call["outcome"] == "denied"
    # libcurl's words may quote the URL, so they go to the operator alone.
    told = finished.stderr if way in CAUSES else call["reason"]
    assert cause_of(way, slow="approval.timeout", large="sandbox.max_message") in told
    assert (server.seen, cli.logged("refunds")) == ({way: 1}, [])
    assert cli.command("approvals", "list", "--json").expect(0).json() == []


@every_way
def test_mcp_server_over_http(cli, server, way):
    entry = {"url": f"{server.url}/{way}", "start_timeout": timeout_for(way)}
    cli.configure(mcpServers={"shop": entry}, sandbox={"max_message": "64k"})
    cause = cause_of(way, slow="`start_timeout`", large="max_message")
    cli.command("check").expect(125, "the MCP server 'shop'", cause)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_model(cli, server, way):
    model = {"name": "openai:any", "base_url": f"{server.url}/{way}", "timeout": timeout_for(way)}
    cli.configure(model=model)
    error = cli.command("ask", "Anything", "--json").result().expect("failed").error
    assert cause_of(way, slow="model.timeout", large="larger than") in error["message"]
    assert 1 <= server.seen[way] <= 4


def test_commands_that_print_without_end(cli):
    """One that changes things is not cut off halfway for that, but has its time."""
    tools = {
        "read": shell(ENDLESS, effect="read", timeout="10m"),
        "write": shell("yes | head -c 200000; touch finished; " + ENDLESS, timeout="3s"),
        "reviewed": recorder("reviewed", effect="irreversible"),
    }
    approval = {"handler": shell(ENDLESS), "timeout": "10m"}
    cli.configure(tools=tools, approval=approval, sandbox={"max_message": "64k"})
    result = cli.run(ATTEMPT + f"[attempt(tool) for tool in {list(tools)}]").expect("unresolved")
    assert result.outcomes == ["unknown", "unknown", "denied"]
    for message in result.value:
        assert "sandbox.max_message" in message
    assert (cli.folder / "finished").exists()
    assert cli.logged("reviewed") == []
    wait_for_end_of_commands(cli)


def test_the_command_undoes_a_parent_that_ignores_sigchld(cli):
    cli.launcher = ["env", "--ignore-signal=CHLD"]
    tools = {"fail": shell("exit 1"), "pay": recorder("pay", effect="irreversible")}
    cli.configure(tools=tools, approval={"handler": APPROVE})
    result = cli.run(ATTEMPT + "attempt('fail'), attempt('pay')").expect("ok")
    assert result.outcomes == ["error", "ok"]


@pytest.mark.slow
def test_initialize_does_not_wait_for_a_slow_mcp_server(cli):
    cli.configure(mcpServers={"slow": scripted(wait_for="go") | {"start_timeout": "10m"}})
    client = Client(cli, revision=LEGACY)
    listing = client.request("tools/list")
    assert client.answer(client.request("ping"))["result"] == {}
    cli.write("go", "")
    assert "slow_echo" in client.answer(listing)["result"]["tools"][0]["description"]
    client.close()


@pytest.mark.slow
@pytest.mark.parametrize("end", ["the server fails", "the client leaves"])
def test_mcp_ends_while_a_listing_waits_for_a_slow_server(cli, end):
    script = "echo $$ >> pids; until [ -e go ]; do sleep 0.05; done; echo no key >&2; exit 3"
    slow = {"command": "sh", "args": ["-c", script], "start_timeout": "10m"}
    cli.configure(mcpServers={"slow": slow})
    client = Client(cli, revision=LEGACY)
    client.request("tools/list")
    client.answer(client.request("ping"))
    if end == "the client leaves":
        client.close()
    else:
        cli.write("go", "")
        wait_until(lambda: not client.reader.is_alive(), "its end")
        client.process.finish().expect(125, "the MCP server 'slow'", "no key")
    wait_for_end_of_commands(cli)
