"""The scripted model server, and what Hatchway sends, are held to the providers' own SDKs."""

import json

import pytest

from harness.host import CHECKOUT
from harness.model import ModelServer
from harness.python import EMBEDDERS, FRAMEWORKS_PYTHON, start_python

CHOSEN = {
    "openai": {"temperature": 0.2, "extra_body": {"reasoning_effort": "low"}},
    "responses": {"temperature": 0.2, "extra_body": {"reasoning_effort": "low"}},
    "anthropic": {"extra_body": {"thinking": {"type": "adaptive"}}},
}


def second_request(cli, provider, **more):
    with ModelServer("```python\n1 / 0\n```", "```python\nfinal_answer(1)\n```") as server:
        cli.env |= server.env
        cli.configure(model=server.settings(provider, max_tokens=99, **CHOSEN[provider], **more))
        cli.command("ask", "Count.", "--pattern=steps").expect(0)
    return server.requests[1].body


@pytest.mark.slow
def test_the_sdks_read_what_it_sends_and_allow_what_it_is_sent(cli):
    files = [CHECKOUT / "tests/unit/agent/model/requests_to_providers.json"]
    for stream in True, False:
        sent = {provider: second_request(cli, provider, stream=stream) for provider in CHOSEN}
        files.append(cli.write(f"{stream}.json", json.dumps(sent)))
    process = start_python(cli, EMBEDDERS / "model_sdks.py", *files, python=FRAMEWORKS_PYTHON)
    assert process.finish().expect(0).stdout == "all checked\n"
