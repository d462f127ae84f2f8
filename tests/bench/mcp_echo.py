"""The smallest stateless MCP server: one tool, which returns its arguments."""

import json
import sys

ECHO = {
    "name": "echo",
    "inputSchema": {"type": "object", "properties": {"number": {"type": "integer"}}},
    "annotations": {"readOnlyHint": True},
}
RESULTS: dict[str, dict[str, object]] = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [ECHO]},
}

for line in sys.stdin:
    request = json.loads(line)
    echoed = {"content": [], "structuredContent": request["params"].get("arguments")}
    result = {"resultType": "complete", **RESULTS.get(request["method"], echoed)}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
