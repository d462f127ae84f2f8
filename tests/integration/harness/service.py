"""A running `hatchway serve`, and clients of it."""

import http.client
import json
import signal
import socket
import ssl
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from email.message import Message
from urllib.parse import urlsplit

from harness.host import PATIENCE, wait_until
from harness.operator import Result, check_for_sanitizer_report

LOOPBACK = "127.0.0.1:0"


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=PATIENCE)
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)

    def expect(self, status, *words):
        """Checks the status, and that a failure is a problem document with each of the words."""
        assert self.status == status, self.body[:2000]
        if status >= 400:
            assert self.headers["Content-Type"] == "application/problem+json"
            assert self.json()["status"] == status
        for word in words:
            assert word in self.json()["detail"], self.body
        return self

    def result(self):
        return Result(self.expect(200).json())


@dataclass
class Event:
    name: str
    data: object
    id: int | None


class Stream:
    """Server-sent events. Iterating skips the heartbeats."""

    def __init__(self, response):
        assert response.status == 200, response.read()
        assert response.headers["Content-Type"] == "text/event-stream"
        self.response = response

    def block(self):
        """The lines up to the next empty one; none at the stream's end."""
        lines = iter(lambda: self.response.readline().decode().removesuffix("\n"), "")
        return dict(line.split(": ", 1) for line in lines)

    def __iter__(self):
        while block := self.block():
            if "event" in block:
                number = int(block["id"]) if "id" in block else None
                yield Event(block["event"], json.loads(block["data"]), number)

    def next(self, name):
        """The data of the next event of that name."""
        return next(event.data for event in self if event.name == name)


@dataclass(frozen=True)
class Client:
    address: str
    token: str | None = None
    authority: str | None = None  # the path of a CA's certificate

    def connect(self):
        if self.address.startswith("unix:"):
            return UnixConnection(self.address.removeprefix("unix:"))
        url = urlsplit(self.address)
        if url.scheme == "http":
            return http.client.HTTPConnection(url.netloc, timeout=PATIENCE)
        context = ssl.create_default_context(cafile=self.authority)
        return http.client.HTTPSConnection(url.netloc, timeout=PATIENCE, context=context)

    def send(self, method, path, body=None, headers=None):
        """Returns the connection, without waiting for the response. A dict is sent as JSON."""
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if isinstance(body, dict):
            body, bearer["Content-Type"] = json.dumps(body), "application/json"
        connection = self.connect()
        connection.request(method, path, body, bearer | (headers or {}))
        return connection

    def request(self, method, path, body=None, headers=None):
        return receive(self.send(method, path, body, headers))

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def delete(self, path):
        return self.request("DELETE", path)

    @contextmanager
    def stream(self, path, headers=None):
        connection = self.send("GET", path, None, headers)
        with closing(connection), connection.getresponse() as response:
            yield Stream(response)

    def run(self, code, **fields):
        return self.post("/v1/runs", {"code": code, **fields}).result()

    def start(self, code, path="/v1/runs", **fields):
        """Returns the run's id."""
        return self.post(path, {"code": code, "wait": False, **fields}).expect(202).json()["run_id"]

    def finish(self, run_id):
        with self.stream(f"/v1/runs/{run_id}/events") as events:
            return Result(events.next("result"))

    def status_of(self, run_id):
        return self.get(f"/v1/runs/{run_id}").expect(200).json()["status"]

    def runs(self):
        return self.get("/v1/runs").expect(200).json()["runs"]

    def approval(self):
        """Waits until a request is pending, and returns the oldest."""
        with self.stream("/v1/approvals/events") as events:
            return next(event.data[0] for event in events if event.data)

    def decide(self, approval, **decision):
        return self.post(f"/v1/approvals/{approval['request_id']}", decision)


def receive(connection):
    with closing(connection):
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


class Service:
    """Started by an Operator, with the settings that they have configured."""

    def __init__(self, operator, *flags, authority=None):
        self.owner = operator
        self.log_path = operator.home / f"service{len(operator.processes)}.log"
        with self.log_path.open("wb") as log:
            self.process = operator.spawn(operator.binary, "serve", *flags, stderr=log)
        wait_until(lambda: self.process.poll() is not None or self.log("listening"), "the service")
        assert self.process.poll() is None, self.log_path.read_text()
        self.addresses = self.log("listening")[0]["addresses"]
        clients = [Client(address, authority=authority) for address in self.addresses]
        self.operator = next((c for c in clients if c.address.startswith("unix:")), None)
        self.stranger = next((c for c in clients if c.address.startswith("http")), None)

    def log(self, event):
        """The entries of that kind so far."""
        lines = self.log_path.read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == event]

    def client(self, name, roles="run"):
        """Makes a token, and returns a client that sends it over TCP."""
        made = self.owner.command("token", "create", name, "--role", roles).expect(0)
        return replace(self.stranger, token=made.stdout.strip())

    def sign_in_link(self):
        """Once, after --page."""
        return self.process.stdout.readline().decode().split()[-1]

    def metric(self, name):
        lines = self.operator.get("/metrics").expect(200).body.decode().splitlines()
        return float(dict(line.split() for line in lines if line[0] != "#")[f"hatchway_{name}"])

    def stop(self):
        if self.process.returncode == -signal.SIGKILL:
            return
        self.process.terminate()
        code = self.process.wait(PATIENCE)
        check_for_sanitizer_report(code, self.log_path.read_text())
        assert code == 0, self.log_path.read_text()[-2000:]

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE)


@contextmanager
def serving(operator, *flags, authority=None, **settings):
    """A service on a Unix socket and on loopback, with no pool unless the settings ask for one."""
    listen = [f"unix:{operator.home}/service.sock", LOOPBACK]
    settings["server"] = {"listen": listen, **settings.get("server", {})}
    settings["sandbox"] = {"pool": 0, **operator.backend.settings, **settings.get("sandbox", {})}
    operator.configure(**settings)
    service = Service(operator, *flags, authority=authority)
    try:
        yield service
    finally:
        operator.resume()
        service.stop()
