"""The private cluster of scripts/cluster, as seen without Hatchway, and someone who uses it."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import suppress

from harness.host import PATIENCE, output_of, wait_until
from harness.operator import Operator

NAMESPACE = "hatchway-sandboxes"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
ADDRESS = "127.0.0.1", 6443


class Cluster:
    """Stands in for the Engine."""

    cgroup = ""
    is_private = True

    def __init__(self, folder):
        self.folder = folder
        self.host = "https://{}:{}".format(*ADDRESS)
        self.socket = folder / "containerd.sock"
        self.authority = folder / "ca.crt"
        self.admin_token, self.user_token = map(self._token, ["admin.yaml", "user.yaml"])

    def _token(self, name):
        view = "config", "view", "--raw", "--output=jsonpath={.users[0].user.token}"
        return output_of("kubectl", f"--kubeconfig={self.folder / name}", *view)

    def require_private(self, purpose):
        pass

    def require_runtime(self, runtime):
        assert runtime == "runc"

    def request(self, method, path, body=None):
        """As the cluster's administrator. Gives the status and the text."""
        context = ssl.create_default_context(cafile=self.authority)
        connection = http.client.HTTPSConnection(*ADDRESS, context=context, timeout=PATIENCE)
        headers = {
            "Authorization": f"Bearer {self.admin_token}",
            "Content-Type": "application/json",
        }
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def call(self, method, path, body=None):
        status, text = self.request(method, path, body)
        assert status // 100 == 2, text
        return json.loads(text)

    def get(self, path):
        return self.call("GET", path)

    def kubectl(self, *arguments):
        files = f"--kubeconfig={self.folder}/admin.yaml", f"--cache-dir={self.folder}/kubectl-cache"
        return output_of("kubectl", *files, f"--namespace={NAMESPACE}", *arguments)


class PodOperator(Operator):
    """Has only the rights that deploy/sandboxes grants."""

    def __init__(self, cluster, backend, cache):
        super().__init__(cluster, backend, cache)
        self.env["DOCKER_HOST"] = f"unix://{self.home}/no-engine.sock"
        self.env["KUBECONFIG"] = str(self.home / "kubeconfig")
        self.log_in({"token": cluster.user_token})

    def log_in(self, user, **cluster):
        usual = {"server": self.engine.host, "certificate-authority": str(self.engine.authority)}
        context = {"cluster": "c", "user": "u", "namespace": NAMESPACE}
        kubeconfig = {
            "current-context": "x",
            "contexts": [{"name": "x", "context": context}],
            "clusters": [{"name": "c", "cluster": usual | cluster}],
            "users": [{"name": "u", "user": user}],
        }
        (self.home / "kubeconfig").write_text(json.dumps(kubeconfig))

    def pods(self):
        time.sleep(0.2)  # tests poll this, and a list is costly
        pids = {str(process.pid) for process in self.processes}

        def is_mine(pod):
            owner = pod["metadata"].get("annotations", {}).get("hatchway.owner", ":")
            return owner.split(":")[-2] in pids

        return list(filter(is_mine, self.engine.get(PODS)["items"]))

    def containers(self):
        """Without those that are deleted, and that the kubelet is still taking down."""
        pods = (pod["metadata"] for pod in self.pods())
        return [pod["name"] for pod in pods if "deletionTimestamp" not in pod]

    def close(self):
        leftovers = super().close()
        wait_until(lambda: not self.pods(), "the kubelet to finish with the deleted pods")
        return leftovers

    def remove_container(self, name):
        self.engine.request("DELETE", f"{PODS}/{name}")


class Wire:
    """A way to the API server that a test can cut."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = "https://{}:{}".format(*self.listener.getsockname())
        self.sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                pair = self.listener.accept()[0], socket.create_connection(ADDRESS)
                self.sockets += pair
                for ends in pair, pair[::-1]:
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    @staticmethod
    def _carry(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def cut(self):
        """Only the connections that are open now."""
        for end in list(self.sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for end in [self.listener, *self.sockets]:
            end.close()
