"""Against llama.cpp's server, in all three formats. Only `scripts/test --real-model` runs this.

The model is far too small to be right. Whatever it says must end in a clean result or error.
"""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from harness.host import CHECKOUT, wait_until
from harness.operator import Finished, check_for_sanitizer_report
from harness.tools import parameters, shell

FOLDER = Path(os.environ.get("HATCHWAY_REAL_MODEL_DIR") or CHECKOUT / "build/real-model")
KEY = "real-model-test-3e8a41"
CONTEXT = 4096
# What a poor reply may end in, beside its program's own exception.
VERDICTS = {"ReplyCutOff", "StepLimit"}
PRICE = shell(
    "echo 12",
    description="The price of an item.",
    effect="read",
    parameters=parameters(item="string"),
)


@pytest.fixture(scope="module")
def url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["nice", FOLDER / "llama/bin/llama-server", "--model", FOLDER / "model.gguf"]
    command += f"--host 127.0.0.1 --port {port} --api-key {KEY} --ctx-size {CONTEXT}".split()
    command += ["--threads", "1", "--parallel", "1"]
    log = FOLDER / "server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            wait_until(lambda: "listening on" in log.read_text() or server.poll(), "the server")
            assert server.poll() is None, log.read_text()
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.fixture(params=["openai", "responses", "anthropic"])
def ask(request, cli, url):
    def ask(task, *flags, key=KEY, max_tokens=200):
        cli.env["LLAMA_KEY"] = key
        model = {"name": f"{request.param}:small", "base_url": url, "api_key_env": "LLAMA_KEY"}
        if request.param == "responses":
            model |= {"name": "openai:small", "api": "responses"}
        model |= {"temperature": 0, "max_tokens": max_tokens, "max_retries": 6}
        cli.configure(model=model, tools={"price": PRICE}, agent={"max_repairs": 1, "max_steps": 2})
        process = cli.spawn(cli.binary, "ask", task, "--json", *flags)
        stdout, stderr = process.communicate(timeout=1200)
        check_for_sanitizer_report(process.returncode, stderr.decode())
        result = Finished(process.returncode, stdout, stderr.decode()).result()
        print(f"\n{request.param}: {result.status}, {result.value=}, {result.error=}")
        print(result.usage, [step.get("program") or step.get("reply") for step in result.steps])
        cli.command("audit", "verify").expect(0)
        return result

    return ask


@pytest.mark.parametrize("pattern", ["code-action", "steps"])
@pytest.mark.parametrize("task", ["Compute 6 * 7 in Python.", "What is the price of a pen?"])
def test_a_task_ends_cleanly(ask, task, pattern):
    result = ask(task, f"--pattern={pattern}")
    assert result.status in ("ok", "error") or result.error["type"] in VERDICTS
    assert result.usage["tokens"]["input"] > 100
    assert 0 < result.usage["tokens"]["output"] <= 200 * result.usage["turns"]
    assert not result.usage["tokens"]["estimated"]


def test_a_cut_off_reply(ask):
    result = ask("Compute 6 * 7 in Python.", max_tokens=16)
    assert (result.error["type"], result.usage["tokens"]["output"]) == ("ReplyCutOff", 16)


def test_a_bad_key(ask):
    assert ask("Say hello.", key="not-the-key").error["type"] == "BadKey"


def test_an_overlong_context(ask):
    assert ask("one two " * CONTEXT).error["type"] == "ContextTooLong"
