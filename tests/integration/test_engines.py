"""Engines that are not the ordinary local one, and registries that want a password."""

import base64
import json
import os
import re
import shutil
import tempfile
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.certificates import Authority
from harness.engine import Engine
from harness.host import AS_ROOT, CHECKOUT, SANITIZED_BUILD, output_of
from harness.images import import_empty_image
from harness.operator import Backend, Operator
from harness.tools import ECHO

# One worker for all, so that each engine starts once.
pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.xdist_group("engines")]

DOCKER, GVISOR = Backend("docker", "runc", "auto"), Backend("gvisor", "runsc", "auto")
GUEST_UID = 65532
REGISTRY = "127.0.0.1:5000"
USER, PASSWORD = "ada", "open-s3same?>"
PASSWORD_BCRYPT = "$2b$04$ggdx5oEo1/P/1KQCLiOFxuSyd0pQ5WVGy3WFvyfdE1IbStM2X0MCC"

PROGRAM = """
    import os, socket
    open("note", "w").write("kept")
    echo(open("note").read()), os.getuid(), socket.gethostbyname("localhost")
"""
PROGRAM_VALUE = [{"value": "kept"}, GUEST_UID, "127.0.0.1"]


@contextmanager
def private_engine(engine, *options):
    engine.require_private("a second engine")
    script = CHECKOUT / "scripts/engine"
    folder = tempfile.mkdtemp(prefix="hatchway-engine.", dir="/tmp")
    try:
        yield Engine(output_of(script, "start", folder, *options))
    finally:
        output_of(script, "stop", folder)


@contextmanager
def operator_of(engine, cache):
    operator = Operator(engine, DOCKER, cache)
    operator.configure(tools={"echo": ECHO})
    try:
        yield operator
    finally:
        leftovers = operator.close()
    assert leftovers == [], "Hatchway left these behind"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def other_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("other-authority"))


@pytest.fixture(scope="module")
def far_engine(engine, authority):
    """It has its own /dev/shm. On its own loopback it also serves holders of a certificate."""
    files = {"cacert": "ca.pem", "cert": "cert.pem", "key": "key.pem"}
    tls = [f"--tls{option}={authority.server / name}" for option, name in files.items()]
    listen = "--host=tcp://127.0.0.1:2376"
    with private_engine(engine, "--own-shm", listen, "--tlsverify", *tls) as far:
        yield far


@pytest.fixture
def outsider(far_engine, cache):
    """An operator of that engine, through its socket."""
    with operator_of(far_engine, cache) as operator:
        yield operator


@pytest.fixture
def remote(outsider, authority):
    """The same over TLS, from inside the engine's network namespace."""
    outsider.become_root()
    pid = outsider.engine.socket.with_name("dockerd.pid").read_text().strip()
    outsider.launcher = [*AS_ROOT, "nsenter", "--net", "--target", pid]
    outsider.env.update(
        DOCKER_HOST="tcp://127.0.0.1",
        DOCKER_TLS_VERIFY="1",
        DOCKER_CERT_PATH=str(shutil.copytree(authority.client, outsider.home / "certificates")),
    )
    return outsider


def check_runs_over_stream(operator):
    result = operator.run(PROGRAM).expect("ok")
    assert (result.transport, result.value) == ("stream", PROGRAM_VALUE)


def check_transport_is_explained(doctor, why):
    (check,) = [
        check for check in doctor.expect(0).json()["checks"] if check["name"] == "transport"
    ]
    assert check["detail"].startswith("stream")
    assert why in check["detail"]


def check_needs_stream(operator, why):
    for operator.backend in (DOCKER, GVISOR):
        check_runs_over_stream(operator)
    operator.backend = DOCKER
    operator.run_plainly("1", "--set=sandbox.transport=files").expect(125, "sandbox.transport", why)
    check_transport_is_explained(operator.command("doctor", "--json"), why)


# Engines that cannot use the host's folder


def test_engine_in_another_mount_namespace(outsider):
    check_needs_stream(outsider, "cannot see")


def test_engine_that_remaps_users(engine, cache):
    with private_engine(engine, "--remap-users") as remapping:
        assert "name=userns" in remapping.get("/info")["SecurityOptions"]
        with operator_of(remapping, cache) as operator:
            check_needs_stream(operator, "remaps users")


@pytest.fixture(scope="module")
def hatchway_image(engine, tmp_path_factory):
    """Hatchway, the libraries that it needs, and `cat` for a tool."""
    binary = SANITIZED_BUILD / "bin/hatchway"
    # Hatchway loads libcurl only once it needs it, so `ldd` lists that for `curl` alone.
    listing = output_of("ldd", binary, "/bin/cat", "/usr/bin/curl")
    libraries = set(re.findall(r"(/\S+) \(0x", listing))
    archive = tmp_path_factory.mktemp("image") / "image.tar"
    output_of("tar", "--dereference", "-cf", archive, binary, "/bin/cat", *libraries)
    tag = f"hatchway-test-{uuid.uuid4().hex}"
    engine.docker("import", f'--change=ENTRYPOINT ["{binary}"]', archive, tag)
    yield tag
    engine.docker("rmi", "--force", tag)


def test_hatchway_in_a_container_with_only_the_socket(docker, hatchway_image):
    sandbox_image = docker.command("image", "build", "--json").expect(0).json()["image"]
    socket = f"--volume={docker.engine.socket}:/var/run/docker.sock"
    docker_run = ["docker", "run", "--rm", "--interactive", "--network=none", socket]
    settings = [f"--set=sandbox.image={sandbox_image}", f"--set=tools.echo={json.dumps(ECHO)}"]

    def inside(*arguments, stdin=None):
        return docker.spawn(*docker_run, hatchway_image, *arguments, *settings).finish(stdin)

    program = docker.write("program.py", PROGRAM).read_bytes()
    result = inside("run", "-", "--json", stdin=program).result().expect("ok")
    assert (result.transport, result.value) == ("stream", PROGRAM_VALUE)
    refused = inside("run", "-", "--set=sandbox.transport=files", stdin=program)
    refused.expect(125, "sandbox.transport")
    check_transport_is_explained(inside("doctor", "--json"), "cannot see")


def test_rootless_socket_is_found_where_the_default_one_is_absent(docker, hatchway_image):
    socket = f"--volume={docker.engine.socket}:/run/user/1000/docker.sock"
    docker_run = ["docker", "run", "--rm", "--network=none", socket]
    collect = hatchway_image, "gc", "--set=sandbox.backend=docker"
    docker.spawn(*docker_run, *collect).finish().expect(125, "/var/run/docker.sock")
    rootless = *docker_run, "--env=XDG_RUNTIME_DIR=/run/user/1000"
    docker.spawn(*rootless, *collect).finish().expect(0)
    report = docker.spawn(*rootless, hatchway_image, "doctor", "--json").finish().json()
    (chosen,) = (check for check in report["checks"] if check["name"] == "backend")
    assert chosen["detail"].startswith("docker")


# TLS


def test_engine_over_tls(remote):
    check_needs_stream(remote, "cannot see")


def test_large_messages_cross_tls_in_both_directions_at_once(remote):
    # The short ones end on either side of a TLS record's 16 KiB.
    code = """
        from concurrent.futures import ThreadPoolExecutor
        texts = [letter * 2_000_000 for letter in "abcd"]
        texts += ["e" * size for size in range(16200, 16400, 10)]
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(echo, texts))
        answers == [{"value": text} for text in texts]
    """
    assert remote.value_of(code) is True


def test_unread_output_does_not_block_removal_over_tls(remote):
    remote.run("while True: print('x' * 65536)", "--timeout=1s").expect("timeout")
    assert remote.containers() == []


def test_context_with_certificates(remote):
    folder = remote.env.pop("DOCKER_CERT_PATH")
    files = ",".join(f"{name}={folder}/{name}.pem" for name in ("ca", "cert", "key"))
    endpoint = f"--docker=host={remote.env.pop('DOCKER_HOST')}:2376,{files}"
    del remote.env["DOCKER_TLS_VERIFY"]
    remote.spawn("docker", "context", "create", "far", endpoint).finish().expect(0)
    remote.spawn("docker", "context", "use", "far").finish().expect(0)
    shutil.rmtree(folder)
    check_runs_over_stream(remote)


def test_engine_refuses_a_client_without_its_certificate(remote, other_authority):
    folder = Path(remote.env["DOCKER_CERT_PATH"])
    for name in ("cert.pem", "key.pem"):
        (folder / name).unlink()
    remote.run_plainly("1").expect(125, "cert.pem", str(folder))

    for name in ("cert.pem", "key.pem"):
        shutil.copy(other_authority.client / name, folder)
    remote.run_plainly("1").expect(125, "cert.pem", str(folder))


@pytest.mark.parametrize("variable", ["DOCKER_TLS_VERIFY", "DOCKER_TLS"])
def test_engine_of_another_authority_is_refused(remote, other_authority, variable):
    remote.env[variable] = remote.env.pop("DOCKER_TLS_VERIFY")
    shutil.copy(other_authority.certificate, remote.env["DOCKER_CERT_PATH"])
    remote.run_plainly("1").expect(125, "SSL certificate", "ca.pem")


def test_engine_under_another_name_is_refused(remote):
    remote.env["DOCKER_HOST"] = "tcp://localhost"
    remote.run_plainly("1").expect(125, "subject name", "localhost")


def test_forgetting_tls_is_explained(remote):
    del remote.env["DOCKER_TLS_VERIFY"]
    remote.env["DOCKER_HOST"] += ":2376"
    remote.run_plainly("1").expect(125, "DOCKER_TLS_VERIFY")


# A registry that wants a password


def auths(password):
    pair = base64.b64encode(f"{USER}:{password}".encode()).decode()
    return {"auths": {REGISTRY: {"auth": pair}}}


@pytest.fixture(scope="module")
def private_image(far_engine, tmp_path_factory):
    """The name of an image that only the registry on the engine's loopback has."""
    folder = tmp_path_factory.mktemp("registry")
    settings = {
        "version": "0.1",
        "log": {"accesslog": {"disabled": True}, "level": "info"},
        "storage": {"inmemory": {}},
        "http": {"addr": REGISTRY},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
    }
    (folder / "registry.yml").write_text(json.dumps(settings))
    (folder / "htpasswd").write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
    (folder / "config.json").write_text(json.dumps(auths(PASSWORD)))
    search = f"{os.environ['PATH']}:{CHECKOUT}/build/tools/usr/bin"
    serve = shutil.which("docker-registry", path=search), "serve", folder / "registry.yml"

    name = f"{REGISTRY}/team/private:1"
    with far_engine.service(*serve) as server:
        assert any("listening on" in line for line in server.stdout)
        # Its log would otherwise fill the pipe, and stop it.
        threading.Thread(target=server.stdout.read, daemon=True).start()
        import_empty_image(far_engine, name)
        far_engine.docker("--config", folder, "push", name)
        far_engine.docker("rmi", name)
        yield name
        server.stdin.close()
        server.wait()


def pull(operator, image, config):
    operator.env["DOCKER_CONFIG"] = str(
        operator.write("docker/config.json", json.dumps(config)).parent
    )
    finished = operator.command("image", "build", "--json", f"--set=sandbox.image={image}")
    assert PASSWORD not in finished.stdout + finished.stderr
    if finished.code == 0:
        operator.engine.docker("rmi", image)
    return finished


def test_pull_with_the_login_in_the_file(outsider, private_image):
    pull(outsider, private_image, {}).expect(125, private_image, "docker login")
    pull(outsider, private_image, auths(f"{PASSWORD}!")).expect(125, "unauthorized")
    assert pull(outsider, private_image, auths(PASSWORD)).expect(0).json()["image"] == private_image


@pytest.mark.parametrize(
    "config", [{"credsStore": "test"}, {"credHelpers": {REGISTRY: "test"}}], ids=["store", "helper"]
)
def test_pull_with_a_credential_helper(outsider, private_image, config):
    pull(outsider, private_image, config).expect(125, "docker-credential-test")

    answer = json.dumps({"ServerURL": REGISTRY, "Username": USER, "Secret": PASSWORD})
    script = f"""\
        #!/bin/sh
        [ "$* $(cat)" = "get {REGISTRY}" ] && echo '{answer}'
    """
    helper = outsider.write("bin/docker-credential-test", script)
    helper.chmod(0o755)
    outsider.env["PATH"] += f":{helper.parent}"
    assert pull(outsider, private_image, config).expect(0).json()["image"] == private_image
