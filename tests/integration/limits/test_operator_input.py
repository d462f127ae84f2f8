"""What a command is given: settings, programs, options, plans and journals."""

import json

import pytest

from harness.excess import DEEP, DENSE, MIB, sparse_file
from harness.tools import ECHO


def aliases(first, form):
    """Each level has ten of the one before."""
    levels = (f"a{n + 1}: &a{n + 1} {form(f'*a{n}')}\n" for n in range(12))
    return f"a0: &a0 {first}\n" + "".join(levels)


def with_schema(schema):
    return json.dumps({"tools": {"t": {"command": ["true"], "parameters": schema}}})


def lines(form, count):
    return "".join(form.format(n) + "\n" for n in range(count))


TOO_LARGE = "too large"
CHAIN = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(20_000)} | {"d20000": {}}
SETTINGS = {
    "aliases in lists": (aliases("[x]", lambda a: f"[{', '.join([a] * 10)}]"), TOO_LARGE),
    "aliases in merges": (
        aliases("{x: y}", lambda a: "{" + ", ".join(f"k{n}: {{<<: {a}}}" for n in range(10)) + "}"),
        TOO_LARGE,
    ),
    "aliases of a long text": (f"a: &a {'x' * MIB}\nb: [{'*a, ' * 1000}]", TOO_LARGE),
    "a long variable": (f"a: {'${LONG}' * 10_000}", "too large"),
    "a long variable, in JSON": (json.dumps({"a": ["${LONG}"] * 10_000}), "too large"),
    "deep YAML": ("a: " + DEEP.decode(), "too deep"),
    "deep blocks": ("- " * MIB, "too deep"),
    "deep JSON": ('{"a": ' + DEEP.decode(), "too deep"),
    "dense JSON": ('{"a": [' + "0," * 2_000_000 + "0]}", "more than 250000 values"),
    "keys": (lines("k{}: 0", 300_000), "more than 10000 keys"),
    "anchors": (lines("- &a{} 0", 300_000), "more than 10000 anchors"),
    "a tool's name": (json.dumps({"tools": {"x" * MIB: ECHO}}), "1 to 128 characters"),
    "subschemas": (with_schema({"anyOf": [{}] * 200_000}), "more than 20000 subschemas"),
    "references": (
        with_schema({"$ref": "#/$defs/d19000", "$defs": dict(list(CHAIN.items())[19_000:])}),
        "more than 100 in a row",
    ),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_settings(capped, name):
    text, words = SETTINGS[name]
    capped.env["LONG"] = "x" * 100_000
    capped.write("hatchway.yaml", text.encode())
    capped.command("check").expect(2, words)


def test_files_that_settings_name(capped):
    huge = sparse_file(capped, "huge")
    capped.command("check", "--config", huge).expect(2, "huge is larger than")
    capped.configure(mcpServers={"s": {"command": "true", "envFile": huge}})
    capped.command("check").expect(2, "huge is larger than")


def test_program_and_task(capped):
    huge = sparse_file(capped, "huge")
    capped.command("run", huge).expect(2, "huge is larger than")
    capped.command("run", "-", stdin=b"#" * (16 * MIB + 1)).expect(2, "raise sandbox.max_message")
    with (capped.folder / huge).open() as task:
        asking = capped.spawn(capped.binary, "ask", "-", "--model=openai:m", stdin=task)
    asking.finish().expect(2, "standard input is larger than")


OPTIONS = {
    "context": (["--context", json.dumps("x" * 102_400)], "within 100KiB"),
    "deep context": (["--context", "[" * 100_000], "too deep"),
    "deep variable": (["--var", "x=" + "[" * 100_000], "too deep"),
    "variables": (
        ["--var", f"x={json.dumps('x' * 1024)}", "--set=sandbox.max_message=1KiB"],
        "raise sandbox.max_message",
    ),
    "caller": (["--caller", "x" * 1025], "1 to 1024 bytes"),
    "key": (["--set", "a." * 50_000 + "a=1"], "dotted"),
    "input": (["--input", "huge"], "sandbox.files.max_input"),
}


@pytest.mark.parametrize("name", OPTIONS)
def test_options(capped, name):
    flags, words = OPTIONS[name]
    sparse_file(capped, "huge")
    capped.run_plainly("1", *flags).expect(2, words)


def test_plans(capped):
    capped.command("apply", sparse_file(capped, "huge")).expect(2, "huge is larger than")
    for text, words in (DENSE, "more than 2000000 values"), (DEEP, "too deep"):
        capped.command("apply", capped.write("plan.json", text)).expect(2, words)


@pytest.mark.long
def test_journal_lines(capped):
    capped.run("1").expect("ok")
    journal = capped.home / "state/journal.jsonl"
    first, *rest = journal.read_bytes().splitlines(keepends=True)

    def expect_refusal():
        assert "edit at record 1" in capped.command("audit", "verify").expect(1).stdout
        capped.command("audit", "show").expect(125, "line 1", "record")

    for value in DENSE, DEEP:
        swollen = first.replace(b',"mac":', b',"x":' + value + b',"mac":')
        journal.write_bytes(b"".join([swollen, *rest]))
        expect_refusal()
    with journal.open("wb") as file:
        file.seek(512 * MIB)
        file.writelines([b"\n", *rest])
    expect_refusal()
