"""The privileges that a program lacks, tried from inside and asked of the engine."""

import pytest

from harness.host import program
from harness.operator import for_an_ordinary_user, with_an_engine
from harness.tools import PAUSE
from manual import pages

REFUSALS = {"EPERM", "ENOSYS", "EAFNOSUPPORT"}


def check_confinement(operator):
    result = operator.run(program("confinement")).expect("ok")
    seen = result.value

    shares_files = operator.backend.transport == "files"
    guest_uid = operator.uid if operator.uid and shares_files else 65532
    is_rootless = operator.backend.name == "oci" and operator.uid != 0
    if is_rootless and operator.backend.runtime == "runc":
        assert seen["uid_map"] == [0, operator.uid, 1]
    else:
        assert seen["ids"][:3] == [guest_uid] * 3
        assert 0 not in seen["ids"]
        # In a user namespace, the other ids do not even exist.
        assert seen["become_root"] in ({"EINVAL"} if is_rootless else REFUSALS)
    assert seen["give_away"] in ({"EINVAL"} if is_rootless else REFUSALS)
    assert result.protections["runtime"] == operator.backend.runtime
    assert seen["capabilities"] == [0] * 6
    assert seen["bounding_set"] == []
    assert seen["no_new_privileges"] == 1
    assert seen["raise_limit"] != "done"

    assert seen["cwd"] == "/workspace"
    assert set(seen["writable"].values()) == {"done"}
    assert set(seen["unwritable"].values()) <= {"EROFS", "EACCES"}
    assert seen["forge_response"] in ({"EROFS", "EACCES"} if shares_files else {"ENOENT"})
    assert seen["root_is_read_only"]
    assert seen["devices"] == []

    assert seen["interfaces"] == ["lo"]
    assert seen["localhost"] == "127.0.0.1"
    assert seen["processes"] <= 3
    assert result.protections["network"] == "none"
    documented = pages.section("docs/security.md", "What a result reports")
    assert [name for name in result.protections if f"`{name}`" not in documented] == []
    return result


@pytest.mark.not_on_pods(reason="a pod has an interface and a uid of its own; see test_pods.py")
def test_confinement_under_root(hatchway):
    hatchway.become_root()
    assert check_confinement(hatchway).protections["workspace"] == "own size"


@pytest.mark.not_on_pods(reason="a pod has an interface and a uid of its own; see test_pods.py")
@for_an_ordinary_user
def test_confinement_under_an_ordinary_user(hatchway):
    hatchway.become_ordinary_user()
    bound = "memory limit" if hatchway.backend.transport == "files" else "own size"
    assert check_confinement(hatchway).protections["workspace"] == bound


@pytest.mark.not_on_pods(reason="inspects Docker; test_pods.py has its like")
@with_an_engine
def test_engine_is_asked_for_every_protection(hatchway):
    hatchway.configure(tools={"pause": PAUSE})
    with hatchway.paused("pause()") as process:
        container = hatchway.inspect_container()
    result = process.finish().result().expect("ok")

    host = container["HostConfig"]
    assert host["Runtime"] == hatchway.backend.runtime
    assert host["ReadonlyRootfs"]
    assert not host["Privileged"]
    assert host["CapDrop"] == ["ALL"]
    assert host["Memory"] == host["MemorySwap"] == 1 << 30
    assert host["LogConfig"]["Type"] == "none"
    assert container["Name"].startswith("/hatchway-")
    assert int(container["Config"]["Labels"]["hatchway.deadline"]) > 0
    assert result.backend == hatchway.backend.name


@pytest.mark.parametrize("runtime", ["runc", "no-such-runtime"])
def test_gvisor_never_falls_back(docker, runtime):
    flags = "--set=sandbox.backend=gvisor", f"--set=sandbox.runtime={runtime}"
    done = docker.run_plainly("print('started')", *flags)
    assert done.code in {2, 125}
    assert runtime in done.stderr
    assert done.stdout == ""
