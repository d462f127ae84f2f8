"""A client of the service's /mcp."""

from contextlib import closing

from harness.mcp_client import LEGACY, STATELESS
from harness.service import Stream

META_REVISION = "io.modelcontextprotocol/protocolVersion"
ELICITS = {"elicitation": {}}


def rpc(method, request_id=1, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def stateless(method, **params):
    """A body, and its headers."""
    meta = {META_REVISION: STATELESS, "io.modelcontextprotocol/clientCapabilities": ELICITS}
    headers = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": method}
    if name := params.get("name", params.get("uri")):
        headers["Mcp-Name"] = name
    return rpc(method, _meta=meta, **params), headers


def initialize(client, revision=LEGACY):
    """The headers of a new session."""
    hello = rpc("initialize", protocolVersion=revision, capabilities=ELICITS)
    return {"Mcp-Session-Id": client.post("/mcp", hello).expect(200).headers["Mcp-Session-Id"]}


def execute(client, code, session=None, more=None, **params):
    """Returns the connection. `session` is MCP's; `more` has further arguments."""
    params |= {"name": "execute_code", "arguments": {"code": code, **(more or {})}}
    message = (
        (rpc("tools/call", **params), session) if session else stateless("tools/call", **params)
    )
    return client.send("POST", "/mcp", *message)


def result_of(connection, member="result"):
    with closing(connection), connection.getresponse() as response:
        *_, last = Stream(response)
    return last.data[member]
