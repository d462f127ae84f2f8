"""Settings and programs as people write and save them."""

import json

import pytest

BOM = b"\xef\xbb\xbf"
GREETER = {"tools": {"greet": {"command": ["./mes outils/salut é.sh"], "description": "Café"}}}
GREETER_YAML = """\
# Réglages
tools:
  greet:
    command: [./mes outils/salut é.sh]
    description: Café
"""


def as_on_windows(text):
    return BOM + text.replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    ("name", "text"),
    [("réglages.yaml", GREETER_YAML), ("réglages.json", json.dumps(GREETER, indent="\t"))],
    ids=["yaml", "json"],
)
def test_bom_crlf_accents_and_spaces(cli, name, text):
    settings = cli.write(f"mon dossier/{name}", as_on_windows(text))
    cli.write("mon dossier/mes outils/salut é.sh", "#!/bin/sh\ncat mot\n").chmod(0o755)
    cli.write("mon dossier/mot", '"été"')
    code = 'print(greet(), greet.__doc__.strip(), repr("""à\nb"""))\n1 / 0\n'
    program = cli.write("mon programme é.py", as_on_windows(code))

    flags = "--config", settings, "--json", *cli.backend.flags
    result = cli.command("run", program.name, *flags).result().expect("error")
    assert result.stdout == "été Café 'à\\nb'\n"
    assert f'"{program.name}", line 3' in result.error["traceback"]


def test_where_settings_come_from(cli):
    def tools(*flags):
        return [tool["name"] for tool in cli.command("tools", "--json", *flags).expect(0).json()]

    assert tools() == []
    for name in "hatchway", "variable", "flag":
        cli.write(f"{name}.yaml", f"tools: {{from_{name}: {{command: [cat]}}}}")
    assert tools() == ["from_hatchway"]
    cli.env["HATCHWAY_CONFIG"] = "variable.yaml"
    assert tools() == ["from_variable"]
    assert tools("--config", "flag.yaml") == ["from_flag"]


def test_flags_win_over_the_file(hatchway):
    written = {"backend": "docker", "env": {"COLOUR": "red"}}
    hatchway.configure(sandbox=hatchway.backend.settings | written)
    program = b"import os; os.environ['COLOUR']"
    flags = "--backend", hatchway.backend.name, "--set", "sandbox.env.COLOUR=blue"
    result = hatchway.command("run", "-", "--json", *flags, stdin=program).result()
    assert (result.backend, result.value) == (hatchway.backend.name, "blue")


PAY = "tools:\n  pay: {command: [cat], parameters: {properties: {amount: {type: number}}}}\n"
MISTAKES = {
    "misspelt key": ("sandbox:\n  memroy: 1g\n", ["hatchway.yaml:2", "memroy", "memory"]),
    "duplicate key": ("max_tool_calls: 1\nmax_tool_calls: 2\n", ["hatchway.yaml:2"]),
    "bad size": ("sandbox:\n  memory: lots\n", ["hatchway.yaml:2", "sandbox.memory"]),
    "bad choice": ("sandbox: {network: ful}\n", ["sandbox.network", "none, restricted, full"]),
    "not YAML": ("tools: [\n", ["hatchway.yaml:"]),
    "unset variable": ("sandbox: {image: '${NOT_SET}'}\n", ["hatchway.yaml:1", "NOT_SET"]),
    "tool without command": ("tools: {pay: {}}\n", ["pay", "command"]),
    "bad schema": ("tools: {pay: {command: [cat], parameters: {type: objet}}}\n", ["pay", "type"]),
    "approval of no tool": (PAY + "approval: {tools: [pey]}\n", ["hatchway.yaml:3", "pey"]),
    "rule on no argument": (
        PAY + "approval: {rules: [{tool: pay, when: {amont: {maximum: 1}}, action: allow}]}\n",
        ["hatchway.yaml:3", "amont"],
    ),
    "rule with no such keyword": (
        PAY + "approval: {rules: [{tool: pay, when: {amount: {max: 1}}, action: allow}]}\n",
        ["hatchway.yaml:3", "max"],
    ),
    "webhook without secret": ("approval: {handler: {webhook: 'http://localhost'}}\n", ["secret"]),
    "negative budget": ("budget: {max_cost_per_day: -1}\n", ["budget.max_cost_per_day"]),
    "missing profile": ("sandbox: {seccomp_profile: absent.json}\n", ["absent.json"]),
}


@pytest.mark.parametrize(("text", "words"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_named_and_nothing_runs(cli, text, words):
    cli.write("hatchway.yaml", text)
    assert cli.run_plainly("print('ran')").expect(2, *words).stdout == ""
    cli.command("check").expect(2, *words)
