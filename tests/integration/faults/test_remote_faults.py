"""`--server`, against a stand-in for a service that is unreliable or lies."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest

RUN_ID = "0123456789abcdef"
RUN = f"/v1/runs/{RUN_ID}"
EVENTS = f"{RUN}/events?cancel_on_disconnect=true"
HANG_UP = None


def event(name, data, number=None):
    return ("" if number is None else f"id: {number}\n") + (
        f"event: {name}\ndata: {json.dumps(data)}\n\n"
    )


def ending(**members):
    return event("result", {"run_id": RUN_ID, "status": "ok", "files": [], **members})


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        answers = self.server.answers.get(self.path, [(404, "")])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if answer is not HANG_UP:
            self.send_response(answer[0])
            self.end_headers()
            self.wfile.write(answer[1].encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def fake():
    """Gives each path's answers in turn, and the last one for ever."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.answers = {
            "/v1/me": [(200, "{}")],
            "/v1/runs": [(202, json.dumps({"run_id": RUN_ID}))],
            EVENTS: [(200, ending())],
        }
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def run(cli, address, *flags):
    return cli.command("run", "-", "--server", address, *flags, stdin=b"1")


def test_retries_repeat_nothing(cli, fake):
    fake.answers["/v1/runs"][:0] = [HANG_UP, (429, '{"detail": "busy"}'), (503, "")]
    first, second = event("stdout", {"text": "a\0"}, 1), event("stdout", {"base64": "/w=="}, 2)
    fake.answers[EVENTS] = [(200, first + second[:-3]), (200, second + ending())]
    assert run(cli, fake.url).expect(0, "trying again").raw_stdout == b"a\0\xff"
    posts = [(h["Idempotency-Key"], body) for path, h, body in fake.seen if path == "/v1/runs"]
    assert (len(posts), len(set(posts))) == (4, 1)
    assert [h["Last-Event-ID"] for path, h, _ in fake.seen if path == EVENTS] == [None, "1"]

    run(cli, fake.url).expect(0)
    assert fake.seen[-2][1]["Idempotency-Key"] not in (None, posts[0][0])


def test_the_service_chooses_no_path(cli, fake):
    def listed(path, content="x", url="/elsewhere"):
        fake.answers[f"{RUN}/files/{quote(path, safe='')}"] = [(200, content)]
        return {"path": path, "bytes": 1, "sha256": hashlib.sha256(b"x").hexdigest(), "url": url}

    (cli.folder / "out").mkdir()
    (cli.folder / "out/link").symlink_to(cli.folder)
    cli.write("out/mine", "mine")
    unfit = ["../escaped", f"{cli.folder}/escaped", "link/escaped", "mine", "a\x1b[2J"]
    files = [*map(listed, unfit), listed("unkept", url=None), listed("a b/é?")]
    fake.answers[EVENTS] = [(200, ending(files=files))]
    result = run(cli, fake.url, "--output=out", "--json").result().expect("failed")
    assert result.error["type"] == "OutputError"
    assert [file["path"] for file in result.files] == ["a b/é?"]
    assert [file["path"] for file in result.files_left_out] == [*unfit, "unkept"]
    assert [(cli.folder / "out" / name).read_text() for name in ("mine", "a b/é?")] == ["mine", "x"]
    assert not (cli.folder / "escaped").exists()
    assert "/elsewhere" not in [path for path, *_ in fake.seen]

    fake.answers[EVENTS] = [(200, ending(files=[listed("changed", "y")]))]
    run(cli, fake.url, "--output=out.zip").expect(125, "result lists")
    assert [path.name for path in cli.folder.iterdir()] == ["out"]


def test_answers_that_make_no_sense(cli, fake):
    fake.answers[EVENTS] = [(200, event("result", []))]
    run(cli, fake.url).expect(125, RUN_ID, "malformed")
    fake.answers["/v1/runs"] = [(202, '{"run_id": "../../v1/approvals"}')]
    run(cli, fake.url).expect(125, "no run_id")
    fake.answers["/v1/runs"] = [(400, json.dumps({"detail": "no\x1b[2J"}))]
    assert "\x1b" not in run(cli, fake.url).expect(2, "400: no").stderr
    fake.answers["/v1/me"] = [(302, "")]
    run(cli, fake.url).expect(125, "address")


def test_a_token_in_the_clear(cli, fake):
    cli.env["HATCHWAY_TOKEN"] = "secret\r\n"
    cli.env["http_proxy"] = fake.url
    assert "unencrypted" not in run(cli, fake.url).expect(0).stderr
    # A proxy would have been asked for a whole URL.
    assert (fake.seen[0][0], fake.seen[0][1]["Authorization"]) == ("/v1/me", "Bearer secret")
    # This address leads to the stand-in too, but is not a loopback address.
    exposed = run(cli, fake.url.replace("127.0.0.1", "0.0.0.0")).expect(0)
    assert exposed.stderr.count("unencrypted") == 1


def test_wrong_usage_sends_nothing(cli, fake):
    for flag, words in {
        "--config=a.yaml": "--config",
        "--backend=gvisor": "--backend",
        "--set=sandbox.env.KEY=secret": "--set sandbox.env.KEY ",
        "--server-ca=ca.pem": "needs an https://",
        "--input=absent": "absent",
        "--output=.": "the working folder",
    }.items():
        assert "secret" not in run(cli, fake.url, flag).expect(2, words).stderr
    for flag in ("--model=openai:m", "--plan=plan.json"):
        cli.command("ask", "task", "--server", fake.url, flag).expect(2, flag.split("=")[0])
    for address in ("127.0.0.1", "unix:", "http://", fake.url.replace("//", "//me:secret@")):
        assert "secret" not in run(cli, address).expect(2, "--server").stderr
    cli.command("run", "-", "--server-ca=ca.pem").expect(2, "needs --server")
    run(cli, "unix:absent.sock").expect(125, "cannot reach unix:absent.sock")
    cli.env["HATCHWAY_TOKEN"] = "a\r\nX-Other: b"
    run(cli, fake.url).expect(2, "one word")
    assert fake.seen == []
