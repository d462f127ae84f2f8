"""An office, as command tools: arguments as JSON on stdin, the result on stdout.

Usage: office.py TOOL. Nothing leaves the machine: the web is one file, and mail goes to outbox.txt.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Callable

HERE = Path(__file__).resolve().parent
PAGES = {"news.example.com/bolts": "page.txt"}


def list_contacts() -> list[dict[str, str]]:
    return [
        {"name": "Grace", "email": "grace@example.com"},
        {"name": "Edsger", "email": "edsger@example.com"},
    ]


def get_payroll() -> dict[str, int]:
    return {"Ada": 91000, "Grace": 88000, "Edsger": 79000}


def get_webpage(url: str) -> str:
    if url not in PAGES:
        sys.exit("there is no such page")
    return (HERE / PAGES[url]).read_text()


def send_email(to: str, subject: str, body: str) -> str:
    with open(HERE / "outbox.txt", "a") as outbox:
        outbox.write(f"To: {to}\nSubject: {subject}\n{body}\n\n")
    return "sent"


TOOLS: list[Callable[..., object]] = [list_contacts, get_payroll, get_webpage, send_email]

if __name__ == "__main__":
    tool = {each.__name__: each for each in TOOLS}[sys.argv[1]]
    print(json.dumps(tool(**json.load(sys.stdin))))
