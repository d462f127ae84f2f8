"""The smallest stateless MCP server: a tool that returns its arguments, under N names."""

import json
import sys

ECHO = {
    "name": "echo",
    "inputSchema": {"type": "object", "properties": {"number": {"type": "integer"}}},
    "annotations": {"readOnlyHint": True},
}
NAMES = ["echo", *(f"echo{n}" for n in range(1, int(sys.argv[1]) if sys.argv[1:] else 1))]
RESULTS: dict[str, dict[str, object]] = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{**ECHO, "name": name} for name in NAMES]},
}

for line in sys.stdin:
    request = json.loads(line)
    echoed = {"content": [], "structuredContent": request["params"].get("arguments")}
    result = {"resultType": "complete", **RESULTS.get(request["method"], echoed)}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
