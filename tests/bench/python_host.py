"""host.c again, through the Python package: the verbs `warm` and `run`, and the tool `echo`."""

from __future__ import annotations

import json
import sys
import time

from host import requests

from hatchway import Hatchway, tool


@tool(effect="read")
def echo(number: int) -> dict[str, int]:
    return {"number": number}


def run(hw: Hatchway, code: str) -> dict[str, object]:
    began = time.perf_counter()
    result = hw.run(code)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "result": result.raise_for_status().raw}


def main() -> None:
    with Hatchway([echo], **json.loads(sys.argv[1])) as hw:
        for verb, _, code in requests():
            if verb == "warm":
                hw.warm()
            print(json.dumps(run(hw, code) if verb == "run" else None), flush=True)


if __name__ == "__main__":
    main()
