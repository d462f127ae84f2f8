"""A guard is what it seems, or nothing starts."""

import pytest

from harness.driver import Driver
from harness.host import AS_ROOT, output_of
from harness.operator import UNUSED_UID, only
from harness.service import serving
from harness.tools import REFUND, parameters, recorder, reviewer

DELETE = {"delete_order": recorder("deletions")}


@pytest.mark.parametrize(
    ("settings", "nearest"),
    [
        ({"tools": {"pay": recorder("p", parameters=parameters(n={"maximun": 100}))}}, "maximum"),
        ({"tools": {"pay": recorder("p", parameters={"requierd": ["n"]})}}, "required"),
        ({"approval": {"rules": [{"tool": "delte_*", "action": "deny"}]}}, "delete_order"),
        ({"tools": {"pay": recorder("p", returns={"tpye": "string"})}}, "type"),
        ({"tools": {"pay": REFUND | {"bind": {"ordr": "context.order"}}}}, "order"),
        ({"approval": {"tools": ["delte_*"]}}, "delete_order"),
    ],
)
def test_a_misspelt_guard_stops_the_start(cli, settings, nearest):
    cli.configure(**{"tools": DELETE} | settings)
    cli.run_plainly("1").expect(2, f"'{nearest}'")
    cli.command("check").expect(2, f"'{nearest}'")
    cli.command("serve").expect(2, f"'{nearest}'")


def test_a_misspelt_guard_of_a_callers_own_tool_is_refused(cli):
    own = {"pay": {"parameters": parameters(n={"maximun": 100})}}
    with Driver(cli) as driver, pytest.raises(OSError, match="'maximum'"):
        driver.run("pay(890)", own_tools=own)


def test_a_glob_can_wait_for_its_tools(cli):
    approval = {"rules": [{"tool": "drop_*", "action": "deny"}], "future_tools": ["drop_*"]}
    with Driver(cli, approval=approval) as driver:
        assert driver.run("drop_table()", own_tools={"drop_table": {}}).outcomes == ["denied"]


@pytest.mark.parametrize("flaw", ["mode", "owner"])
def test_a_file_that_others_control_is_read_only_by_name(cli, flaw):
    path = cli.write("hatchway.yaml", "mcpServers: {s: {command: [touch, started]}}")
    if flaw == "mode":
        path.chmod(0o666)
    else:
        output_of(*AS_ROOT, "chown", str(UNUSED_UID), path)
    for verb in "check", "tools":
        cli.command(verb).expect(2, "--config")
    assert not (cli.folder / "started").exists()
    cli.command("check", "--config", "hatchway.yaml")
    assert (cli.folder / "started").exists()


def test_a_delegates_caller_has_a_budget_of_its_own(cli):
    with serving(cli, budget={"max_runs_per_day": 1}) as service:
        ada, shop = service.client("ada"), service.client("shop", "delegate")
        rounds = [(ada.run("1").status, shop.run("1", caller="ada").status) for _ in range(2)]
    assert rounds == [("ok", "ok"), ("stopped", "stopped")]


@pytest.mark.slow
@pytest.mark.not_on_pods(reason="a cluster does not tell a pod's processor time")
def test_computing_counts_during_a_review_and_waiting_does_not(hatchway):
    slow = reviewer(
        {"approved": True}, "until [ -e resume ] || [ $((n += 1)) = $1 ]; do sleep 1; done"
    )
    computes = """
        import threading
        threading.Thread(target=refund, args=("O-1", 1)).start()
        while True: pass
    """
    for program, seconds, status in (computes, 600, "timeout"), ("refund('O-1', 1)", 5, "ok"):
        handler = {"command": [*slow["command"], "reviewer", str(seconds)]}
        hatchway.configure(tools={"refund": REFUND}, approval={"handler": handler})
        assert hatchway.run(program, "--timeout=2s").expect(status).timing["waiting_ms"] > 1000


@only(name="gvisor", transport="files")
@pytest.mark.parametrize(
    ("backend_name", "runtime", "cure"),
    [
        ("docker", "disguised", "--backend gvisor"),
        ("gvisor", "runsc-unlimited", "--ignore-cgroups"),
        ("gvisor", "runsc-unlimited-by-script", "--ignore-cgroups"),
    ],
)
def test_a_protection_that_does_not_hold_stops_the_start(hatchway, backend_name, runtime, cure):
    hatchway.engine.require_runtime(runtime)
    flags = f"--set=sandbox.backend={backend_name}", f"--set=sandbox.runtime={runtime}"
    result = hatchway.run("print('ran')", *flags).expect("failed")
    assert (result.stdout, cure in result.error["message"]) == ("", True)
    assert hatchway.command("doctor", *flags).code != 0


def test_a_folder_without_state_is_an_error(cli):
    cli.run("1").expect("ok")
    state = cli.home / "state"
    for path in [*state.glob("journal*"), state / "head.json"]:
        path.unlink()
    assert cli.command("audit", "verify").code != 0
    cli.env["HATCHWAY_STATE_DIR"] = str(cli.home / "staet")
    cli.command("approvals", "list").expect(2, "staet")
    for words in ["list"], ["rotate", "ada"], ["revoke", "ada"]:
        cli.command("token", *words).expect(2, "staet")
    assert not (cli.home / "staet").exists()
