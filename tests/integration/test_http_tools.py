"""HTTP tools and `http_request`. Every URL here is that of a server which the test has started."""

import json
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.certificates import Authority
from harness.host import PATIENCE
from harness.tools import APPROVE, REFUSE, parameters, reviewer

TOKEN = "tok/3f9a1c77e2"
ATTEMPT = """
def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except ToolError as error:
        return str(error)
"""
BODIES = {
    "json": ("application/json", b'\xef\xbb\xbf{"n": 12345678901234567890123}'),
    "text": ("text/plain", b"42"),
    "latin": ("text/plain; charset=ISO-8859-1", b"caf\xe9"),
    "bytes": ("image/png", b"\x89PNG"),
    "empty": ("text/plain", b""),
    "big": ("text/plain", b"x" * 100_000),
}


class Handler(BaseHTTPRequestHandler):
    """The last segment of the path says how to answer."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        url = urlsplit(self.path)
        how, query = url.path.rpartition("/")[2], parse_qs(url.query)
        if how == "hang":
            self.connection.settimeout(PATIENCE)
            self.rfile.read(1)
        if how in ("drop", "hang"):
            self.close_connection = True
            return
        kind, body = BODIES.get(how, ("application/json", b'"done"'))
        if how == "401":
            body = f"bad key {self.headers['Authorization']} at {self.path}".encode()
        if how == "echo":
            sent = [self.path, self.headers["Authorization"], self.headers["X-Region"]]
            body = json.dumps(sent).replace("/", "\\/").encode()
        self.send_response(int(how) if how.isdigit() else 200)
        self.send_header("Location", query.get("to", [self.path])[0])
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen = []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    @property
    def lines(self):
        return [f"{request.command} {request.path}" for request in self.seen]


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(tls=None):
            server = stack.enter_context(Server())
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            # `localhost` has a second address, at which this port must be nobody else's.
            with suppress(OSError):
                twin = stack.enter_context(socket.socket(socket.AF_INET6))
                twin.bind(("::1", server.server_port))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def closed_port():
    """The test's own, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def endpoint(url, method="GET", headers=None, **settings):
    return {"http": {"method": method, "url": url, "headers": headers}, **settings}


def restricted(*hosts, **settings):
    return {"network": "restricted", "allow_hosts": hosts, **settings}


def run(operator, calls, *flags, status="ok"):
    """Each call's value, or the text of its error."""
    code = ATTEMPT + "[" + ", ".join(f"attempt({call})" for call in calls) + "]"
    return operator.run(code, *flags).expect(status)


def journal(operator):
    return (operator.home / "state/journal.jsonl").read_text()


def test_arguments_are_values_and_nothing_more(cli, serve):
    server = serve()
    url = server.url + "/{context.tenant}/orders/{id}"
    headers = {"X-Caller": "{caller}", "Idempotency-Key": "{call.id}"}
    tools = {
        "find": endpoint(url, effect="read"),
        "put": endpoint(url, "PUT", headers, parameters=parameters(id="string", note={})),
        "elsewhere": endpoint(server.url + "/{context.region}"),
    }
    cli.configure(tools=tools, approval={"default": "ask", "handler": APPROVE})
    calls = ["find, id='a/b?c', q='é&x=1'", "put, 'O 1', [1.0]", "put, '..', 1", "elsewhere"]
    result = run(cli, calls, "--caller=ada", '--context={"tenant": "acme"}')

    assert result.outcomes == ["ok", "ok", "invalid", "denied"]
    assert server.lines == [
        "GET /acme/orders/a%2Fb%3Fc?q=%C3%A9%26x%3D1",
        "PUT /acme/orders/O%201",
    ]
    put = server.seen[1]
    assert put.body == b'{"note":[1.0]}'
    assert put.headers["X-Caller"] == "ada"
    assert put.headers["Idempotency-Key"] == result.calls[1]["call_id"]
    assert len(cli.logged("reviews")) == 1


def test_responses_become_values_or_errors(cli, serve):
    server = serve()
    url = server.url + "/{how}"
    tools = {"get": endpoint(url, effect="read"), "head": endpoint(url, "HEAD")}
    cli.configure(tools=tools, sandbox={"max_message": "64k"})
    calls = [f"get, how='{how}'" for how in [*BODIES, 404, 302]] + ["head, how='json'"]
    result = run(cli, calls)

    *values, big, missing, moved, head = result.value
    png = {"content_type": "image/png", "base64": "iVBORw=="}
    assert values == [{"n": 12345678901234567890123}, "42", "café", png, None]
    assert "sandbox.max_message" in big
    assert 'HTTP 404: "done"' in missing
    assert "redirect" in moved
    assert head is None
    assert result.outcomes[5:] == ["unknown", "error", "error", "ok"]
    assert len(server.seen) == len(calls)


def test_write_whose_end_was_not_seen_is_unknown_and_sent_once(cli, serve, closed_port):
    server = serve()
    tools = {
        "post": endpoint(server.url + "/{how}", "POST"),
        "slow": endpoint(server.url + "/hang", "POST", timeout="1s"),
        "down": endpoint(f"http://{closed_port}/", "POST"),
    }
    cli.configure(tools=tools, approval={"handler": REFUSE})
    calls = [f"post, how='{how}'" for how in ["ok", 404, "drop", "drop", 500]]
    result = run(cli, [*calls, "down", "slow"], status="unresolved")

    assert result.outcomes == ["ok", "error", "unknown", "denied", "denied", "error", "unknown"]
    assert server.lines == ["POST /ok", "POST /404", "POST /drop", "POST /hang"]
    assert "nothing was sent" in result.value[5]
    assert "`timeout`" in result.value[6]


def test_only_a_trusted_certificate_gets_a_request(cli, serve, tmp_path):
    files = Authority(tmp_path).server
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(files / "cert.pem", files / "key.pem")
    server = serve(tls)
    cli.configure(tools={"post": endpoint(f"https://{server.host}/", "POST")})
    result = run(cli, ["post"])
    assert result.outcomes == ["error"]
    assert "certificate" in result.value[0]
    assert server.seen == []

    cli.env["SSL_CERT_FILE"] = str(files / "ca.pem")
    misnamed = endpoint(f"https://localhost:{server.server_port}/", "POST")
    cli.configure(
        tools={"post": endpoint(f"https://{server.host}/", "POST"), "misnamed": misnamed},
        sandbox=restricted(server.host),
    )
    result = run(cli, ["post", f"http_request, 'https://{server.host}/'", "misnamed"])
    assert (result.outcomes, result.value[0]) == (["ok", "ok", "error"], "done")
    assert server.lines == ["POST /", "GET /"]


def test_secrets_reach_the_server_alone(cli, serve):
    server = serve()
    cli.env.update(SHOP=TOKEN, HOOK="b7d41e09aa")
    url = server.url + "/${HOOK}/401"
    tool = endpoint(url, "POST", {"Authorization": "Bearer ${SHOP}"})
    cli.configure(tools={"post": tool})
    result = run(cli, ["post"])
    assert server.seen[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert result.value == ["post: HTTP 401: bad key [redacted] at /[redacted]/401"]

    run(cli, ["post"], "--plan=plan.json")
    run(cli, [f"post, note='{TOKEN} b7d41e09aa'"])
    listing = cli.command("tools", "--json").expect(0).stdout
    for text in (journal(cli), listing, (cli.folder / "plan.json").read_text()):
        assert TOKEN not in text
        assert "b7d41e09aa" not in text


def test_a_key_is_masked_in_an_answer_but_data_is_not(cli, serve):
    headers = {"Authorization": f"Bearer {TOKEN}", "X-Region": "europe-north-1"}
    url = serve().url + "/echo?project_key=SHOP&api_key=0123456789abcdef"
    cli.configure(tools={"get": endpoint(url, headers=headers)})
    assert run(cli, ["get"]).value == [
        ["/echo?project_key=SHOP&api_key=[redacted]", "Bearer [redacted]", "europe-north-1"]
    ]


@pytest.mark.not_on_pods(reason="a pod has an interface, which seccomp keeps it from using")
def test_restricted_container_is_offline_and_the_tool_is_not(hatchway, serve):
    server = serve()
    hatchway.configure(sandbox=restricted(server.host))
    code = f"""
        [http_request("{server.url}/latin"), open("/proc/net/dev").read()]
    """
    result = hatchway.run(code).expect("ok")
    response, interfaces = result.value
    assert (response["status"], response["body"]) == (200, "café")
    assert response["headers"]["content-length"] == "4"
    assert "eth" not in interfaces
    assert result.protections["network"] == "restricted"
    assert '"network":"restricted"' in journal(hatchway)


def test_doctor_and_tools_show_the_restriction(cli, closed_port):
    cli.configure(sandbox=restricted(closed_port))
    assert "restricted" in cli.command("doctor").stdout
    assert closed_port in cli.command("tools").expect(0).stdout
    cli.command("check", "--set=sandbox.network=none").expect(2, "allow_hosts", "restricted")
    cli.command("check", "--set=sandbox.allow_hosts=[]").expect(2, "needs sandbox.allow_hosts")
    cli.command("check", "--set=sandbox.allow_hosts=['*']").expect(2, "sandbox.allow_hosts[0]")
    cli.command("check", "--set=tools.http_request.command=cat").expect(2, "another name")
    cli.command("check", "--set=tools.http_request.timeout=5s").expect(0)


def test_only_listed_hosts_and_addresses_are_reached(cli, serve):
    listed, unlisted, named, both, proxy = (serve() for _ in range(5))
    by_name = [f"localhost:{server.server_port}" for server in (named, both)]
    cli.env.update(http_proxy=proxy.url, all_proxy=proxy.url)
    cli.configure(sandbox=restricted(listed.host, both.host, *by_name))
    cases = {
        f"'{unlisted.url}/'": "denied",
        f"'http://{by_name[0]}/'": "error",
        f"'http://{by_name[1]}/'": "ok",
        f"'{listed.url}/302?to={unlisted.url}/'": "error",
        f"'{listed.url}/302?to=http://{by_name[0]}/'": "error",
        f"'http://{listed.host}@{unlisted.host}/'": "invalid",
        f"'{listed.url}/a/%2e%2e/b'": "invalid",
        f"'{listed.url}/', headers={{'Host': 'x'}}": "invalid",
        f"'{listed.url}/', headers={{'A': 'b\\r\\nC: d'}}": "invalid",
        f"'{listed.url}/', headers={{'X-HTTP-Method-Override': 'DELETE'}}": "invalid",
        f"'{listed.url}/', body='x'": "invalid",
        f"'{listed.url}/', 'HEAD', None, None, None": "ok",
    }
    result = run(cli, [f"http_request, {arguments}" for arguments in cases])

    assert result.outcomes == list(cases.values())
    assert "not in sandbox.allow_hosts" in result.value[3]
    assert "private address" in result.value[1]
    assert "private address" in result.value[4]
    assert [len(s.seen) for s in (listed, unlisted, named, both, proxy)] == [3, 0, 0, 1, 0]


def test_redirects_carry_neither_credentials_nor_writes(cli, serve):
    first, second = serve(), serve()
    cli.configure(sandbox=restricted(first.host, second.host))
    headers = {"Authorization": "a", "X-Api-Key": "k", "Accept": "text/plain"}
    calls = [
        f"http_request, '{first.url}/301?to=/302%3Fto={second.url}/bytes', headers={headers}",
        f"http_request, '{first.url}/307?to={second.url}/', 'POST', json=[1]",
        f"http_request, '{first.url}/drop', 'DELETE'",
        f"http_request, '{first.url}/308'",
    ]
    result = run(cli, calls, status="unresolved")

    followed, returned, _, endless = result.value
    assert result.outcomes == ["ok", "ok", "unknown", "error"]
    assert (followed["url"], followed["base64"]) == (f"{second.url}/bytes", "iVBORw==")
    assert first.seen[1].headers["X-Api-Key"] == "k"
    (arrived,) = second.seen
    assert [arrived.headers[name] for name in headers] == [None, None, "text/plain"]
    assert (returned["status"], first.seen[2].body) == (307, b"[1]")
    assert "10 redirects" in endless


def test_method_decides_the_effect(cli, serve):
    server = serve()
    get, post = f"http_request, '{server.url}/r'", f"http_request, '{server.url}/w', 'POST'"
    cli.configure(sandbox=restricted(server.host), approval={"handler": APPROVE})
    assert run(cli, [get, post], "--plan=plan.json").outcomes == ["ok", "planned"]
    assert server.lines == ["GET /r"]
    cli.command("apply", "plan.json").expect(0)
    first = run(cli, [get, post])
    assert run(cli, [get, post], "--resume", first.run_id).outcomes == ["ok", "replayed"]
    assert server.lines.count("POST /w") == 2

    overridden = run(cli, [get], "--plan=all.json", "--set=effects.http_request=write")
    assert overridden.outcomes == ["planned"]
    rules = [{"tool": "http_request", "when": {"method": {"const": "POST"}}, "action": "deny"}]
    judged = run(cli, [get, post], f"--set=approval.rules={json.dumps(rules)}")
    assert judged.outcomes == ["ok", "denied"]


def test_reviewer_cannot_pass_a_write_off_as_a_read(cli, serve):
    server = serve()
    edited = {"url": server.url, "method": "POST"}
    handler = reviewer({"approved": True, "modified_arguments": edited})
    approval = {"tools": ["http_request"], "handler": handler}
    cli.configure(sandbox=restricted(server.host), approval=approval)
    assert "write" in run(cli, [f"http_request, '{server.url}'"]).value[0]
    assert server.seen == []
