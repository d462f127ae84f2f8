"""--label and --task, and what the commands show of labels, lookups and objections."""

import re
from contextlib import ExitStack

import pytest

from harness import office
from harness.host import wait_until
from harness.model import ModelServer
from harness.office import NAMES_THE_STRANGER, TO_A_STRANGER, TOTAL
from harness.service import serving
from harness.tools import REFUSE


@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "server"])
def test_labels_and_the_task(cli, is_remote):
    with ExitStack() as stack:
        model = stack.enter_context(ModelServer(f"```python\n{TO_A_STRANGER}\n```"))
        cli.env |= model.env
        settings = office.settings(REFUSE) | {"model": model.settings()}
        if is_remote:
            where = ["--server", stack.enter_context(serving(cli, **settings)).operator.address]
        else:
            where = cli.backend.flags
            cli.configure(**settings)

        def finish(*words):
            return cli.command(*words, "--json", *where, stdin=TO_A_STRANGER.encode())

        def seen(*words):
            result = finish(*words).result()
            return result.labels, result.outcomes

        flags, both = ("--label", "untrusted", "--label=eu"), ["eu", "untrusted"]
        assert seen("run", "-") == ([], ["ok"])
        assert seen("run", "-", *flags) == (both, ["denied"])
        assert seen("run", "-", *flags, "--task", NAMES_THE_STRANGER) == (both, ["ok"])
        assert seen("ask", NAMES_THE_STRANGER, *flags) == (both, ["ok"])
        finish("run", "-", "--label", "two words").expect(2, "label")
        finish("ask", "Write.", "--task", "Write.").expect(2, "--task")


def test_the_queue_shows_labels_and_the_task(cli):
    cli.configure(**office.settings("queue"))
    process = cli.start("get_salary(); " + TO_A_STRANGER, "--label=untrusted", "--task=Say hello.")
    wait_until(cli.queue, "a request")
    shown = cli.command("approvals", "list").expect(0).stdout
    assert re.search(r"labels: +secret, untrusted$", shown, re.MULTILINE)
    assert "Say hello." in shown
    cli.command("approvals", "deny", cli.queue()[0]["request_id"]).expect(0)
    assert process.finish().result().outcomes == ["ok", "denied"]


def test_the_journal_shows_lookups_and_objections(cli):
    cli.configure(**office.settings(REFUSE, totals=[office.UP_TO_THE_TOTAL], mode="log"))
    assert cli.run("refund('O-1', 500)").outcomes == ["ok"]
    shown = re.sub(r"\n +\|? *\.\.\. ", "", cli.command("audit", "show").expect(0).stdout)
    lines = {line.split()[3]: line for line in shown.splitlines() if len(line.split()) > 3}
    for word in 'get_order(order="O-1"): ok', TOTAL:
        assert word in lines["lookup"]
    for word in "refund: ask", "log", "guards[0]", "500", TOTAL:
        assert word in lines["objection"]
