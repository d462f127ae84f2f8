"""Times Monty, in the virtual environment that has it. It speaks as host.c does."""

from __future__ import annotations

import json
import time
from importlib import import_module

from host import requests

CALLS = "for number in range({}):\n    assert echo(number) == {{'number': number}}"


def echo(number: int) -> dict[str, int]:
    return {"number": number}


def main() -> None:
    with import_module("pydantic_monty").Monty() as pool:
        for verb, count, code in requests():
            printed: list[str] = []
            began = time.perf_counter()
            with pool.checkout() as session:
                if verb == "calls":
                    began = time.perf_counter()
                    session.feed_run(CALLS.format(count), external_lookup={"echo": echo})
                else:
                    session.feed_run(
                        code, print_callback=lambda _, text, to=printed: to.append(text)
                    )
                seconds = time.perf_counter() - began
            assert verb == "calls" or "".join(printed) == "42\n"
            print(
                json.dumps(seconds / count if verb == "calls" else {"seconds": seconds}), flush=True
            )


if __name__ == "__main__":
    main()
