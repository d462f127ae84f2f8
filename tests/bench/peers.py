"""Hatchway beside other sandboxes from PyPI, on the same engine and nearly the same image."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import rows
from figures import Figure, Reading
from plain import output_of

REQUIREMENTS = Path(__file__).with_name("peers.txt")
IMAGE = "hatchway-bench-peers"


def install(build: Path, name: str = "peers") -> Path:
    """Gives the Python of a virtual environment with what NAME.txt lists."""
    python, requirements = build / name / "bin/python", REQUIREMENTS.with_stem(name)
    if not python.exists():
        print(
            f"Installing into {build / name}:", *requirements.read_text().split(), file=sys.stderr
        )
        output_of(sys.executable, "-m", "venv", build / name)
    output_of(python, "-m", "pip", "install", "--quiet", "--requirement", requirements)
    return python


@contextmanager
def image_for_peers(base: str) -> Iterator[None]:
    """The default image, and the few commands that they take for granted."""
    programs = [
        shutil.which(name) or sys.exit(f"no {name}") for name in ("bash", "base64", "chown")
    ]
    libraries = re.findall(r"=> (\S*libtinfo\S*)", output_of("ldd", *programs))
    container = output_of("docker", "create", base, "sh")
    with tempfile.NamedTemporaryFile() as file:
        with tarfile.open(file.name, "w", dereference=True) as archive:
            for path in programs:
                archive.add(path, f"usr/bin/{Path(path).name}")
            for path in libraries:
                archive.add(path, f"usr/lib/{Path(path).name}")
            link = tarfile.TarInfo("sandbox/.sandbox-venv/bin/python")  # for llm-sandbox's pool
            link.type, link.linkname = tarfile.SYMTYPE, "/usr/bin/python3"
            archive.addfile(link)
        subprocess.run(["docker", "cp", "-", f"{container}:/"], stdin=file, check=True)
    output_of("docker", "commit", container, IMAGE)
    output_of("docker", "rm", container)
    try:
        yield
    finally:
        output_of("docker", "rmi", "--force", IMAGE)


def compare(
    b: rows.Bench,
    peer: subprocess.Popen[str],
    names: tuple[str, str],
    ours: Callable[[], list[float]],
) -> Figure:
    assert peer.stdin
    assert peer.stdout
    package, measurement = names[1].split()
    (version,) = re.findall(rf"^{package}\S*==(\S+)", REQUIREMENTS.read_text(), re.MULTILINE)
    against = f"{package} {version} {measurement}"
    own: list[float] = []
    theirs: list[float] = []
    for round_number in range(max(1, b.rounds // 3) + 1):
        print(names[1], file=peer.stdin, flush=True)
        answer = json.loads(peer.stdout.readline())
        if isinstance(answer, str):
            return Reading(b.backend, f"{against} cannot run here: {answer}")
        seconds = ours()
        if round_number > 0:  # the first pays for imports, and fills their pool
            theirs += answer
            own += seconds
    return b.compare((names[0], against), own, theirs)


def peers(b: rows.Bench) -> Iterator[Figure]:
    if not b.has_engine:
        return
    command = [install(b.build), Path(__file__).with_name("peer_host.py"), IMAGE, b.docker.runtime]
    pipe = subprocess.PIPE
    with (
        image_for_peers(b.docker.image),
        subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True) as peer,
        b.host() as cold,
        b.host(pool=1) as warm,
    ):

        def cold_run() -> list[float]:
            return [cold.seconds_for(rows.ONE_LINE)]

        def warm_run() -> list[float]:
            warm.do("warm")
            seconds = warm.seconds_for(rows.ONE_LINE)
            warm.do("warm")
            return [seconds]

        warm.do("warm")
        yield compare(b, peer, ("cold run", "promptise run"), cold_run)
        yield compare(b, peer, ("call over files", "promptise call"), lambda: rows.call_times(cold))
        yield compare(b, peer, ("cold run", "llm-sandbox run"), cold_run)
        yield compare(b, peer, ("warm run", "llm-sandbox pool"), warm_run)
