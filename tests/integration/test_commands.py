"""The command line: usage, and each verb besides `run`."""

import re

import pytest

from harness.tools import REFUND

VERBS = ["run", "tools", "check", "init", "doctor", "image build", "gc"]


def test_help_lists_every_verb(cli):
    text = cli.command("--help").expect(0).stdout
    assert [verb for verb in VERBS if verb not in text] == []
    assert re.search(r"\d+\.\d+\.\d+", cli.command("--version").expect(0).stdout)


@pytest.mark.parametrize("verb", VERBS)
def test_help_of_a_verb(cli, verb):
    assert f"hatchway {verb}" in cli.command(*verb.split(), "--help").expect(0).stdout
    assert list(cli.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("", "run"),
        ("rnu", "rnu"),
        ("image", "build"),
        ("run", "PROGRAM"),
        ("run absent.py", "absent.py"),
        ("run folder", "folder"),
        ("run binary.py", "binary.py"),
        ("run ok.py ok.py", "ok.py"),
        ("run ok.py --frobnicate", "--frobnicate"),
        ("run ok.py --timeout", "--timeout"),
        ("run ok.py --timeout soon", "timeout"),
        ("run ok.py --max-tool-calls -1", "calls"),
        ("run ok.py --backend podman", "gvisor"),
        ("run ok.py --set memory", "KEY=VALUE"),
        ("run ok.py --context {", "context"),
        ("run ok.py --config absent.yaml", "absent.yaml"),
        ("run ok.py --plan plan.json", "--plan"),
    ],
)
def test_wrong_usage(cli, line, word):
    cli.write("ok.py", "print('ran')")
    cli.write("binary.py", b"print('ran')\0\xff")
    (cli.folder / "folder").mkdir()
    assert cli.command(*line.split()).expect(2, word).stdout == ""


def test_error_goes_to_stderr_with_its_traceback(cli):
    done = cli.run_plainly("print('before')\nraise ValueError('wrong')")
    assert done.expect(1, "line 2", "ValueError: wrong").stdout == "before\n"


def test_tools_and_check_need_no_engine(cli):
    cli.env["DOCKER_HOST"] = f"unix://{cli.home}/missing.sock"
    cli.configure(tools={"refund": {**REFUND, "description": "Pay back."}})
    text = cli.command("tools").expect(0).stdout
    assert "refund(order: str, amount: float)" in text
    assert "Pay back." in text
    (tool,) = cli.command("tools", "--json").expect(0).json()
    assert (tool["name"], tool["effect"]) == ("refund", "irreversible")

    warnings = cli.command("check", "--json", "--set=approval.tools=['drop_*']").expect(0).json()
    assert any("drop_*" in warning for warning in warnings["warnings"])


def test_init_writes_a_project_that_runs(hatchway):
    hatchway.command("init", "my project").expect(0)
    hatchway.folder /= "my project"
    hatchway.command("check").expect(0)
    result = hatchway.command("run", "example.py", "--json", *hatchway.backend.flags).result()
    assert "ok" in result.expect("ok").outcomes


@pytest.mark.parametrize("name", ["hatchway.yaml", "example.py"])
def test_init_overwrites_nothing(cli, name):
    mine = cli.write(name, "# mine")
    cli.command("init").expect(2, name)
    assert mine.read_text() == "# mine"


@pytest.mark.parametrize("become", ["become_root", "become_ordinary_user"])
def test_doctor_observes_each_protection(hatchway, become):
    getattr(hatchway, become)()
    report = hatchway.command("doctor", "--json", *hatchway.backend.flags).expect(0).json()
    assert report["ok"]
    names = " ".join(check["name"] for check in report["checks"]).lower()
    subjects = ["engine", "image", "seccomp", "network", "capabilities", "user", "root", "memory"]
    assert [subject for subject in subjects if subject not in names] == []


def test_doctor_notices_a_protection_that_is_missing(hatchway):
    hatchway.write("open.json", '{"defaultAction": "SCMP_ACT_ALLOW"}')
    hatchway.configure(sandbox={"seccomp_profile": "open.json"})
    report = hatchway.command("doctor", "--json", *hatchway.backend.flags).json()
    faults = [check for check in report["checks"] if check["status"] != "ok"]
    assert any("seccomp" in check["name"] and check["cure"] for check in faults)


def test_doctor_without_an_engine_gives_the_cure(cli):
    cli.env["DOCKER_HOST"] = f"unix://{cli.home}/missing.sock"
    report = cli.command("doctor", "--json").expect(1).json()
    assert not report["ok"]
    assert "missing.sock" in str(report["checks"])
    plain = cli.command("doctor").expect(1)
    assert "DOCKER_HOST" in plain.stdout + plain.stderr
