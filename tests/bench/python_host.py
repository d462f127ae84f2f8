"""host.c again, through the Python package: the verbs `warm` and `run`, and the tool `echo`."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator

from hatchway import Hatchway, tool


@tool(effect="read")
def echo(number: int) -> dict[str, int]:
    return {"number": number}


def words() -> Iterator[str]:
    word = bytearray()
    while byte := sys.stdin.buffer.read(1):
        if byte == b"\0":
            yield word.decode()
            word.clear()
        else:
            word += byte


def run(hw: Hatchway, code: str) -> dict[str, object]:
    began = time.perf_counter()
    result = hw.run(code)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "result": result.raise_for_status().raw}


def main() -> None:
    with Hatchway([echo], **json.loads(sys.argv[1])) as hw:
        stream = words()
        for verb, _, code in zip(stream, stream, stream, strict=True):
            if verb == "warm":
                hw.warm()
            print(json.dumps(run(hw, code) if verb == "run" else None), flush=True)


if __name__ == "__main__":
    main()
