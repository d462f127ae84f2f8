"""`--server`, against the real service."""

import signal
import zipfile

import pytest

from harness.certificates import Authority
from harness.host import wait_until
from harness.model import ModelServer
from harness.service import serving
from harness.tools import ECHO, REFUND


@pytest.fixture
def service(cli):
    tools = {"echo": ECHO, "refund": REFUND}
    with serving(cli, tools=tools, sandbox={"files": {"max_inline": "1KiB"}}) as service:
        yield service


def there(cli, client, code, *flags):
    cli.env["HATCHWAY_TOKEN"] = client.token or ""
    path = cli.write("program.py", code)
    return cli.spawn(cli.binary, "run", path.name, "--server", client.address, *flags)


def test_it_is_like_a_local_run(cli, service):
    cli.write("data/sub/é b.txt", b"\xff\0")
    (cli.folder / "data/empty").mkdir()
    code = """
        import os, shutil, sys
        sys.stdout.buffer.write(b"\\xff\\0 caf\\xc3\\xa9\\n")
        os.mkdir("deep")
        shutil.copyfile("input/data/sub/é b.txt", "deep/é %?.bin")
        open("empty", "w").close()
        [echo(n), sorted(os.listdir("input/data"))]
    """
    flags = "--input=data", "--var=n=9007199254740993"
    ada = service.client("ada")
    remote = there(cli, ada, code, *flags, "--output=out", "--json").finish().result().expect("ok")
    assert (cli.folder / "out/deep/é %?.bin").read_bytes() == b"\xff\0"
    local = cli.run(code, *flags, "--output=out", "--overwrite")
    for result in remote, local:
        result.calls = [(call["tool"], call["arguments"]) for call in result.calls]
        del result.run_id, result.timing
    assert vars(remote) == vars(local)
    assert remote.value == [{"value": 9007199254740993}, ["empty", "sub"]]

    code += "    open('large', 'w').write('x' * 2000); 1 / 0"
    plain = there(cli, service.operator, code, *flags, "--output=out.zip").finish()
    plain.expect(1, "echo(", 'File "program.py"', "ZeroDivisionError")
    assert plain.raw_stdout == b"\xff\0 caf\xc3\xa9\n"
    names = zipfile.ZipFile(cli.folder / "out.zip").namelist()
    assert sorted(names) == ["deep/é %?.bin", "empty", "large"]

    there(cli, ada, "echo(1)", "--max-tool-calls=0").finish().expect(3)
    there(cli, ada, "while True: pass", "--timeout=100ms").finish().expect(124)
    there(cli, ada, "1", "--timeout=1h").finish().expect(2, "timeout")
    there(cli, ada, "1", "--caller=bob").finish().expect(2, "delegate")
    there(cli, service.stranger, "1").finish().expect(2, "set $HATCHWAY_TOKEN")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_run_ends_with_its_client(cli, service, how):
    process = there(
        cli, service.operator, "print('live', flush=True); import time; time.sleep(600)"
    )
    assert process.stdout.readline() == b"live\n"
    process.send_signal(how)
    if how == signal.SIGINT:
        process.finish().expect(130, "status: cancelled")
    wait_until(lambda: service.operator.runs()[0]["status"] == "cancelled", "the run's end")


def test_plan_and_apply(cli, service):
    ada, reviewer = service.client("ada"), service.client("rita", "approve")
    planned = there(cli, ada, "refund('O-1', 5)", "--plan=plan.json").finish()
    planned.expect(0, "hatchway apply plan.json --server")
    assert cli.logged("refunds") == []
    process = cli.spawn(cli.binary, "apply", "plan.json", "--server", ada.address)
    reviewer.decide(reviewer.approval(), approved=True).expect(200)
    process.finish().expect(0, "reviewer")
    assert cli.logged("refunds") == [{"order": "O-1", "amount": 5}]


def test_ask(cli):
    with ModelServer("```python\nfinal_answer(n + 1)\n```") as model:
        cli.env |= model.env
        with serving(cli, model=model.settings()) as service:
            flags = "--server", service.operator.address, "--pattern=steps", "--var=n=41"
            finished = cli.command("ask", "Add one", *flags).expect(0, "steps", "step 1:", "1 turn")
    assert finished.stdout == "42\n"


def test_tls(cli, tmp_path):
    authority = Authority(tmp_path)
    files = {"tls_certificate": "cert.pem", "tls_key": "key.pem"}
    with serving(cli, server={k: str(authority.server / v) for k, v in files.items()}) as service:
        ada = service.client("ada")
        there(cli, ada, "1").finish().expect(125, "certificate")
        there(cli, ada, "1", f"--server-ca={authority.certificate}").finish().expect(0, "value: 1")
