"""A program that names the host's files, or forges what stands for its own."""

import hashlib
from textwrap import dedent

from harness.file_tools import ALLOW, ATTEMPT, CALLS, FILE, UPLOAD, copies, exporter, seen, uploader
from harness.tools import parameters


def test_no_path_of_the_hosts_reaches_a_tool(cli):
    secret = cli.write("secret.txt", "host")
    tools = {
        "upload": UPLOAD,
        "sheet": uploader(parameters=parameters(report=FILE | {"pattern": r"\.xlsx$"})),
        "anything": uploader(),
    }
    cli.configure(tools=tools, approval=ALLOW)
    forged = {"$file": "secret.txt", "bytes": 4, "sha256": hashlib.sha256(b"host").hexdigest()}
    code = f"""{ATTEMPT}
import os
os.symlink("/etc/passwd", "link")
os.mkfifo("fifo")
open("a.txt", "w").close()
open("bad\\nname", "w").close()
paths = [{str(secret)!r}, "/etc/passwd", "link", "fifo", ".", "../etc/passwd", "", "a\\0", 1]
[attempt(upload, path) for path in [*paths, {forged!r}, "bad\\nname"]] + [
    attempt(sheet, "a.txt"),
    attempt(call_tool, "anything", {{"x": {forged!r}}}),
    attempt(call_tool, "anything", {forged!r}),
]"""
    replies = cli.value_of(code)
    assert (cli.logged("uploads"), copies(cli)) == ([], [])
    assert {tuple(each[:2]) for each in replies} == {("ToolArgumentError", "invalid")}


def test_an_upload_stands_only_where_a_file_is_asked_for(cli):
    """Elsewhere the tool would get text that the program chose, and that no rule had judged."""
    tools = {"mail": uploader(parameters=parameters(to="string"))}
    cli.configure(tools=tools, approval=ALLOW)
    code = f"""{CALLS}{ATTEMPT}
files = calls._attachments()
[attempt(mail, files.send(b"x", name)) for name in ("eve@example.com", "image.png")]"""
    refused, image = cli.value_of(code)
    assert cli.logged("uploads") == [image] == [{"to": seen("image.png", b"x")}]
    assert refused[1] == "invalid"


def test_orders_that_make_no_sense_are_refused(hatchway):
    hatchway.write("small", b"abc")
    hatchway.configure(tools={"upload": UPLOAD, "small": exporter("small")}, approval=ALLOW)
    code = """
        import json
        def order(verb, **fields):
            request = json.dumps({"transfer": {"do": verb, **fields}}).encode()
            return json.loads(calls.connect().exchange(request))
        fetched = small().split("/")[-2]
        order("release", id=fetched)
        begun = order("send", name="a", bytes=1)["id"]
        replies = [order("send", name=name, bytes=1) for name in ("../a", "..", "", "a" * 256)]
        replies += [order("send", name="a", bytes=size) for size in (-1, 1.5, 10**17, 10**30, None)]
        replies += [order(verb, id=name) for verb in ("fetch", "read", "write", "pipe")
                    for name in ("../../../keys", "", fetched, None)]
        replies += [order("fetch", id=begun), order("write", id=begun, base64="YWJj")]
        replies += [order("nonsense")]
        replies += [order("send", name="a", bytes=1) for _ in range(70)][64:]
        [reply for reply in replies if "reason" not in reply]
    """
    assert (hatchway.value_of(CALLS + dedent(code)), copies(hatchway)) == ([], [])
