"""An MCP server that says too much. Its argument is what about: `tools`, or `results`."""

import json
import sys

from scripted import Server, write_line

DENSE = "[" + "0," * 900_000 + "0]"


class Wordy(Server):
    def answer(self, message, *pieces):
        sys.stdout.write(f'{{"jsonrpc": "2.0", "id": {json.dumps(message["id"])}, "result": ')
        sys.stdout.writelines(pieces)
        write_line("}")

    def handle(self, message):
        how = message.get("params", {}).get("arguments", {}).get("how")
        if message["method"] == "tools/list" and sys.argv[1] == "tools":
            tool = f'{{"name": "t", "inputSchema": {{"enum": {DENSE}}}}}'
            self.answer(message, f'{{"nextCursor": "more", "tools": [{tool}]}}')
        elif how == "large":
            self.answer(message, '{"x": "', *["x" * (1 << 20)] * 512, '"}')
        elif how == "dense":
            self.answer(message, '{"x": [', ",".join([DENSE] * 8), "]}")
        elif how == "structured":
            self.answer(message, '{"structuredContent": {"x": [', ",".join([DENSE] * 8), "]}}")
        elif how == "blocks":
            self.answer(message, json.dumps({"content": [{"type": "text", "text": DENSE}] * 8}))
        else:
            super().handle(message)


server = Wordy(write_line)
for line in sys.stdin:
    server.handle(json.loads(line))
