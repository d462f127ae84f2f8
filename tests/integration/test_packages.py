"""sandbox.packages, and what a program is told about a module that it lacks."""

import io
import json
import socket
import tarfile
import uuid

import pytest

from harness.host import PATIENCE, output_of, wait_until
from harness.operator import CRUN, DOCKER, GVISOR, on
from harness.packages import write_wheel
from harness.terminal import Terminal


def offer_wheels(operator):
    """The only place where the operator's pip looks, as their own pip.conf says."""
    folder = operator.folder / "my wheels é"
    folder.mkdir()
    settings = f"[global]\nno-index = yes\nfind-links = {folder.as_uri()}\nrequire-virtualenv = yes"
    operator.env["PIP_CONFIG_FILE"] = str(operator.write("pip.conf", settings))
    operator.env["XDG_CACHE_HOME"] = str(operator.home / "my cache")
    return folder


@pytest.fixture
def wheels(cli):
    return offer_wheels(cli)


def staged_files(operator):
    return list(operator.home.glob("my cache/hatchway/stages/*/*"))


def build(operator, *packages):
    operator.configure(sandbox={"packages": packages})
    return operator.command("image", "build")


def write_source_release(folder, name, setup):
    path = folder / f"{name}-1.0.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        member = tarfile.TarInfo(f"{name}-1.0/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup.encode()))
    return path


def write_native_wheel(operator, wheels, files):
    """Its library needs one that only the host has."""
    source = operator.write("answer.c", "int answer(void) { return 42; }")
    library = operator.folder / "answer.so"
    output_of("cc", "-shared", "-fPIC", source, "-Wl,--no-as-needed", "-lyaml", "-o", library)
    write_wheel(wheels, "native", files | {"native/answer.so": library.read_bytes()})


@on(CRUN, pytest.param(DOCKER, marks=pytest.mark.long))
def test_packages_are_installed_once_and_run_only_in_the_sandbox(hatchway):
    wheels = offer_wheels(hatchway)
    token, mark = uuid.uuid4().hex, hatchway.folder / "ran-on-host"
    leave_mark = (
        f"import os; os.path.isdir({str(hatchway.folder)!r}) and open({str(mark)!r}, 'w')\n"
    )
    write_native_wheel(
        hatchway, wheels, {"native/__init__.py": leave_mark, "native.pth": leave_mark}
    )
    files = {
        "greeter/__init__.py": f"def main(): print({token!r})",
        "greeter/données.txt": "é",
        "greeter/old.py": "print 'Python 2'",
        "greeter-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greeter:main",
    }
    write_wheel(wheels, "greeter", files, requires=["native"])
    hatchway.write("pip/__init__.py", leave_mark)
    hatchway.configure(sandbox={"packages": ["greeter >=1,<2"]})
    code = """
        import ctypes, greeter, importlib.metadata, native, os, subprocess
        [
            subprocess.check_output("greet", text=True).strip(),
            ctypes.CDLL(native.__path__[0] + "/answer.so").answer(),
            open(greeter.__path__[0] + "/données.txt").read(),
            os.path.exists(greeter.__cached__),
            importlib.metadata.version("greeter"),
        ]
    """
    expected = [token, 42, "é", True, "1.0"]

    with Terminal(hatchway, ["image", "build"]) as terminal:
        wait_until(lambda: "installing greeter >=1,<2 with pip" in terminal.screen, "progress")
        others = [hatchway.start(code) for _ in range(2)]
        assert terminal.finish() == 0, terminal.screen
    assert [other.finish().result().expect("ok").value for other in others] == [expected] * 2
    assert not mark.exists()
    assert staged_files(hatchway) == []

    for wheel in wheels.iterdir():
        wheel.unlink()
    assert hatchway.value_of(code) == expected
    if hatchway.backend == DOCKER:
        hatchway.engine.docker("rmi", hatchway.command("image", "build").expect(0).stdout.strip())


def test_what_cannot_be_installed_is_explained(cli, wheels):
    mark = cli.folder / "ran-on-host"
    source = write_source_release(wheels, "sourceonly", f"open({str(mark)!r}, 'w')")
    write_wheel(wheels, "plain", {})
    write_wheel(wheels, "indirect", {}, requires=[f"sourceonly @ {source.as_uri()}"])
    cli.env["PIP_NO_BINARY"] = ":all:"

    build(cli, "absent").expect(125, "sandbox.packages", "no package named absent", "spelling")
    build(cli, "sourceonly").expect(125, "sourceonly has no wheel", "sandbox.image")
    build(cli, "indirect").expect(125, "source", "sandbox.image")
    build(cli, "plain>=2").expect(125, "fits plain>=2", "that has one: 1.0")
    assert not mark.exists()
    assert staged_files(cli) == []


def test_python_without_pip(cli, wheels):
    output_of("python3", "-m", "venv", "--without-pip", cli.folder / "venv")
    cli.env["PATH"] = f"{cli.folder}/venv/bin:{cli.env['PATH']}"
    build(cli, "plain").expect(125, "venv/bin/python3 has no pip", "ensurepip")


def test_index_that_hangs_and_then_is_gone(cli, wheels):
    cli.configure(sandbox={"packages": ["plain"]})
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(PATIENCE)
        address = f"http://127.0.0.1:{index.getsockname()[1]}"
        cli.env |= {"PIP_INDEX_URL": address, "PIP_RETRIES": "1", "PIP_CONFIG_FILE": "/dev/null"}
        killed = cli.spawn(cli.binary, "image", "build")
        with index.accept()[0]:
            killed.kill()
            killed.wait()
        assert staged_files(cli) != []

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cli.env["PIP_INDEX_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        build(cli, "another").expect(125, "index", "proxy")
    assert staged_files(cli) == []


@pytest.mark.slow
@on(DOCKER, GVISOR, CRUN)
def test_pandas_numpy_and_matplotlib_work_within_the_default_limits(hatchway, data_packages):
    hatchway.configure(sandbox={"packages": data_packages})
    result = hatchway.run("""
        import io, os
        import matplotlib.pyplot as plt, numpy as np, pandas as pd

        matrix = np.eye(300) * 2
        solved = np.linalg.solve(matrix @ matrix, np.ones(300)).sum()
        names = [open(f"/proc/self/task/{id}/comm").read() for id in os.listdir("/proc/self/task")]
        threads = len(names) - min(names.count("jemalloc_bg_thd\\n"), 1)  # pyarrow's, on any host

        table = pd.read_csv(io.StringIO("at,n\\n2024-01-01,1\\n2024-01-01,2"), parse_dates=["at"])
        totals = table.groupby("at").n.sum().tz_localize("Europe/Paris")
        totals.plot.bar(title="é $x^2$")
        plt.savefig(picture := io.BytesIO())
        plt.close()
        solved, threads, totals.index[0], totals.iloc[0], picture.getvalue()[1:4].decode()
    """).expect("ok")
    assert result.value == [75, 1, "2024-01-01T00:00:00+01:00", 3, "PNG"]
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("sandbox", "threads"),
    [({"cpus": 1.5}, "2"), ({"cpus": 2, "pids": 7}, "1"), ({"env": ["OMP_NUM_THREADS=9"]}, "9")],
)
def test_numeric_libraries_are_told_how_many_threads_fit(cli, sandbox, threads):
    cli.configure(sandbox=sandbox)
    assert cli.value_of("import os; os.environ['OMP_NUM_THREADS']") == threads


def test_missing_module_names_its_package(cli):
    result = cli.run("import sklearn.cluster").expect("error")
    advice = "To use sklearn, add the package scikit-learn to sandbox.packages."
    assert result.error["type"] == "ModuleNotFoundError"
    assert result.error["message"] == f"No module named 'sklearn'. {advice}"
    assert result.error["traceback"].endswith(f"No module named 'sklearn'\n{advice}\n")


def test_advice_is_given_only_where_a_package_would_help(cli):
    wrapped = "try: import openpyxl\nexcept ImportError: raise ImportError('optional')"
    cases = {
        "from PIL import Image": "pillow",
        "import yaml": "pyyaml",
        "import cv2": "opencv-python-headless",
        "import bs4": "beautifulsoup4",
        "import pandas": "probably pandas",
        "import google.cloud": "provides",
        wrapped: "probably openpyxl",
        "import tkinter": None,
        "import winreg": None,
        "import json.absent": None,
        "from json import absent": None,
        "from .absent import x": None,
        "__package__ = 'json'; from .absent import x": None,
        "raise ModuleNotFoundError('mine')": None,
    }
    code = f"""
        import sys, threading
        for code in {json.dumps(list(cases))}:
            thread = threading.Thread(target=exec, args=(code, {{"__name__": "__main__"}}))
            thread.start()
            thread.join()
    """
    reports = cli.run(code).expect("ok").stderr.split("Exception in thread")[1:]
    for package, report in zip(cases.values(), reports, strict=True):
        assert ("sandbox.packages" in report) == bool(package)
        assert not package or package in report.rpartition("To use")[2]


def test_missing_module_in_a_named_image(docker):
    image = docker.command("image", "build").expect(0).stdout.strip()
    said = docker.run_plainly("import yaml", f"--set=sandbox.image={image}").expect(1).stderr
    assert f"install the package pyyaml in the image {image}" in said
    assert "sandbox.packages" not in said
