"""The real engine, as seen without Hatchway."""

import http.client
import json
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.host import AS_ROOT, PATIENCE, output_of


class Engine:
    def __init__(self, host):
        self.host = host
        self.socket = Path(host.removeprefix("unix://"))
        settings = self.socket.with_name("hatchway-engine.json")
        self.is_private = settings.exists()
        # It caps all the tests' containers, whether or not the engine starts them.
        self.cgroup = json.loads(settings.read_text())["cgroup-parent"] if self.is_private else ""

    def require_private(self, purpose):
        if not self.is_private:
            pytest.skip(f"{purpose} needs root or sudo, and the engine that scripts/test starts")

    def require_runtime(self, runtime):
        if runtime not in self.get("/info")["Runtimes"]:
            pytest.skip(f"the engine at {self.host} has no runtime {runtime}")

    def get(self, path):
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(PATIENCE)
            channel.connect(str(self.socket))
            connection = http.client.HTTPConnection("engine")
            connection.sock = channel
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read()
        assert response.status == 200, body
        return json.loads(body)

    def containers(self):
        return self.get("/containers/json?all=1")

    def docker(self, *arguments):
        return output_of("docker", "--host", self.host, *arguments)

    @contextmanager
    def service(self, *command):
        """Runs a command in a private engine's network namespace, and yields its process."""
        pid = self.socket.with_name("dockerd.pid").read_text().strip()
        # It ends with its standard input, since only root could send it a signal.
        until_end_of_input = ["sh", "-c", '"$@" & read -r _; kill $!; wait', "sh"]
        with subprocess.Popen(
            [*AS_ROOT, "nsenter", "--net", "--target", pid, *until_end_of_input, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            yield process
