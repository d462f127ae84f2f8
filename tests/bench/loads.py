"""What growth.py makes larger. Each load fills a folder, and gives the command to measure."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MCP_ECHO = Path(__file__).with_name("mcp_echo.py")
APPROVE = ["sh", "-c", """cat >/dev/null; echo '{"approved": true}'"""]
ANYTHING = {"type": "object", "additionalProperties": True}


@dataclass
class Scene:
    binary: Path
    folder: Path
    settings: dict[str, Any]

    def hatchway(self, *arguments: str) -> bytes:
        # As YAML, which costs more to read than JSON.
        lines = (f"{key}: {json.dumps(value)}\n" for key, value in self.settings.items())
        (self.folder / "hatchway.yaml").write_text("".join(lines))
        env = {**os.environ, "HATCHWAY_STATE_DIR": str(self.folder / "state")}
        done = subprocess.run(
            [self.binary, *arguments], cwd=self.folder, env=env, capture_output=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"hatchway {arguments[0]}: {done.stderr[-1000:]!r} {done.stdout[:1000]!r}")
        return done.stdout

    def run(self, code: str, *flags: str) -> list[str]:
        (self.folder / "program.py").write_text(f"{code}\nimport time\ntime.process_time()")
        return ["run", "program.py", "--json", *flags]

    def with_echo(self, parameters: object = ANYTHING) -> None:
        self.settings["tools"] = {"echo": tool(parameters)}

    def with_server(self, effect: str = "read", tools: int = 1) -> None:
        """Its tool costs no process."""
        server = {"command": sys.executable, "args": [str(MCP_ECHO), str(tools)]}
        self.settings["mcpServers"] = {"s": server}
        self.settings["effects"] = {"s.echo": effect}
        self.settings["approval"] = {"default": "allow", "handler": {"command": APPROVE}}


@dataclass(frozen=True)
class Load:
    subject: str
    size: int
    prepare: Callable[[Scene, int], list[str]]


def tool(parameters: object) -> dict[str, object]:
    return {"command": ["cat"], "effect": "read", "parameters": parameters}


def schema(count: int) -> dict[str, object]:
    properties = {f"p{n}": {"type": "integer"} for n in range(count)}
    return {"type": "object", "properties": properties, "required": list(properties)}


def rule(name: str, most: int) -> dict[str, object]:
    return {"tool": name, "when": {"p0": {"maximum": most}}, "action": "allow"}


def calls(count: int) -> str:
    return f"for n in range({count}): s_echo(n)"


def tools(scene: Scene, count: int) -> list[str]:
    scene.settings["tools"] = {f"t{n}": tool(schema(1)) for n in range(count)}
    scene.settings["approval"] = {"rules": [rule(f"t{n}", 1) for n in range(count)]}
    return scene.run(f"t{count - 1}(0)")


def server_tools(scene: Scene, count: int) -> list[str]:
    scene.with_server(tools=count)
    return scene.run(calls(1))


def rules(scene: Scene, count: int) -> list[str]:
    scene.with_echo(schema(1))
    scene.settings["approval"] = {"rules": [rule("echo", n) for n in range(count)]}
    return scene.run(f"echo({count - 1})")


def properties(scene: Scene, count: int) -> list[str]:
    scene.with_echo(schema(count))
    return scene.run(f"echo(*range({count}))")


def keys(scene: Scene, count: int) -> list[str]:
    scene.with_echo()
    return scene.run(f"call_tool('echo', {{str(n): n for n in range({count})}})")


def message(scene: Scene, size: int) -> list[str]:
    scene.with_echo()
    return scene.run(f"call_tool('echo', {{'text': 'x' * {size}}})")


def reads(scene: Scene, count: int) -> list[str]:
    scene.with_server()
    return scene.run(calls(count))


def writes(scene: Scene, count: int) -> list[str]:
    scene.with_server("write")
    return scene.run(calls(count))


def resumed(scene: Scene, count: int) -> list[str]:
    first = json.loads(scene.hatchway(*writes(scene, count)))
    return scene.run(calls(count), "--resume", first["run_id"])


def planned(scene: Scene, count: int) -> list[str]:
    return [*writes(scene, count), "--plan", "plan.json"]


def applied(scene: Scene, count: int) -> list[str]:
    scene.hatchway(*planned(scene, count))
    return ["apply", "plan.json", "--json"]


def journal(scene: Scene, count: int) -> list[str]:
    scene.hatchway(*reads(scene, max(count // 2, 1)))
    return ["audit", "verify"]


def files_in(scene: Scene, count: int) -> list[str]:
    (scene.folder / "data").mkdir()
    for n in range(count):
        (scene.folder / "data" / str(n)).write_text("x")
    return scene.run("", "--input", "data")


def files_out(scene: Scene, count: int) -> list[str]:
    code = f"for n in range({count}):\n    with open(str(n), 'w') as file: file.write('x')"
    return scene.run(code, "--output", "out.tar")


def streamed(load: Callable[[Scene, int], list[str]]) -> Callable[[Scene, int], list[str]]:
    return lambda scene, size: [*load(scene, size), "--set=sandbox.transport=stream"]


def output(scene: Scene, count: int) -> list[str]:
    return scene.run(f"for n in range({count}): print(n)")


LOADS = [
    Load("tools, each with a rule", 900, tools),
    Load("tools of an MCP server", 900, server_tools),
    Load("rules for one tool", 2000, rules),
    Load("properties in a schema", 800, properties),
    Load("keys in an argument", 30_000, keys),
    Load("bytes in a message", 1_500_000, message),
    Load("calls that read", 500, reads),
    Load("calls that write", 200, writes),
    Load("calls replayed by a resume", 200, resumed),
    Load("calls planned", 500, planned),
    Load("calls applied", 200, applied),
    Load("journal records verified", 2000, journal),
    Load("files in", 900, files_in),
    Load("files in, over stream", 900, streamed(files_in)),
    Load("files out", 900, files_out),
    Load("files out, over stream", 900, streamed(files_out)),
    Load("lines of output", 20_000, output),
]
