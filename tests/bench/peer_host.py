"""Times another sandbox, inside the virtual environment that has it; peers.py is the other end.

Each line of input names a measurement, and is answered with a JSON list of seconds.
"""

from __future__ import annotations

import asyncio
import json
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import Any

IMAGE, RUNTIME = sys.argv[1:]
ONE_LINE = "print(6 * 7)"
CALLS = """
import time
seconds = []
for number in range(5):
    started = time.perf_counter()
    assert echo(number) == number
    seconds.append(time.perf_counter() - started)
print("RESULT:", seconds)
"""
stack = ExitStack()


def echo(number: int) -> int:
    """Returns its argument."""
    return number


def promptise_runs(code: str) -> str:
    """Its code-action pattern, with a model that answers at once."""
    engine, sandbox = import_module("promptise.engine"), import_module("promptise.sandbox")
    messages = import_module("langchain_core.messages")
    fakes = import_module("langchain_core.language_models.fake_chat_models")
    # Docker 20.10 refuses the names of the newest capabilities in its list.
    import_module("promptise.sandbox.config").DEFAULT_CAP_DROP[:] = ["ALL"]
    backend = "gvisor" if RUNTIME == "runsc" else "docker"
    node = engine.CodeActionNode(
        "run",
        tools=[import_module("langchain_core.tools").tool(echo)],
        sandbox_factory=sandbox.SandboxManager({"image": IMAGE, "backend": backend}).create_session,
        model_override=fakes.FakeListChatModel(responses=[f"```python\n{code}\n```"]),
        max_repairs=0,
        exec_timeout=20,
    )
    result = asyncio.run(
        node.execute(engine.GraphState(messages=[messages.HumanMessage("Go")]), {})
    )
    assert not result.error, result.error
    return str(result.output)


def llm_sandbox_options() -> dict[str, object]:
    """It is spared its virtual environment, and ten seconds of waiting for a container to stop."""
    engine = {
        "runtime": RUNTIME,
        "network_mode": "none",
        "stop_signal": "SIGKILL",
        "command": "sh",
        "stdin_open": True,
    }
    return {"image": IMAGE, "skip_environment_setup": True, "runtime_configs": engine}


@cache
def llm_sandbox_pool() -> Any:
    pools = import_module("llm_sandbox.pool")
    config = pools.PoolConfig(min_pool_size=2, max_pool_size=4)
    return stack.enter_context(pools.create_pool_manager(config=config, **llm_sandbox_options()))


def llm_sandbox_runs(**options: object) -> str:
    with import_module("llm_sandbox").SandboxSession(**options) as session:
        return str(session.run(ONE_LINE).stdout)


def timed(run: Callable[[], str]) -> list[float]:
    started = time.perf_counter()
    output = run()
    seconds = time.perf_counter() - started
    assert output.strip() == "42", output
    return [seconds]


MEASUREMENTS: dict[str, Callable[[], list[float]]] = {
    "promptise run": lambda: timed(lambda: promptise_runs(ONE_LINE)),
    "promptise call": lambda: list(json.loads(promptise_runs(CALLS))),
    "llm-sandbox run": lambda: timed(lambda: llm_sandbox_runs(**llm_sandbox_options())),
    "llm-sandbox pool": lambda: timed(lambda: llm_sandbox_runs(pool=llm_sandbox_pool())),
}

with stack:
    for line in sys.stdin:
        try:
            print(json.dumps(MEASUREMENTS[line.strip()]()), flush=True)
        except Exception as error:  # it is reported in place of a figure
            print(json.dumps(f"{type(error).__name__}: {error}"), flush=True)
