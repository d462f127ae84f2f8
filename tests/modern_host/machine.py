"""The virtual machine: its users, and what they can leave on it."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
import textwrap
import time
from contextlib import suppress
from pathlib import Path

from harness.operator import Finished
from harness.tools import ECHO

CGROUPS = Path("/sys/fs/cgroup")
# A bound on waiting, so that a hang fails. Emulation on a busy host needs a long one.
PATIENCE = 600


class Process(subprocess.Popen):
    def finish(self):
        stdout, stderr = self.communicate(timeout=PATIENCE)
        return Finished(self.returncode, stdout, stderr.decode(errors="replace"))


class User:
    """Runs commands as one of the users in `prepare`, in a working folder of its own."""

    def __init__(self, name, *, cgroup=None, env=None, **sandbox):
        self.account = pwd.getpwnam(name)
        self.sandbox = sandbox
        self.folder = Path(tempfile.mkdtemp(dir=self.account.pw_dir))
        shutil.chown(self.folder, name, name)
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin",
            "HOME": self.account.pw_dir,
            "USER": name,
            "HATCHWAY_CONFIG": str(self.folder / "settings.json"),
            **(env or {}),
        }
        self.launcher = ["setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"]
        if cgroup:
            enter = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
            self.launcher = ["sh", "-c", enter, cgroup, *self.launcher]
        self.processes = []
        self.configure()

    def configure(self, **sandbox):
        patient = {"timeout": "5m", "engine_timeout": "5m"}
        settings = {"sandbox": patient | self.sandbox | sandbox, "tools": {"echo": ECHO}}
        (self.folder / "settings.json").write_text(json.dumps(settings))

    def spawn(self, *command):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = Process([*self.launcher, *command], cwd=self.folder, env=self.env, **pipes)
        self.processes.append(process)
        return process

    def command(self, *arguments):
        return self.spawn("hatchway", *arguments).finish()

    def start(self, code, *flags):
        (self.folder / "program.py").write_text(textwrap.dedent(code))
        return self.spawn("hatchway", "run", "program.py", *flags)

    def run(self, code, *flags):
        return self.start(code, "--json", *flags).finish().result()

    def close(self):
        for process in self.processes:
            with process:
                process.kill()
        shutil.rmtree(self.folder)


class Session:
    """A login that stays open, so that each command need not wait for PAM."""

    def __init__(self, name):
        script = 'cut -d: -f3 /proc/self/cgroup; echo "$XDG_RUNTIME_DIR"; exec cat'
        self.name = name
        self.login = subprocess.Popen(
            ["runuser", "--login", name, "--command", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.cgroup = f"{CGROUPS}{self.login.stdout.readline().strip()}"
        self.runtime_dir = self.login.stdout.readline().strip()
        assert self.cgroup.endswith(".scope")

    def user(self, **sandbox):
        env = {
            "XDG_RUNTIME_DIR": self.runtime_dir,
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.runtime_dir}/bus",
        }
        return User(self.name, cgroup=self.cgroup, env=env, **sandbox)

    def close(self):
        self.login.communicate(timeout=PATIENCE)


def processes_and_mounts():
    """Mounts of every namespace count, since a rootless engine has its own."""
    namespaces = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is the kernel's
            program = os.readlink(process / "exe")
            # udev's workers come and go with the devices of a network.
            if program.endswith("/udevadm"):
                continue
            yield f"process {process.name} {program}"
            namespace = os.readlink(process / "ns/mnt")
            if namespace not in namespaces:
                namespaces.add(namespace)
                for line in (process / "mounts").read_text().splitlines():
                    yield f"mount {line.split()[1]}"


def traces():
    """Everything of the kinds that a sandbox is made of."""
    found = set(processes_and_mounts())
    found.update(f"cgroup {folder}" for folder, _, _ in os.walk(CGROUPS))
    # systemd keeps this file for as long as it knows the unit, also one that has failed.
    for pattern in "systemd/transient/*", "user/*/systemd/transient/*":
        found.update(f"unit {path}" for path in Path("/run").glob(pattern))
    for top in "/dev/shm", "/run", "/tmp", "/var/tmp":
        for folder, folders, files in os.walk(top):
            folders[:] = set(folders) - {"systemd", "udev", "log"}
            found.update(f"path {folder}/{name}" for name in folders + files)
    return found


def left_since(before):
    """Engines and systemd finish a removal after they have answered, so this waits for them."""
    # Docker removes the file of a network namespace only once a minute.
    deadline = time.monotonic() + 90
    while (left := traces() - before) and time.monotonic() < deadline:
        time.sleep(0.2)
    return sorted(left)
