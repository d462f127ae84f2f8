"""`hatchway mcp`, with the official SDK as its client."""

import json

import pytest

from harness.host import CHECKOUT, output_of
from harness.mcp_client import LEGACY, STATELESS, digest
from harness.mcp_sdk import REAL_SERVERS, SDK_PYTHON
from harness.tools import REFUND, recorder


def through_sdk(cli, major, programs, refuse, mode="auto"):
    command = [str(cli.binary), "mcp", "--set=sandbox.pool=0"]
    task = {"command": command, "programs": programs, "refuse": refuse, "mode": mode}
    script = CHECKOUT / "tests/integration/programs/mcp_sdk_client.py"
    return cli.spawn(SDK_PYTHON[major], script, json.dumps(task)).finish().expect(0).json()


@pytest.mark.parametrize(
    ("major", "mode", "revision"), [(1, "", LEGACY), (2, "legacy", LEGACY), (2, "auto", STATELESS)]
)
def test_a_dozen_approvals_in_one_run(cli, major, mode, revision):
    cli.configure(tools={"refund": REFUND, "note": recorder("notes", effect="read")})
    code = """
note()
paid = 0
for amount in [*range(11), 890]:
    try:
        paid += refund("O-1", amount)["amount"]
    except ToolDenied:
        print("refused", amount)
open("plot.gif", "wb").write(b"GIF89a")
"""
    programs = [{"code": code, "session": "s"}, {"code": "paid", "session": "s"}]
    seen = through_sdk(cli, major, programs, "amount = 890", mode)
    assert seen["revision"] == revision
    assert "def refund(order: str, amount: float)" in seen["tools"][0]["description"]
    first, second = seen["results"]
    assert (digest(first)["stdout"], digest(first)["refused_calls"]) == ("refused 890\n", 1)
    assert first["content"][1]["mimeType"] == "image/gif"
    assert second["structuredContent"]["value"] == 55
    assert len(seen["questions"]) == 12
    assert seen["progress"]
    # The SDK fails a call after ten rounds of questions, so the last ones go with get_result.
    assert seen["collections"] == (revision == STATELESS)
    assert [refund["amount"] for refund in cli.logged("refunds")] == list(range(11))
    assert len(cli.logged("notes")) == 1


def test_a_real_server_behind_the_gate(cli):
    def git(*arguments):
        return output_of("git", *arguments, cwd=cli.folder, env=cli.env)

    git("init", "--quiet")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    git("commit", "--allow-empty", "--message", "First")
    cli.write("notes.txt", "text")
    git("add", "notes.txt")
    server = {"command": str(REAL_SERVERS / "mcp-server-git"), "args": ["--repository", "."]}
    cli.configure(mcpServers={"git": server})
    code = f"""
repository = {str(cli.folder)!r}
for message in ("Unwanted", "Wanted"):
    try:
        git_git_commit(repository, message)
    except ToolDenied:
        pass
git_git_log(repository)
"""
    seen = through_sdk(cli, 2, [{"code": code}], 'message = "Unwanted"')
    assert "def git_git_log(repo_path: str" in seen["tools"][0]["description"]
    assert ["git.git_commit" in question for question in seen["questions"]] == [True, True]
    assert "Wanted" in str(digest(seen["results"][0])["value"])
    assert git("log", "--format=%s").split() == ["Wanted", "First"]
