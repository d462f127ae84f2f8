"""Each system call that the seccomp profile does not allow, made from inside."""

import ctypes
import json

from harness.host import CHECKOUT, program

REFUSALS = {"EPERM", "ENOSYS", "EAFNOSUPPORT"}
# Past every call that Linux has, so that numbers yet to be given out are tried too.
NUMBERS = range(512)
# On x86-64, uretprobe and uprobe. The kernel shows them to no filter, and admits only its own use.
UNFILTERED = {335, 336}
# From here on, a runtime may answer that a call does not exist; see seccomp-profiles/README.md.
FIRST_RECENT = 424


def built_in_profile(name):
    name = "gvisor" if name == "gvisor" else "docker"
    return json.loads((CHECKOUT / "seccomp-profiles" / f"{name}.json").read_text())


def forbidden_by(profile):
    """Number: name. A call that is allowed for some arguments counts, as -1 is never among them."""
    name_of = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
    name_of.restype = ctypes.c_char_p
    names = {number: (name_of(0, number) or b"%d" % number).decode() for number in NUMBERS}
    allowed = {
        name
        for rule in profile["syscalls"]
        if rule["action"] == "SCMP_ACT_ALLOW" and "args" not in rule
        for name in rule["names"]
    }
    return {n: name for n, name in names.items() if name not in allowed and n not in UNFILTERED}


def check_filter(operator, profile, *flags, by_name_only=False):
    forbidden = forbidden_by(built_in_profile(profile))
    assert {"ptrace", "mount", "bpf", "clone", "socket"} <= set(forbidden.values())
    code = program("syscalls") + f"with_nonsense({list(forbidden)}), in_earnest()"
    result = operator.run(code, *flags).expect("ok")
    errors, earnest = result.value

    # Past the filter, such arguments would mostly give EINVAL, EFAULT or EBADF.
    got_through = {
        name: error
        for (number, name), error in zip(forbidden.items(), errors, strict=True)
        if error != "EPERM"
        and not (
            error == "ENOSYS" and (number >= FIRST_RECENT or (by_name_only and name.isdigit()))
        )
    }
    assert got_through == {}
    assert {name: errno for name, errno in earnest.items() if errno not in REFUSALS} == {}
    return result.protections["seccomp"]


def test_each_forbidden_call_is_refused(hatchway):
    installers = {"docker": "engine", "oci": "guest" if hatchway.backend.is_gvisor else "runtime"}
    installed_by = installers.get(hatchway.backend.name, "guest")
    assert check_filter(hatchway, hatchway.backend.name) == installed_by


def test_runsc_with_oci_seccomp_applies_the_profile_itself(docker):
    docker.engine.require_runtime("runsc-seccomp")
    flags = "--set=sandbox.backend=gvisor", "--set=sandbox.runtime=runsc-seccomp"
    # Its rules go by name, so a number that Linux has left unused is treated as a new call.
    assert check_filter(docker, "gvisor", *flags, by_name_only=True) == "engine"
    assert docker.value_of(program("ordinary_python"), *flags)["threads"] == [16, 25]
    assert docker.value_of("import select; select.select([], [1], [])", *flags) == [[], [1], []]


def test_own_seccomp_profile_replaces_the_built_in_one(hatchway):
    """It also shows that the filter, and nothing else, is what refuses ptrace."""
    profile = built_in_profile(hatchway.backend.name)
    profile["syscalls"].append({"names": ["ptrace"], "action": "SCMP_ACT_ALLOW"})
    hatchway.write("profile.json", json.dumps(profile))
    hatchway.configure(sandbox={"seccomp_profile": "profile.json"})
    seen = hatchway.value_of(program("syscalls") + "in_earnest()")
    assert seen["ptrace"] == "done"
    assert seen["unshare"] in REFUSALS
