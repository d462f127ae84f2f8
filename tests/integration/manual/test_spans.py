"""The example of docs/tracing.md."""

import re

from harness.collector import collecting, tree
from harness.model import ModelServer
from manual.examples import example
from manual.mocks import pending_request


def depths(names, depth=0):
    for name in names:
        yield from depths(name, depth + 1) if isinstance(name, list) else [(depth, name)]


@example("docs/tracing.md", commands="export OTEL", shown="└─")
def test_a_task_is_traced(shop, sh, commands, shown):
    program = "```python\nlist_orders()\nissue_refund('O-1002', 890)\n```"
    with ModelServer(program, key=None) as model, collecting() as collector:
        sh.run(f"export OPENAI_BASE_URL={model.url}/v1 OPENAI_API_KEY=a-key-for-the-test")
        sh.run(commands.next({"http://localhost:4318": collector.origin}))
        asking = sh.start(commands.next() + " --set=approval.handler=queue")
        shop.command("approvals", "approve", pending_request(shop)["request_id"]).expect(0)
        sh.finish(asking).expect(0)
        spans = collector.spans(8)
    lines = re.findall(r"^(\W*)(.+)", shown.text(), re.MULTILINE)
    assert list(depths(tree(spans))) == [(len(indent) // 3, name) for indent, name in lines]
