"""Sends a program and then its correction through a door. Prints both results, and what the model
was told of the first.

Its input is a list of [DOOR, SETTINGS_FILE, PROGRAM, CORRECTION].
"""

import json
import sys

from hatchway import Hatchway


def resume(config, first, second):
    with Hatchway(config=config) as hw:
        failed = hw.run(first)
        return failed.raw, hw.run(second, resume=failed.run_id).raw, ""


def session(config, *programs):
    with Hatchway(config=config) as hw, hw.session() as steps:
        return *(steps.run(program).raw for program in programs), ""


def langchain(config, *programs):
    from hatchway.langchain import HatchwayTool

    with HatchwayTool(config=config) as tool:
        call = {"name": tool.name, "type": "tool_call", "id": "1"}
        thread = {"configurable": {"thread_id": config}}
        replies = [tool.invoke(call | {"args": {"code": code}}, thread) for code in programs]
    return *(reply.artifact for reply in replies), replies[0].content


def smolagents(config, *programs):
    import smolagents as framework

    from hatchway.smolagents import HatchwayExecutor

    class Script(framework.Model):
        replies = (f"<code>\n{program}\n</code>" for program in (*programs, "final_answer(0)"))

        def generate(self, messages, **_):
            return framework.ChatMessage("assistant", next(self.replies))

    executor = HatchwayExecutor(config=config)
    with framework.CodeAgent([], Script(), executor=executor, verbosity_level=-1) as agent:
        agent.run("Refund.")
        return *(result.raw for result in executor.results[:2]), agent.memory.steps[1].observations


print(json.dumps([globals()[door](*rest) for door, *rest in json.load(sys.stdin)]))
