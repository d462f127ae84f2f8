#!/usr/bin/env python3
"""Runs CPython's own tests, one module to a sandbox, and names those that fail only there.

SUITE is the `test` package of the python3 on PATH, such as Debian's libpython3.11-testsuite has.
A module that fails is run on the host too, as nobody and with no network but loopback. That needs
root, and a python3 that any user can run.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAM = HERE / "program.py"
# Those that touch the operating system.
MODULES = """
    os posix shutil tempfile pathlib pwd grp getpass time zoneinfo locale mimetypes platform
    sysconfig uuid sqlite3 mmap fcntl resource pty ctypes glob fileio stat posixpath select
    selectors poll epoll zipfile tarfile logging threading signal subprocess ssl socket httpservers
    venv asyncio concurrent_futures multiprocessing_fork multiprocessing_spawn
"""
# The image leaves these out.
TEST_EXTENSIONS = "_testcapi", "_testinternalcapi", "_testbuffer", "_ctypes_test"
# Runs in namespaces of its own.
ON_HOST = """
import fcntl, os, socket, struct, subprocess, sys, sysconfig
SIOCSIFFLAGS, IFF_UP, NOBODY = 0x8914, 1, 65534
suite, code = sys.argv[1:]
subprocess.run(["mount", "--bind", suite, sysconfig.get_path("stdlib") + "/test"], check=True)
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
os.chown(".", NOBODY, NOBODY)
os.setgroups([]), os.setgid(NOBODY), os.setuid(NOBODY)
os.execv(sys.executable, [sys.executable, "-c", code])
"""


def write_wheel(suite, folder):
    """As an input, the suite could not be imported by the `python -I` that its tests start.

    Gives its name, which differs for each suite because images are kept by their packages' names.
    """
    files = {f"test/{path.relative_to(suite)}": path for path in sorted(suite.rglob("*"))}
    for spec in map(find_spec, TEST_EXTENSIONS):
        if spec and spec.has_location:
            files[Path(spec.origin).name] = Path(spec.origin)
    files = {k: v for k, v in files.items() if v.is_file() and "__pycache__" not in k}
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files.values()))
    name = "cpython_tests_" + digest.hexdigest()[:12]
    info = f"{name}-1.dist-info"
    with zipfile.ZipFile(Path(folder, f"{name}-1-py3-none-any.whl"), "w") as wheel:
        for place, path in files.items():
            wheel.write(path, place)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name


def in_sandbox(options, names):
    command = [options.hatchway, "run", PROGRAM, "--json", f"--var=NAMES={json.dumps(names)}"]
    command += [f"--set={text}" for text in [f"sandbox.timeout={options.timeout}s", *options.set]]
    done = subprocess.run(command, input=b"", capture_output=True, check=False)
    result = json.loads(done.stdout or sys.exit(done.stderr.decode()))
    return result["value"] or {"ended": f"{result['status']}: {result['error']}"}


def on_host(options, names):
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        code = (
            f"NAMES = {names!r}\n"
            f"def final_answer(value): print(__import__('json').dumps(value), "
            f"file=open({str(answer)!r}, 'w'), flush=True)\n{PROGRAM.read_text()}"
        )
        namespaces = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        limit = ["timeout", "--signal=KILL", str(options.timeout)]
        subprocess.run(
            [*limit, *namespaces, "python3", "-c", ON_HOST, options.suite.resolve(), code],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": folder, "LANG": "C.UTF-8"},
            input=b"",
            capture_output=True,
            check=False,
        )
        return json.loads(answer.read_text()) if answer.exists() else {"ended": "no answer"}


def compare(options, module):
    inside = in_sandbox(options, [f"test.test_{module}"])
    failed = inside.get("failed", {})
    # A failed import or fixture has no name that can be loaded.
    are_loadable = all(name.startswith("test.") for name in failed)
    names = list(failed) if are_loadable else [f"test.test_{module}"]
    outside = on_host(options, names) if failed else {}
    only_inside = {name: failed[name] for name in failed if name not in outside.get("failed", {})}
    return {**inside, "module": module, "only_in_sandbox": only_inside, "host": outside}


def cause_in(trace):
    lines = trace.splitlines()
    return next((line for line in reversed(lines) if "Error" in line), lines[-1])


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, metavar="SUITE")
    parser.add_argument("modules", nargs="*", default=MODULES.split(), help="such as `os`")
    parser.add_argument("--set", action="append", default=[], metavar="SETTING=VALUE")
    parser.add_argument("--hatchway", default=HERE.parents[1] / "build/bin/hatchway")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for each module")
    parser.add_argument("--json", type=argparse.FileType("a"), help="gets a line for each module")
    return parser.parse_intermixed_args()


def main():
    options = read_options()
    with tempfile.TemporaryDirectory() as folder:
        options.set.append(f'sandbox.packages=["{write_wheel(options.suite, folder)}"]')
        os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=folder)
        for module in options.modules:
            found = compare(options, module)
            if options.json:
                print(json.dumps(found), file=options.json, flush=True)
            summary = found.get("ended") or (
                f"{found['ran']} ran, {found['skipped']} skipped, {len(found['failed'])} failed, "
                f"{len(found['only_in_sandbox'])} of them only in the sandbox"
            )
            if "ended" in found["host"]:
                summary += " (but the host gave no answer)"
            print(f"{module}: {summary}", flush=True)
            for name, trace in found["only_in_sandbox"].items():
                print(f"    {name}: {cause_in(trace)[:160]}", flush=True)


if __name__ == "__main__":
    main()
