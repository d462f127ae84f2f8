"""No secret that Hatchway knows reaches a program, a model, a client or the journal."""

import json
import time
from pathlib import Path

import pytest

from harness.driver import Driver
from harness.host import wait_until
from harness.mcp_servers import scripted
from harness.model import ModelServer
from harness.python import start_python
from harness.service import serving
from harness.tools import REFUND, parameters, shell

SECRET = "shop/9f27+c1e4=b85d"
PASSWORD = "hunter2-x"
ATTEMPT = """
def attempt(function, **arguments):
    try:
        return function(**arguments)
    except ToolError as error:
        return [str(error), error.data]
"""
LOGIN = {"command": ["true"], "parameters": parameters(password="string")}


def state(operator):
    return Path(operator.env["HATCHWAY_STATE_DIR"])


def holders_of(text, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


def programs(operator):
    records = operator.command("audit", "show", "--json").json()
    return [record.get("program") for record in records if record["type"] == "run_start"]


def test_no_kind_of_tool_passes_a_secret_on(cli):
    long_list = '["%05000d", "%s"]'
    scripts = {
        "prints": 'echo "token=$SHOP_TOKEN"',
        "complains": 'echo "bad $SHOP_TOKEN" >&2; exit 1',
        "escapes": 'printf \'{"%s": "%s"}\' "$SHOP_TOKEN" "$SHOP_TOKEN" | sed "s,/,\\\\\\\\/,g"',
        "encodes": 'echo "?t=$SHOP_TOKEN" | sed "s,/,%2F,; s,+,%2B,; s,=b,%3Db,"',
        "is_long": f"printf '{long_list}' 0 \"$SHOP_TOKEN\"",
    }
    env = {"SHOP_TOKEN": SECRET, "SORT_KEY": "created_at"}
    tools = {name: shell(script, env=env) for name, script in scripts.items()}
    cli.configure(
        tools=tools | {"sorts": shell("echo $SORT_KEY", env=env)},
        mcpServers={"m": scripted() | {"env": env}},
    )
    calls = [f"attempt({name})" for name in scripts] + ["attempt(m_echo, environment=1)"]
    *values, data = cli.value_of(f"{ATTEMPT}[{', '.join(calls)}, sorts()]")
    assert data == "created_at"
    for value in map(json.dumps, values):
        assert "[redacted]" in value
        assert "c1e4" not in value
    assert holders_of("c1e4=b85d", state(cli)) == []


@pytest.mark.parametrize("shift", [0, 7, 14])
@pytest.mark.parametrize("secret", [SECRET, "correct horse's 9 staples"])
def test_the_cut_in_a_long_exception_leaves_no_part_of_a_secret(cli, secret, shift):
    cli.configure(tools={"unused": shell("true", env={"SHOP_TOKEN": secret})})
    code = (
        f"raise Exception('first' + ' ' * {shift} + f' {{key}}' * 2000 + ' ' * {shift} + ' last')"
    )
    error = cli.run(code, "--var", f'key="{secret}"').expect("error").error
    assert set(error["message"].replace(secret, "[redacted]").split()) == {
        "first",
        "[redacted]",
        "[...]",
        "last",
    }


@pytest.mark.parametrize("alphabet", ["base64", "base64url"])
def test_a_secret_is_masked_in_base64(cli, alphabet):
    env = {"SHOP_TOKEN": "k1?>?~?>?~?>?~?>?~"}  # its digits differ between the alphabets
    script = f'for user in a: ab: abc:; do printf "$user$SHOP_TOKEN" | basenc --{alphabet}; done'
    cli.configure(tools={"headers": shell(script, env=env)})
    lines = cli.value_of("headers()").split()
    assert len(lines) == 3
    for line in lines:
        user, _, rest = line.partition("[redacted]")
        assert len(user) <= 6
        assert len(rest) <= 3


def test_a_python_tool_passes_on_no_secret_of_its_process(cli):
    embedder = """
        import os
        from hatchway import Hatchway

        def fails():
            raise RuntimeError(f"401 for {os.environ['SHOP_TOKEN']}")

        with Hatchway({"fails": fails, "gives": lambda: [os.environ["SHOP_TOKEN"]]}) as hw:
            result = hw.run("print(gives()); fails()")
        print(result.raw)
    """
    cli.env["SHOP_TOKEN"] = SECRET
    shown = start_python(cli, cli.write("embedder.py", embedder)).finish().expect(0).stdout
    assert "['[redacted]']" in shown
    assert "401 for [redacted]" in shown
    assert SECRET not in shown


def test_a_model_gets_no_secret(cli):
    prints = "```python\nimport os; print(os.environ['SHOP_TOKEN']); 1 / 0\n```"
    with ModelServer(prints, "```python\n1\n```") as model:
        cli.env |= model.env
        cli.configure(model=model.settings(), sandbox={"env": {"SHOP_TOKEN": SECRET}})
        cli.command("ask", f"Is {SECRET} valid?", "--var", f'token="{SECRET}"').expect(0)
    sent = json.dumps(model.requests[-1].body)
    assert SECRET not in sent
    assert sent.count("[redacted]") == 3


def test_only_the_log_has_an_approval_commands_stderr(cli):
    handler = shell("echo the vault said 7f3a >&2; exit 1")
    with serving(cli, tools={"refund": REFUND}, approval={"handler": handler}) as service:
        ada = service.client("ada")
        run_id = ada.start("refund('O-1', 1)")
        with ada.stream(f"/v1/runs/{run_id}/events") as events:
            assert "vault" not in str(list(events))
        wait_until(lambda: service.log("approval_command"), "the log")
        assert "the vault said 7f3a" in service.log("approval_command")[0]["message"]


@pytest.mark.parametrize(
    "program",
    [f'login("{PASSWORD}")', f"word = '{PASSWORD}'\nlogin(word)\nraise ValueError(word)"],
    ids=["by position", "through a variable"],
)
def test_a_password_leaves_the_programs_text(cli, program):
    cli.configure(tools={"login": LOGIN})
    assert cli.run(program).outcomes == ["ok"]
    assert programs(cli) == [program.replace(PASSWORD, "[redacted]")]
    assert holders_of(PASSWORD, state(cli)) == []
    cli.command("audit", "verify").expect(0)


def test_a_password_leaves_the_other_steps_of_its_session(cli):
    with Driver(cli, tools={"login": LOGIN}) as driver:
        driver.do("open")
        for step in f"word = '{PASSWORD}'", "login(word)", f"word == '{PASSWORD}'":
            driver.step(step).expect("ok")
    assert programs(cli) == ["word = '[redacted]'", "login(word)", "word == '[redacted]'"]
    cli.command("audit", "verify").expect(0)


def test_cards_are_masked_by_default(cli):
    cli.configure(tools={"pay": {"command": ["true"]}})
    cli.value_of("pay(card='4242 4242 4242 4242', cvv='737', order='1700000000000')")
    assert programs(cli) == ["pay(card='[redacted]', cvv='[redacted]', order='1700000000000')"]
    assert holders_of("4242 4242", state(cli)) == holders_of('"737"', state(cli)) == []


def test_a_text_can_be_erased_but_not_edited(cli):
    first, second = (cli.run(f"'{name} lives here'") for name in ("Ada", "Bob"))
    assert cli.command("audit", "erase", first.run_id, "--json").expect(0).json() == {"erased": 1}
    cli.command("audit", "erase", "nonesuch").expect(2)
    assert holders_of("Ada lives", state(cli)) == []
    assert programs(cli) == [None, "'Bob lives here'"]
    assert cli.command("audit", "verify", "--json").expect(0).json()["notes"]

    cli.command("audit", "export", "copy").expect(0)
    for folder in state(cli), cli.folder / "copy":
        cli.command("audit", "verify", folder).expect(0)
        texts = folder / "programs.txt"
        texts.write_bytes(texts.read_bytes().replace(b"Bob", b"Eve"))
        fault = cli.command("audit", "verify", folder, "--json").expect(1).json()["fault"]
        assert (fault["kind"], second.run_id in fault["message"]) == ("edit", True)


def test_gc_leaves_no_trace_of_an_expired_result(cli):
    """A process that keeps the database open keeps its log too."""
    tools = {"read_out": shell("echo the-$((6 * 7))-result")}
    cli.configure(tools=tools, state={"retention": "1ms"})
    with Driver(cli) as driver:
        driver.run("1").expect("ok")
        assert cli.value_of("read_out()") == "the-42-result"
        assert holders_of("the-42-result", state(cli))
        time.sleep(0.01)
        cli.command("gc").expect(0)
        assert holders_of("the-42-result", state(cli)) == []


def test_the_usual_ways_to_name_and_spell_a_secret(cli):
    secrets = {
        "AWS_SECRET_ACCESS_KEY": "/JalrXUtnFEMI/bPxRfiCYEXAMPLEKEY",
        "PGPASSWORD": "correcthorsebattery",
        "MYSQL_PWD": "mysql-4f9a1c77",
        "SHOP_TOKEN_2": "second-3f9a1c77\n",
        "DATABASE_URL": "postgres://shop:db-9a1c77e2@db/orders",
    }
    data = {"POSTGRES_PASSWORD": "postgres", "TLS_KEY": "/etc/passwd", "TOKEN_URL": "https://a/v2"}
    cli.env |= secrets | data
    values = [value.strip() for value in (secrets | data).values()]
    cli.configure(tools={"show": {"command": ["cat", str(cli.write("shown", json.dumps(values)))]}})
    masked = [*["[redacted]"] * 4, "postgres://shop:[redacted]@db/orders"]
    assert cli.value_of("show()") == [*masked, *data.values()]


def test_a_replayed_result_is_masked_too(cli):
    cli.configure(tools={"make_key": {"command": ["echo", SECRET]}})
    first = cli.run("make_key()")
    cli.env["SHOP_TOKEN"] = SECRET
    second = cli.run("make_key()", "--resume", first.run_id)
    assert (first.value, second.value, second.outcomes) == (SECRET, "[redacted]", ["replayed"])


def test_a_program_cannot_hide_a_payee_by_calling_it_a_password(cli):
    cli.configure(tools={"login": LOGIN, "pay": {"command": ["true"]}})
    cli.value_of("login('Eve Mallory'); pay(to='Eve Mallory')")
    intent, _ = cli.command("audit", "show", "--tool=pay", "--json").json()
    assert intent["arguments"] == {"to": "Eve Mallory"}
