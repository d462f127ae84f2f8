"""MCP servers that we did not write: the official SDKs, and two real servers."""

import shutil

import pytest

from harness.driver import Driver
from harness.host import CHECKOUT, output_of, wait_until
from harness.mcp_sdk import REAL_SERVERS
from harness.mcp_servers import sdk_server

PROGRAM = """
import inspect
from concurrent.futures import ThreadPoolExecutor

def failure(tool, *arguments):
    try:
        tool(*arguments)
    except ToolError as error:
        return [error.outcome, str(error), error.data]

caption, image = s_chart()
names = list("abcdefgh")
{
    "signature": [
        [p.name, p.annotation, None if p.default is p.empty else p.default]
        for p in inspect.signature(s_ship).parameters.values()
    ],
    "shipped": s_ship({"city": "Köln", "zip": None}, "fast"),
    "invalid": [failure(s_ship, *bad)[0] for bad in ([{}], [{"city": 1}], [{"city": ""}, "x"])],
    "routed": [s_route(region)["region"] for region in ("west", " Zürich\\r\\nX: 1", "")],
    "chart": [caption, open(image["path"], "rb").read().hex()],
    "failure": failure(s_fail),
    "met": list(ThreadPoolExecutor(8).map(lambda name: s_meet(name, 8), names)) == names,
}
"""
EXPECTED = {
    "signature": [
        ["to", "dict", None],
        ["speed", "Literal['slow', 'fast']", "slow"],
        ["note", "str | None", None],
    ],
    "shipped": {"to": {"city": "Köln", "zip": None}, "speed": "fast"},
    "invalid": 3 * ["invalid"],
    "routed": ["west", " Zürich\r\nX: 1", ""],
    "chart": ["a chart", "89504e470d0a1a0a00ff"],
    "failure": ["error", "s.fail: no such order", {"code": 404}],
    "met": True,
}


@pytest.fixture(params=[1, 2], ids="sdk{}".format)
def major(request):
    return request.param


@pytest.mark.parametrize("transport", ["stdio", "json", "sse"])
def test_the_official_sdk(cli, major, transport):
    with sdk_server(major, transport, cli.folder) as server:
        with Driver(cli, mcpServers={"s": server}, approval={"default": "allow"}) as driver:
            driver.do("open")
            assert driver.step(PROGRAM).expect("ok").value == EXPECTED
            if transport != "json":  # over which 1.x has no way to tell of a change
                check_that_a_new_tool_turns_up(driver)
                check_that_a_cancel_reaches_the_tool(cli, driver)
        if transport == "json":
            cli.configure(mcpServers={"s": {"url": server["url"]}})
            cli.command("check").expect(125, "HTTP 401", "headers")


def check_that_a_new_tool_turns_up(driver):
    assert driver.step("s_grow()").value == "grown"
    wait_until(lambda: driver.step("s_sprout()").value == "new", "the new tool")


def check_that_a_cancel_reaches_the_tool(cli, driver):
    driver.send("step", "s_hang()")
    cli.wait_for_file("hanging", driver.process)
    assert driver.cancel().expect("cancelled").outcomes == ["unknown"]
    wait_until((cli.folder / "cancelled").exists, "the tool to be cancelled")


def test_the_time_server(cli):
    cli.configure(mcpServers={"time": {"command": str(REAL_SERVERS / "mcp-server-time")}})
    result = cli.run("""
        print(time_convert_time("UTC", "12:00", "Asia/Tokyo")["target"]["datetime"][11:])
        time_get_current_time("Mars/Olympus")
    """).expect("error")
    assert result.stdout == "21:00:00+09:00\n"
    assert result.outcomes == ["ok", "error"]
    assert "Mars/Olympus" in result.error["message"]


def test_the_git_example_reads_freely_and_asks_to_commit(cli):
    shutil.copytree(CHECKOUT / "examples/git", cli.folder, dirs_exist_ok=True)
    cli.env["PATH"] += f":{REAL_SERVERS}"

    def git(*arguments):
        return output_of("git", *arguments, cwd=cli.folder, env=cli.env)

    git("init")
    git("config", "user.name", "Tester")
    git("config", "user.email", "tester@example.com")
    git("add", ".")
    git("commit", "--message", "Start")
    cli.write("notes.txt", "hello")
    git("add", "notes.txt")

    def run_with(decision):
        handler = f"""approval.handler={{command: [echo, '{{"approved": {decision}}}']}}"""
        return cli.command("run", "program.py", "--json", "--set", handler).result().expect("ok")

    refused = run_with("false")
    assert refused.outcomes == ["ok", "ok", "denied"]
    assert "Start" in refused.stdout
    assert git("log", "--format=%s") == "Start"
    assert run_with("true").outcomes == ["ok", "ok", "ok"]
    assert git("log", "--format=%s") == "Update notes.txt\nStart"
