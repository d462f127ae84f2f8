"""The cgroup under which one operator's containers go, where no engine starts them."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from harness.host import IS_ROOT, output_of, wait_until

MOUNT = Path("/sys/fs/cgroup")
IS_V2 = (MOUNT / "cgroup.controllers").exists()
HIERARCHIES = [MOUNT] if IS_V2 else [path for path in MOUNT.iterdir() if not path.is_symlink()]
# crun refuses cgroup v1 with this beside it, and only root can have it hidden.
COVER_HYBRID = f"[ ! -d {MOUNT}/unified ] || mount -t tmpfs tmpfs {MOUNT}/unified"


class Cgroup:
    def __init__(self, path):
        self.path = path
        self.folders = [hierarchy / path[1:] for hierarchy in HIERARCHIES]

    def folder(self, controller, container=""):
        return (MOUNT if IS_V2 else MOUNT / controller) / self.path[1:] / container

    def containers(self):
        """Those that have a cgroup in any hierarchy."""
        names = set()
        for folder in self.folders:
            with suppress(FileNotFoundError):
                names.update(name for name in os.listdir(folder) if name.startswith("hatchway-"))
        return sorted(names)

    def processes(self, container):
        with suppress(OSError):
            return list(
                map(int, (self.folder("pids", container) / "cgroup.procs").read_text().split())
            )
        return []

    def kill(self, container):
        for pid in self.processes(container):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def field(self, controller, container, name, key):
        lines = (self.folder(controller, container) / name).read_text().splitlines()
        return int(dict(map(str.split, lines))[key])

    def cpu_use(self, container):
        """The number of periods under a quota, and the nanoseconds used."""
        periods = self.field("cpu", container, "cpu.stat", "nr_periods")
        if IS_V2:
            return periods, self.field("cpu", container, "cpu.stat", "usage_usec") * 1000
        return periods, int((self.folder("cpuacct", container) / "cpuacct.usage").read_text())

    def delegate(self, uid):
        """Gives it to a user, and returns what their commands must be started with."""
        for folder in self.folders:
            folder.mkdir(parents=True, exist_ok=True)
        for folder in self.folder("cpuset").parent, self.folder("cpuset"):
            for name in ("cpuset.cpus", "cpuset.mems") * (not IS_V2):
                (folder / name).write_text((MOUNT / "cpuset" / name).read_text())
        if IS_V2:
            (self.folders[0].parent / "cgroup.subtree_control").write_text("+cpu +memory +pids")
            (self.folders[0] / "main").mkdir()
        output_of("chown", "-R", str(uid), *self.folders)
        # Under v2, a user can move processes only within what they own.
        first = f"echo $$ > {self.folders[0]}/main/cgroup.procs" if IS_V2 else COVER_HYBRID
        return ["unshare", "--mount", "sh", "-c", f'{first}; exec "$@"', "sh"]

    def remove(self):
        def is_gone():
            for folder in self.folders:
                for path, _, _ in os.walk(folder, topdown=False):
                    self.kill(os.path.relpath(path, folder))
                    with suppress(OSError):
                        os.rmdir(path)
            return not any(folder.exists() for folder in self.folders)

        if IS_ROOT:
            wait_until(is_gone, "the cgroups to go")
