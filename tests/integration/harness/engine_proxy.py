"""Stands in front of an engine's socket, and fails as an engine would at an exact point."""

import re
import select
import socket
import threading
from collections import Counter
from contextlib import suppress

from harness.host import wait_until

# Each is found in the first bytes of a request, or in what the host later writes to a container.
POINTS = {
    "version": rb"^GET /_ping",
    "sweep": rb"^GET \S+/containers/json",
    "info": rb"^GET \S+/info",
    "image": rb"^GET \S+/images/",
    "create": rb"^POST \S+/containers/create",
    "events": rb"^GET \S+/events",
    "attach": rb"^POST \S+/attach",
    "start": rb"^POST \S+/start",
    "boot": rb'"protocol":',
    "input": rb'"way":"in"',
    "output": rb'"way":"out"',
    # By name: the sweep, which may come first with another test's container, removes by id.
    "removal": rb"^DELETE \S+/containers/hatchway-",
}


def hang_up(channel):
    with suppress(OSError):
        channel.shutdown(socket.SHUT_RDWR)


class EngineProxy:
    def __init__(self, path, engine_socket):
        self.path, self.engine_socket = path, engine_socket
        self.host = f"unix://{path}"
        self.lock = threading.RLock()
        self.channels = set()
        self.threads = []
        self.listener = None
        self.flowing = threading.Event()
        self.struck = threading.Event()
        self.trap = None
        self.answers = {}  # given in the engine's place, each time that a point is reached
        self.rewrite = lambda data: data  # of what the host sends
        self.requests = Counter()  # at each point
        self.recover()

    # What can befall it

    def die(self):
        with self.lock:
            if self.listener:
                hang_up(self.listener)
            self.listener = None
            self.drop_connections()

    def drop_connections(self):
        with self.lock:
            for channel in self.channels:
                hang_up(channel)

    def hang(self):
        """Requests are still accepted, and reach the engine late, as under SIGSTOP."""
        self.flowing.clear()

    def recover(self):
        with self.lock:
            self.trap = None
            self.flowing.set()
            if not self.listener:
                self.path.unlink(missing_ok=True)
                self.listener = socket.create_server(str(self.path), family=socket.AF_UNIX)
                self.spawn(self.accept, self.listener)

    def at(self, point, fault, *, served=False):
        """Calls `fault` once, there. If that returns bytes, they are the answer.

        With `served`, the engine has carried out the request by then.
        """
        self.struck.clear()
        self.trap = POINTS[point], served, fault

    def wait_until_idle(self):
        """The engine has then dealt with what a hang had held back, and its clients have left."""
        wait_until(lambda: not self.channels, "the engine to catch up")

    def close(self):
        self.die()
        self.flowing.set()
        while self.threads:
            self.threads.pop().join()

    # Its threads

    def spawn(self, work, *arguments):
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        thread.start()
        self.threads.append(thread)

    def accept(self, listener):
        with listener, suppress(OSError):
            while True:
                client = listener.accept()[0]
                with self.lock:
                    if self.listener is not listener:
                        hang_up(client)
                    self.channels.add(client)
                    self.spawn(self.serve, client)

    def take_trap(self, data):
        with self.lock:
            self.requests.update(point for point in POINTS if re.search(POINTS[point], data))
            if self.trap and re.search(self.trap[0], data):
                trap, self.trap = self.trap, None
                return trap[1:]
            for point, answer in self.answers.items():
                if re.search(POINTS[point], data):
                    return False, lambda answer=answer: answer
        return False, None

    def spring(self, fault, client):
        """Returns whether the fault has answered in the engine's place."""
        answer = fault()
        self.struck.set()
        if isinstance(answer, bytes):
            client.sendall(answer)
        return isinstance(answer, bytes)

    def serve(self, client):
        with client, socket.socket(socket.AF_UNIX) as engine:
            with self.lock:
                self.channels.add(engine)
            with suppress(OSError):
                engine.connect(str(self.engine_socket))
                self.relay(client, engine)
            with self.lock:
                self.channels -= {client, engine}

    def relay(self, client, engine):
        pending = None
        while True:
            source = select.select([engine, client], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                self.flowing.wait()
                return
            if source is engine:
                fault, pending = pending, None
            else:
                data = self.rewrite(data)
                served, fault = self.take_trap(data)
                if served:
                    fault, pending = None, fault
            if fault and self.spring(fault, client):
                return
            self.flowing.wait()
            (client if source is engine else engine).sendall(data)
