"""A server on the official SDK, 1.x or 2.x. With a socket's descriptor as argument, over HTTP."""

import os
import socket
import sys
from pathlib import Path
from typing import Annotated, Literal

import anyio
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel, Field

try:
    from mcp.server.mcpserver import Context, Image
    from mcp.server.mcpserver import MCPServer as Server

    STATELESS = True
except ImportError:
    from mcp.server.fastmcp import Context, Image
    from mcp.server.fastmcp import FastMCP as Server

    STATELESS = False

REPLIES = {"json_response": "json" in sys.argv}
server = Server("sdk", log_level="ERROR", **({} if STATELESS else REPLIES))
reading = server.tool(annotations=ToolAnnotations(readOnlyHint=True))
arrivals = []


class Address(BaseModel):
    city: str
    zip: str | None = None


class Order(BaseModel):
    to: Address
    speed: str


@server.tool()
def ship(to: Address, speed: Literal["slow", "fast"] = "slow", note: str | None = None) -> Order:
    """Ships a parcel."""
    return Order(to=to, speed=speed)


@reading
def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
    return {"region": region}


@reading
def chart():
    return ["a chart", Image(data=b"\x89PNG\r\n\x1a\n\x00\xff", format="png")]


@reading
def fail() -> CallToolResult:
    text = TextContent(type="text", text="no such order")
    return CallToolResult(content=[text], structuredContent={"code": 404}, isError=True)


@reading
async def meet(name: str, of: int):
    """Returns only when all have arrived."""
    arrivals.append(name)
    while len(arrivals) < of:
        await anyio.sleep(0.01)
    return name


@server.tool()
async def grow(context: Context):
    server.add_tool(lambda: "new", name="sprout")
    if STATELESS:
        await context.notify_tools_changed()
    else:
        await context.session.send_tool_list_changed()
    return "grown"


@reading
async def hang():
    Path("hanging").touch()
    try:
        await anyio.sleep_forever()
    finally:
        Path("cancelled").touch()


def with_token(app):
    async def guarded(scope, receive, send):
        wanted = (b"authorization", f"Bearer {os.environ['TOKEN']}".encode())
        if scope["type"] != "http" or wanted in scope["headers"]:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401})
        return await send({"type": "http.response.body"})

    return guarded


if len(sys.argv) == 1:
    server.run()
else:
    import uvicorn

    app = with_token(server.streamable_http_app(**(REPLIES if STATELESS else {})))
    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
