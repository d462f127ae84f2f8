"""Someone who uses Hatchway, with a working folder, state and runtime folder of their own."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import textwrap
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import pytest

from harness.cgroups import Cgroup
from harness.host import (
    AS_ROOT,
    IS_ROOT,
    PATIENCE,
    SANITIZED_BUILD,
    json_values,
    mounts_under,
    output_of,
    wait_until,
)

EXIT_CODES = {
    "ok": 0,
    "error": 1,
    "stopped": 3,
    "out_of_memory": 3,
    "unresolved": 4,
    "suspended": 75,
    "timeout": 124,
    "failed": 125,
    "cancelled": 130,
}
SANITIZER_EXIT_CODE = 97
SANITIZER_REPORT = re.compile(r"Sanitizer|: runtime error: ")
UNUSED_UID = 54321
# Set by `scripts/cluster enter`.
CLUSTER = os.environ.get("HATCHWAY_TEST_CLUSTER")


@dataclass(frozen=True)
class Backend:
    """One way to run a sandbox."""

    name: str
    runtime: str
    transport: str

    def __str__(self):
        return f"{self.runtime if self.name == 'oci' else self.name}-{self.transport}"

    @property
    def is_gvisor(self):
        return self.runtime == "runsc"

    @property
    def has_relay(self):
        return self.transport != "files"

    @property
    def settings(self):
        """What selects it, under `sandbox`, leaving to the defaults what they would choose."""
        if self.name == "kubernetes":
            return {"backend": self.name, "image": Path(CLUSTER, "image").read_text().strip()}
        chosen = {"backend": self.name}
        if self.transport != ("socket" if self.name == "oci" else "files"):
            chosen["transport"] = self.transport
        if self.name == "oci" and self.runtime != "crun":
            chosen["runtime"] = self.runtime
        return chosen

    @property
    def flags(self):
        return [f"--set=sandbox.{key}={value}" for key, value in self.settings.items()]


DOCKER = Backend("docker", "runc", "files")
DOCKER_STREAM = Backend("docker", "runc", "stream")
GVISOR = Backend("gvisor", "runsc", "files")
GVISOR_STREAM = Backend("gvisor", "runsc", "stream")
CRUN = Backend("oci", "crun", "socket")
BACKENDS = [
    DOCKER,
    GVISOR,
    DOCKER_STREAM,
    GVISOR_STREAM,
    CRUN,
    Backend("oci", "crun", "files"),
    Backend("oci", "runc", "socket"),
    Backend("oci", "runsc", "socket"),
]
# Between them, these have each backend and each transport. The others are in the long suite.
USUAL_BACKENDS = {"docker-files", "gvisor-stream", "crun-socket"}
# For tests of logic. Whether an ordinary user can limit a container depends on the machine.
FASTEST = CRUN if IS_ROOT else DOCKER
POD = Backend("kubernetes", "runc", "stream")
# On a cluster, pods get every test that this would.
LIKE_POD = DOCKER_STREAM


def on(*backends):
    return pytest.mark.parametrize("backend", backends, indirect=True, ids=str)


def fitting(**wanted):
    return [b for b in BACKENDS if all(getattr(b, k) == v for k, v in wanted.items())]


def only(**wanted):
    """For a test of what is particular to one runtime or transport."""
    return on(*fitting(**wanted))


def usually(backends):
    """Those that are not among the usual ones are left to the long suite."""
    return [
        pytest.param(backend, marks=[] if str(backend) in USUAL_BACKENDS else [pytest.mark.long])
        for backend in backends
    ]


with_an_engine = on(*usually(b for b in BACKENDS if b.name != "oci"))
# Without root, runsc needs a systemd session: scripts/test --modern-host has one.
ROOTLESS = [b for b in BACKENDS if str(b) != "runsc-socket"]
for_an_ordinary_user = on(*usually(ROOTLESS))
for_each_user = pytest.mark.parametrize(
    ("backend", "become"),
    [
        pytest.param(*case.values, become, marks=case.marks)
        for become, backends in [("become_root", BACKENDS), ("become_ordinary_user", ROOTLESS)]
        for case in usually(backends)
    ],
    indirect=["backend"],
    ids=str,
)


def check_for_sanitizer_report(exit_code, text):
    assert exit_code != SANITIZER_EXIT_CODE, text
    assert not SANITIZER_REPORT.search(text), text


def ordinary_cache(cache):
    """Shared by the tests' ordinary users, so that only the first builds an image."""
    folder = Path(tempfile.gettempdir(), f"hatchway-test-cache-{crc32(bytes(cache)):x}")
    folder.mkdir(exist_ok=True)
    os.chown(folder, UNUSED_UID, UNUSED_UID)
    return folder


class Result:
    """A run's result, with its members as attributes."""

    def __init__(self, document):
        self.__dict__.update(document)

    def __repr__(self):
        return f"<{self.__dict__.get('status')}: {self.__dict__.get('error')}>"

    @property
    def outcomes(self):
        return [call["outcome"] for call in self.calls]

    def expect(self, status):
        assert self.status == status, f"{self.error}\n{self.stderr[-2000:]}"
        return self


@dataclass
class Finished:
    code: int
    raw_stdout: bytes
    stderr: str

    @property
    def stdout(self):
        return self.raw_stdout.decode()

    def expect(self, code, *words):
        """Checks the exit code, and that stderr has each of the words."""
        assert self.code == code, f"{self.stderr}\n{self.raw_stdout[-2000:]}"
        for word in words:
            assert word in self.stderr
        return self

    def json(self):
        assert self.raw_stdout, f"exit code {self.code}, and no output but: {self.stderr}"
        return json.loads(self.raw_stdout)

    def result(self):
        result = Result(self.json())
        assert self.code == EXIT_CODES[result.status]
        return result


class Process(subprocess.Popen):
    def finish(self, stdin=None):
        stdout, stderr = self.communicate(stdin, timeout=PATIENCE)
        finished = Finished(self.returncode, stdout, (stderr or b"").decode(errors="replace"))
        check_for_sanitizer_report(finished.code, finished.stderr)
        return finished


class Operator:
    def __init__(self, engine, backend, cache):
        self.engine = engine
        self.backend = backend
        self.binary = SANITIZED_BUILD / "bin/hatchway"
        self.uid = os.geteuid()
        self.launcher = []
        self.processes = []
        # Not pytest's folders, whose parents no other user may enter.
        self.home = Path(tempfile.mkdtemp(prefix="hatchway-test-"))
        self.runtime_dir = Path(tempfile.mkdtemp(prefix="test-", dir="/dev/shm"))
        self.folder = self.home / "work"
        self.folder.mkdir()
        self.cache = cache
        self.cgroup = Cgroup(f"{engine.cgroup}/{self.home.name}")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TERM": "xterm",
            "DOCKER_HOST": engine.host,
            "XDG_CACHE_HOME": str(cache),
            "HATCHWAY_STATE_DIR": str(self.home / "state"),
            "HATCHWAY_RUNTIME_DIR": str(self.runtime_dir),
            "HATCHWAY_BACKEND": "oci" if backend.name == "oci" else "auto",
            "HATCHWAY_CGROUP": self.cgroup.path,
            "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT_CODE}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT_CODE}:print_stacktrace=1",
        }

    # Who they are

    def become_root(self):
        if not IS_ROOT:
            self.engine.require_private("running as root")
            self.uid, self.launcher = 0, AS_ROOT
            del self.env["XDG_CACHE_HOME"]

    def become_ordinary_user(self):
        """A user whose only privilege is the group of the engine's socket, or a cgroup."""
        if not IS_ROOT:
            return
        # The checkout and root's own Python may be where no other user can read.
        build = self.binary.parents[1]
        self.binary = Path(shutil.copy(self.binary, self.home))
        for library in build.glob("lib/libhatchway.so*"):
            shutil.copy(library, self.home)
        self.env.update(PATH="/usr/bin:/bin", LD_LIBRARY_PATH=str(self.home))
        self.env["XDG_CACHE_HOME"] = str(ordinary_cache(self.cache))

        self.uid = UNUSED_UID
        ids = f"--reuid={self.uid}", f"--regid={self.uid}"
        self.launcher = ["setpriv", *ids, f"--groups={self.engine.socket.stat().st_gid}"]
        if self.backend.name == "oci":
            self.launcher = [*self.cgroup.delegate(self.uid), "setpriv", *ids, "--clear-groups"]
        output_of("chown", "-R", f"{self.uid}:{self.uid}", self.home, self.runtime_dir)

    # Their files

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        return path

    def configure(self, **settings):
        self.env["HATCHWAY_CONFIG"] = str(self.write("settings.json", json.dumps(settings)))

    def logged(self, name):
        """The JSON texts that a tool or reviewer of harness.tools has received."""
        path = self.folder / f"{name}.log"
        return json_values(path.read_text()) if path.exists() else []

    def wait_for_file(self, name, process, seconds=PATIENCE):
        path = self.folder / name
        wait_until(lambda: path.exists() or process.poll() is not None, name, seconds)
        assert path.exists(), process.finish()

    # Their commands

    def spawn(self, *command, **options):
        uses_sudo = "sudo" in self.launcher
        variables = ["env", *(f"{k}={v}" for k, v in self.env.items())] if uses_sudo else []
        defaults = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.folder,
            "env": self.env,
            # Away from the terminal of whoever runs the tests, unless sudo remembers them by it.
            "start_new_session": not uses_sudo,
        }
        process = Process([*self.launcher, *variables, *command], **defaults | options)
        self.processes.append(process)
        return process

    def command(self, *arguments, stdin=None):
        return self.spawn(self.binary, *arguments).finish(stdin)

    def queue(self):
        """The requests that wait. A run that is starting may have yet to make its state folder."""
        named = self.env.get("HATCHWAY_STATE_DIR")
        if named and not Path(named).exists():
            return []
        return self.command("approvals", "list", "--json").expect(0).json()

    def run_arguments(self, code, *flags):
        path = self.write(f"program{len(self.processes)}.py", code)
        return ["run", path.name, *self.backend.flags, *flags]

    def start(self, code, *flags):
        return self.spawn(self.binary, *self.run_arguments(code, "--json", *flags))

    def run(self, code, *flags):
        return self.start(code, *flags).finish().result()

    def value_of(self, code, *flags):
        return self.run(code, *flags).expect("ok").value

    def run_plainly(self, code, *flags):
        """Without --json."""
        return self.command(*self.run_arguments(code, *flags))

    @contextmanager
    def paused(self, code, *flags, seconds=PATIENCE):
        """Yields the process while the program is inside harness.tools.PAUSE."""
        process = self.start(code, *flags)
        self.wait_for_file("paused", process, seconds)
        yield process
        self.resume()

    def resume(self):
        (self.folder / "resume").touch()

    # What they leave behind

    def containers(self):
        pids = {str(process.pid) for process in self.processes}

        def is_mine(container):
            owner_pid = container["Labels"].get("hatchway.owner", ":").split(":")[-2]
            sources = (mount["Source"] for mount in container["Mounts"])
            return owner_pid in pids or any(s.startswith(f"{self.runtime_dir}/") for s in sources)

        in_engine = [
            container["Id"] for container in self.engine.containers() if is_mine(container)
        ]
        return in_engine + self.cgroup.containers()

    def inspect_container(self):
        (container,) = self.containers()
        return self.engine.get(f"/containers/{container}/json")

    def kill_container(self, container):
        if self.backend.name == "oci":
            self.cgroup.kill(container)
        else:
            self.engine.docker("kill", container)

    def remove_container(self, container):
        remove = ["docker", "--host", self.engine.host, "rm", "--force", container]
        subprocess.run(remove, capture_output=True, check=False)

    def leftovers(self):
        folders = [str(path) for path in self.runtime_dir.iterdir()]
        return self.containers() + mounts_under(self.runtime_dir) + folders

    def close(self):
        """Cleans up after a test, whether or not it passed, and returns what Hatchway had left."""
        self.resume()
        for process in self.processes:
            with process:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()
        leftovers = self.leftovers()
        as_root = AS_ROOT if self.uid == 0 else []
        self.cgroup.remove()
        for container in self.containers():
            self.remove_container(container)
        for mount in reversed(mounts_under(self.runtime_dir)):
            output_of(*as_root, "umount", "--lazy", mount)
        output_of(*as_root, "rm", "-rf", "--one-file-system", self.home, self.runtime_dir)
        return leftovers
