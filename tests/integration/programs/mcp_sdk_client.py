"""
Runs programs through `hatchway mcp` with the official SDK, of either major version, as the client.
Takes {"command", "programs", "refuse", "mode"}, or the service's "url" in place of a command. Its
user refuses what mentions `refuse`. An unfinished run is collected, as a model would.
With "files", it makes a round trip of files instead.
"""

import asyncio
import base64
import hashlib
import json
import os
import sys
from contextlib import asynccontextmanager

import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

TASK = json.loads(sys.argv[1])
seen = {"questions": [], "progress": [], "results": [], "collections": 0}


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def ask_user(_context, params):
    seen["questions"].append(params.message)
    if TASK["refuse"] in params.message:
        return types.ElicitResult(action="decline")
    return types.ElicitResult(action="accept", content={"approved": True})


async def on_progress(progress, _total, _message):
    seen["progress"].append(progress)


def transport():
    if "url" in TASK:
        headers = {"Authorization": f"Bearer {os.environ['HATCHWAY_TOKEN']}"}
        return streamable_http_client(TASK["url"], http_client=create_mcp_http_client(headers))
    command, *args = TASK["command"]
    server = mcp.StdioServerParameters(command=command, args=args, env=dict(os.environ))
    return mcp.stdio_client(server)


@asynccontextmanager
async def connect():
    server = transport()
    if hasattr(mcp, "Client"):
        async with mcp.Client(server, mode=TASK["mode"], elicitation_callback=ask_user) as client:
            seen["revision"] = client.protocol_version
            yield client
        return
    async with (
        server as streams,
        mcp.ClientSession(*streams[:2], elicitation_callback=ask_user) as session,
    ):
        seen["revision"] = (await session.initialize()).protocolVersion
        yield session


async def read(client, uri):
    (contents,) = plain(await client.read_resource(uri))["contents"]
    return contents["text"].encode() if "text" in contents else base64.b64decode(contents["blob"])


async def pass_files(client):
    """Sends files in, fetches what each program made, and gives that to the next."""
    note = types.TextResourceContents(uri="file:///home/ada/a%20note.txt", text="é\0")
    inputs = [plain(types.EmbeddedResource(type="resource", resource=note))]
    seen["digests"], part = {}, 3 << 20
    for arguments in TASK["programs"]:
        result = plain(await client.call_tool("execute_code", arguments | {"inputs": inputs}))
        seen["results"].append(result)
        inputs = [block for block in result["content"] if block["type"] == "resource_link"]
        for link in inputs:
            uris = [f"{link['uri']}?offset={n}&length={part}" for n in range(0, link["size"], part)]
            parts = [await read(client, uri) for uri in (uris if uris[1:] else [link["uri"]])]
            seen["digests"][link["name"]] = hashlib.sha256(b"".join(parts)).hexdigest()
            try:
                await read(client, link["uri"])
            except Exception as error:
                seen["refusal"] = str(error)
    seen["listed"] = plain(await client.list_resources())["resources"]
    seen["templates"] = plain(await client.list_resource_templates())["resourceTemplates"]


async def main():
    async with connect() as client:
        if TASK.get("files"):
            await pass_files(client)
            return
        seen["tools"] = plain(await client.list_tools())["tools"]
        for arguments in TASK["programs"]:
            result = await client.call_tool(
                "execute_code", arguments, progress_callback=on_progress
            )
            while "next" in (digest := json.loads(result.content[0].text)):
                seen["collections"] += 1
                result = await client.call_tool("get_result", {"run_id": digest["run_id"]})
            seen["results"].append(plain(result))


asyncio.run(main())
print(json.dumps(seen))
