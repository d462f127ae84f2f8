"""The library as a guest in someone else's process: its streams, its signals and its locale."""

import re
import signal
import socket
import ssl
import tarfile
import threading
import zipfile
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from harness.certificates import Authority
from harness.driver import Driver
from harness.host import PLAIN_BUILD, output_of
from harness.operator import only
from harness.tools import ECHO, parameters, recorder, reviewer, shell

LIBRARY = PLAIN_BUILD / "lib/libhatchway.so"

FORBIDDEN = {
    "prints": r"stdout|stderr|v?[fd]?printf|f?puts|putchar|perror|v?warnx?|v?syslog|psignal",
    "exits": r"_?_?exit|_Exit|quick_exit|abort|assert_fail|v?errx?|error|raise|pthread_exit",
    "touches signals": r"sigaction|(bsd_|sysv_)?signal|sigset|sigignore|sigprocmask|alarm|system",
    "reaps any child": r"wait|wait3|pclose",
    "changes the process": r"setlocale|setenv|putenv|unsetenv|f?chdir|umask|v?fork",
    "follows the locale": r"strto(d|f|ld)|atof|ctype_\w+_loc|to(lower|upper)|strerror(_r)?"
    r"|strsignal|strcoll|alphasort|strptime|regcomp|glob|mbr?towc|wcwidth",
}


def imports(binary, *options):
    """(object, name) for each undefined symbol, without glibc's decorations."""
    for line in output_of("nm", "-A", "--undefined-only", *options, binary).splitlines():
        where, _, name = line.rsplit(maxsplit=2)
        yield where, re.sub(r"^__(isoc\d+_|xpg_)?|(_chk)?(@.*)?$", "", name)


@pytest.mark.parametrize("offence", FORBIDDEN)
def test_the_library_imports_nothing_that(offence):
    names = {name for _, name in imports(LIBRARY, "--dynamic")}
    assert {"snprintf", "vsnprintf", "sscanf", "posix_spawn"} <= names
    assert [name for name in names if re.fullmatch(FORBIDDEN[offence], name)] == []


def test_text_is_compared_only_through_the_functions_that_ignore_the_locale():
    archives = [*PLAIN_BUILD.glob("lib/**/libhw_*.a"), *PLAIN_BUILD.glob("backends/**/libhw_*.a")]
    archives.remove(PLAIN_BUILD / "lib/server/libhw_server.a")  # only the command links it
    users = {
        where.split(":")[-2]
        for archive in archives
        for where, name in imports(archive)
        if name in {"fnmatch", "strcasecmp", "strncasecmp", "strcasestr"}
    }
    assert users == {"c_locale.c.o"}, "use base/c_locale.h"


def dispositions(process):
    """The signals that it ignores, catches and blocks, less the two of glibc's own threads."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    masks = re.findall(r"^Sig(?:Ign|Cgt|Blk):\s*(\w+)", status, re.MULTILINE)
    return [int(mask, 16) & ~(1 << 31 | 1 << 32) for mask in masks]


@contextmanager
def undisturbed(operator, **settings):
    """A driver that must end normally and silently, with its signals as they were."""
    driver = Driver(operator, **settings)
    driver.do("status")
    before = dispositions(driver.process)
    assert not any(mask & 1 << signal.SIGPIPE - 1 for mask in before), "SIGPIPE must be fatal"
    yield driver
    assert dispositions(driver.process) == before
    finished = driver.process.finish().expect(0)
    assert (finished.stdout, finished.stderr) == ("", "")


@contextmanager
def rude_server(tls=None):
    """Yields a port on which each connection is closed as soon as it is made."""

    def serve():
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                with connection, suppress(OSError):
                    if tls:
                        tls.wrap_socket(connection, server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


ATTEMPT = """
def attempt(name, **arguments):
    try:
        return call_tool(name, arguments)
    except ToolError as error:
        return str(error)
"""


@only(is_gvisor=False)
@pytest.mark.not_on_pods(reason="kills through Docker")
def test_tools_peers_and_sandboxes_that_close_early_raise_no_sigpipe(hatchway):
    with rude_server() as port:
        tools = {
            "deaf": shell("exec <&-; echo noise >&2; echo 1", effect="read"),
            "post": {"http": {"method": "POST", "url": f"http://127.0.0.1:{port}/"}},
            "pay": {**ECHO, "effect": "irreversible"},
        }
        approval = {"handler": {"command": ["true"]}}
        with undisturbed(hatchway, tools=tools, approval=approval) as driver:
            code = "[attempt(name, value='x' * 2**20) for name in ['deaf', 'post', 'pay']]"
            result = driver.run(ATTEMPT + code)
            assert result.value[0] == 1
            assert (result.status, result.outcomes[1]) in {
                ("ok", "error"),
                ("unresolved", "unknown"),
            }
            assert result.outcomes[2] == "denied"

            # The next step is written, by the caller's own thread, to a container that is gone.
            driver.do("open")
            driver.step("print('noise')").expect("ok")
            (container,) = hatchway.containers()
            hatchway.kill_container(container)
            assert driver.step("#" * 2**19).session["step"] == 2


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
def test_an_engine_that_hangs_up_raises_no_sigpipe(docker, secure):
    tls = None
    if secure:
        authority = Authority(docker.home)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(authority.server / "cert.pem", authority.server / "key.pem")
        docker.env.update(DOCKER_TLS_VERIFY="1", DOCKER_CERT_PATH=str(authority.client))
    with rude_server(tls) as port:
        docker.env["DOCKER_HOST"] = f"tcp://127.0.0.1:{port}"
        with undisturbed(docker) as driver:
            assert f"127.0.0.1:{port}" in driver.run("1").expect("failed").error["message"]


def test_an_mcp_server_that_stops_reading_raises_no_sigpipe(cli):
    servers = {"deaf": {"command": "sh", "args": ["-c", "exec <&-; echo noise >&2; sleep 0.2"]}}
    finished = Driver(cli, mcpServers=servers).process.finish(b"run\x000\x00{}\x001\x00")
    assert finished.code in {0, 2}
    assert "deaf" in finished.stdout + finished.stderr


def test_with_sigchld_ignored_no_child_is_taken_to_have_succeeded(cli):
    cli.launcher = ["env", "--ignore-signal=CHLD"]
    tools = {"fail": shell("exit 1"), "pay": recorder("pay", effect="irreversible")}
    approval = {"handler": reviewer({"approved": True})}
    with undisturbed(cli, tools=tools, approval=approval) as driver:
        assert dispositions(driver.process)[1] & 1 << signal.SIGCHLD - 1
        result = driver.run(ATTEMPT + "[attempt('fail'), attempt('pay')]").expect("unresolved")
    assert result.outcomes == ["unknown", "denied"]
    assert "SIGCHLD" in result.value[0]
    assert cli.logged("pay") == []


@pytest.fixture(params=["de_DE.UTF-8", "tr_TR.ISO-8859-9", "zh_CN.GBK"])
def locale(request, tmp_path):
    """A decimal comma; an I that is not the capital of i; characters that end in an ASCII byte."""
    language, charset = request.param.split(".")
    output_of("localedef", "-i", language, "-f", charset, tmp_path / request.param)
    return {"LOCPATH": str(tmp_path), "LC_ALL": request.param}


@only(runtime="runc", transport="stream")
@pytest.mark.not_on_pods(reason="inspects Docker")
def test_the_locale_changes_nothing(hatchway, locale):
    hatchway.env.update(locale)
    hatchway.write("größe €.txt", "in")
    tools = {
        "echo": {**ECHO, "cost": 0.25},
        "pay": {**ECHO, "parameters": parameters(amount="number")},
        "login": {**ECHO, "parameters": parameters(PIN="string")},
        "Wipe": ECHO,
        "ship": ECHO,
    }
    rules = [
        {"tool": "pay", "when": {"amount": {"minimum": 99.5}}, "action": "deny"},
        {"tool": "[A-Z]*", "action": "deny"},
    ]
    approval = {"rules": rules, "redact": {"names": ["pin", "€_*"]}}
    code = """
        open("größe €.txt", "w").write(open("input/größe €.txt").read())
        echo({"€_code": "s3cr3t-code"}), login("s3cr3t-pin")
        for name, arguments in [("pay", {"amount": 99.25}), ("pay", {"amount": 99.75}),
                                ("Wipe", {"value": 1}), ("ship", {"value": 1})]:
            try:
                call_tool(name, arguments)
            except ToolDenied:
                pass
        echo([0.1, 1234567.5, "İıé中"])["value"]
    """
    sandbox = {"memory": "0.5 GIB", "cpus": 0.5, "timeout": "60.5s"}
    # AddressSanitizer would hide faults: its own strcasecmp() ignores the locale.
    plainly = partial(undisturbed, hatchway, build=PLAIN_BUILD)
    with plainly(sandbox=sandbox, tools=tools, approval=approval) as driver:
        driver.do("open")
        result = driver.step(code, inputs=["größe €.txt"], output="OUT.ZIP").expect("ok")
        limits = hatchway.inspect_container()["HostConfig"]
        driver.step("open('中.txt', 'w').close()", output="out.tar").expect("ok")
        with pytest.raises(OSError, match="No such file or directory"):
            driver.step("1", inputs=["missing"])

    assert result.value == [0.1, 1234567.5, "İıé中"]
    assert result.outcomes == ["ok", "ok", "ok", "denied", "denied", "ok", "ok"]
    assert (limits["Memory"], limits["NanoCpus"]) == (2**29, 5 * 10**8)
    assert zipfile.ZipFile(hatchway.folder / "OUT.ZIP").read("größe €.txt") == b"in"
    with tarfile.open(hatchway.folder / "out.tar") as archive:
        assert archive.getnames() == ["中.txt"]
    del hatchway.env["LOCPATH"], hatchway.env["LC_ALL"]
    records = hatchway.command("audit", "show", "--json").json()
    assert [r for r in records if "s3cr3t" in str(r.get("arguments"))] == []
    assert any("arguments" in record for record in records)
    hatchway.command("audit", "verify").expect(0)

    # libcurl quotes strerror(), which would be translated, and not even into UTF-8.
    with rude_server() as port:
        hatchway.env.update(locale, DOCKER_HOST=f"tcp://127.0.0.1:{port}")
        with plainly() as driver:
            for _ in range(5):
                assert driver.run("1").expect("failed").error["message"].isascii()
