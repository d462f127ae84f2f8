"""The default image, and named ones."""

import json
import os
import shutil
import uuid

import pytest

from harness.host import CHECKOUT
from harness.images import import_empty_image, import_python_image
from harness.operator import with_an_engine
from harness.terminal import Terminal
from harness.tools import ECHO, PAUSE


@pytest.fixture
def tag(engine):
    name = f"hatchway-test-{uuid.uuid4().hex}"
    yield name
    engine.docker("rmi", "--force", name)


def test_first_runs_build_the_image_once_and_for_all(newcomer):
    newcomer.env["XDG_CACHE_HOME"] = str(newcomer.home / "cache")
    first = [newcomer.start("6 * 7") for _ in range(3)]
    assert [process.finish().result().value for process in first] == [42] * 3

    (image,) = newcomer.engine.get("/images/json")
    built = newcomer.command("image", "build", "--json").expect(0).json()
    assert newcomer.engine.get("/images/json") == [image]
    assert (image["Id"], image["RepoTags"]) == (built["id"], [built["image"]])

    newcomer.engine.docker("rmi", built["image"])
    assert newcomer.value_of("6 * 7") == 42


def test_first_run_builds_the_image_without_a_cache(newcomer):
    newcomer.env["XDG_CACHE_HOME"] = str(newcomer.write("not a folder", ""))
    assert newcomer.value_of("6 * 7") == 42


def test_exported_archive_loads_and_runs(newcomer):
    offline = f"unix://{newcomer.home}/missing.sock"
    engine, newcomer.env["DOCKER_HOST"] = newcomer.env["DOCKER_HOST"], offline
    export = "image", "build", "--export", "my image.tar"
    built = newcomer.command(*export, "--json").expect(0).json()
    newcomer.command(*export).expect(2, "exists")

    newcomer.env["DOCKER_HOST"] = engine
    newcomer.engine.docker("load", "--input", newcomer.folder / "my image.tar")
    result = newcomer.run("6 * 7", f"--set=sandbox.image={built['image']}").expect("ok")
    assert (result.value, result.protections["image"]) == (42, built["id"])


def test_default_image_has_bytecode_and_no_packages_of_the_host(docker):
    assert docker.value_of("""
        import json, os, pkgutil, sys
        folders = [path for path in sys.path if path.endswith("-packages")]
        os.path.exists(json.__cached__), [module.name for module in pkgutil.iter_modules(folders)]
    """) == [True, []]


@pytest.mark.not_on_pods(reason="imports into Docker, and inspects it")
@with_an_engine
def test_foreign_image_is_confined_whatever_it_asks_for(hatchway, tag):
    wishes = 'ENTRYPOINT ["/none"]', 'CMD ["none"]', "USER root", "WORKDIR /app", "VOLUME /data"
    import_python_image(hatchway.engine, tag, *wishes)
    hatchway.configure(sandbox={"image": tag}, tools={"echo": ECHO, "pause": PAUSE})
    code = """
        import errno, os
        try:
            open("/marker", "w")
        except OSError as error:
            assert error.errno == errno.EROFS
        pause()
        echo(open("/marker").read()), os.getuid() != 0, os.getcwd()
    """
    with hatchway.paused(code) as process:
        mounts = hatchway.inspect_container()["Mounts"]
    assert process.finish().result().value == [{"value": tag}, True, "/workspace"]
    # A volume would be space on the engine's disk that no limit covers.
    assert [mount for mount in mounts if mount["Type"] == "volume" and mount["RW"]] == []


@pytest.mark.not_on_pods(reason="imports into Docker; test_pods.py has its like")
@with_an_engine
def test_image_without_python(hatchway, tag):
    import_empty_image(hatchway.engine, tag)
    message = hatchway.run("1", f"--set=sandbox.image={tag}").expect("failed").error["message"]
    assert "python3" in message
    assert "sandbox.image" in message


@pytest.fixture
def registry(docker):
    """The address of a registry on the private engine's own loopback."""
    docker.engine.require_private("a registry beside the engine")
    search = f"{os.environ['PATH']}:{CHECKOUT}/build/tools/usr/bin"
    settings = {
        "version": "0.1",
        "log": {"accesslog": {"disabled": True}, "level": "info"},
        "storage": {"inmemory": {}},
        "http": {"addr": "127.0.0.1:5000"},
    }
    file = docker.write("registry.yml", json.dumps(settings))
    with docker.engine.service(
        shutil.which("docker-registry", path=search), "serve", file
    ) as server:
        assert any("listening on" in line for line in server.stdout)
        yield settings["http"]["addr"]


@pytest.mark.long
def test_missing_image_is_pulled_with_progress(docker, registry):
    name = f"{registry}/python:test"
    import_python_image(docker.engine, name)
    docker.engine.docker("push", name)
    docker.engine.docker("rmi", name)

    arguments = docker.run_arguments(
        "print(open('/marker').read()[::-1])", f"--set=sandbox.image={name}"
    )
    with Terminal(docker, arguments) as terminal:
        assert terminal.finish() == 0
        progress, printed, _ = terminal.screen.partition(name[::-1])
    assert printed
    assert "pulling" in progress.lower()

    docker.engine.docker("rmi", name)
    piped = docker.command("image", "build", "--json", f"--set=sandbox.image={name}").expect(0)
    assert piped.json()["image"] == name
    assert not {"\r", "\x1b"} & set(piped.stderr)

    absent = f"{registry}/python:absent"
    docker.run_plainly("1", f"--set=sandbox.image={absent}").expect(125, absent)
