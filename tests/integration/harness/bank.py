"""A payment server on loopback, which can fail after it has paid."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.tools import parameters


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        bank = self.server
        payment = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        bank.keys.append(self.headers["Idempotency-Key"])
        status = bank.statuses.pop(0) if bank.statuses else 200
        if status // 100 != 4:
            bank.payments.append(payment)
        body = json.dumps({"paid": payment["amount"]} if status == 200 else "sorry").encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Bank(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, and then with 200. Only a 4xx does not pay."""

    def __init__(self, statuses):
        super().__init__(("127.0.0.1", 0), Handler)
        self.statuses, self.payments, self.keys = list(statuses), [], []
        self.url = f"http://127.0.0.1:{self.server_port}/refunds"

    @property
    def amounts(self):
        return [payment["amount"] for payment in self.payments]

    def tool(self, **definition):
        return {
            "http": {
                "method": "POST",
                "url": self.url,
                "headers": {"Idempotency-Key": "{call.id}"},
            },
            "effect": "irreversible",
            "parameters": parameters(
                order_id="string", amount="number", memo="string", required=["order_id", "amount"]
            ),
            **definition,
        }


@contextmanager
def open_bank(*statuses):
    with Bank(statuses) as bank:
        threading.Thread(target=bank.serve_forever, args=[0.02]).start()
        try:
            yield bank
        finally:
            bank.shutdown()
