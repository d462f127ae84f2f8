"""One runtime that outlives its runs, through driver.c."""

import json
import signal
import textwrap

from harness.host import SANITIZED_BUILD
from harness.operator import Result


class Driver:
    def __init__(self, operator, sandbox=None, build=SANITIZED_BUILD, **settings):
        settings["sandbox"] = operator.backend.settings | (sandbox or {})
        program = build / "tests/integration/driver"
        self.process = operator.spawn(program, json.dumps(settings))

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            self.process.finish().expect(0)

    def send(self, verb, code="", session=0, **options):
        words = verb, str(session), json.dumps(options), textwrap.dedent(code)
        self.process.stdin.write(b"".join(word.encode() + b"\0" for word in words))
        self.process.stdin.flush()

    def receive(self):
        """Raises OSError for a function that failed."""
        line = self.process.stdout.readline().decode()
        assert line, self.process.finish()
        number, _, text = line.partition(" ")
        if int(number):
            raise OSError(int(number), text.strip())
        return json.loads(text)

    def do(self, *arguments, **options):
        self.send(*arguments, **options)
        return self.receive()

    def run(self, code, **options):
        return Result(self.do("run", code, **options))

    def step(self, code, **options):
        return Result(self.do("step", code, **options))

    def cancel(self):
        self.process.send_signal(signal.SIGUSR1)
        return Result(self.receive())

    @property
    def pool(self):
        return self.do("status")["pool"]
