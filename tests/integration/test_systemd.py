"""The systemd unit, as far as it can be judged without starting it."""

import os
import shutil
import subprocess

import pytest

from harness.host import AS_ROOT, CHECKOUT, SANITIZED_BUILD, output_of
from harness.service import Service

UNIT = CHECKOUT / "systemd/hatchway.service"


def analyze(*arguments):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    # It insists on this folder, which only root can make on a machine that systemd did not boot.
    launcher = [] if os.path.isdir("/run/systemd") else AS_ROOT
    command = [*launcher, "systemd-analyze", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_systemd_accepts_it(tmp_path):
    # It would look for the command only where packages put it.
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("ExecStart=", f"ExecStart={SANITIZED_BUILD}/bin/"))
    done = analyze("verify", "--man=no", "--recursive-errors=no", unit)
    assert (done.returncode, UNIT.name in done.stderr) == (0, False), done.stderr


def test_it_is_hardened():
    done = analyze("security", "--offline=yes", "--threshold=25", UNIT)
    assert done.returncode == 0, done.stdout + done.stderr


def test_its_account(tmp_path):
    (tmp_path / "etc").mkdir()
    output_of("systemd-sysusers", "--dry-run", "--root", tmp_path, UNIT.with_suffix(".conf"))


def test_the_service_needs_no_privilege_and_bears_the_umask(docker):
    docker.become_ordinary_user()
    earlier = os.umask(0o077)
    try:
        service = Service(docker, "--set=sandbox.pool=0")
    finally:
        os.umask(earlier)
    code = "import shutil; shutil.copyfile('input/a/b', 'out')"
    result = service.operator.run(code, inputs=[{"name": "a/b", "base64": "aGk="}]).expect("ok")
    assert (result.transport, result.files[0]["bytes"]) == ("files", 2)
    service.stop()
