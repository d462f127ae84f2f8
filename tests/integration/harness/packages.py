"""The images with real packages, and small wheels that need no index."""

import fcntl
import os
import zipfile
from contextlib import closing

import pytest

from harness.operator import FASTEST, Operator

PANDAS_ALONE = ["numpy==2.4.6", "pandas==3.1.2"]
DATA_PACKAGES = [
    "matplotlib==3.11.2",
    *PANDAS_ALONE,
    "openpyxl==3.1.5",
    "pillow==13.0.0",
    "polars==2.2.0",
    "pyarrow==27.0.0",
    "pydantic==2.14.4",
]
BUILD_PATIENCE = 600

# With PIP_* and *_proxy, these set up the pip of whoever runs the tests.
PIP_VARIABLES = {"HOME", "XDG_CONFIG_HOME", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}


@pytest.fixture(scope="session")
def data_packages(engine, cache):
    """A value for `sandbox.packages` whose image is built."""
    return _built(engine, cache, DATA_PACKAGES)


@pytest.fixture(scope="session")
def pandas_alone(engine, cache):
    """Likewise, with nothing that reads Arrow."""
    return _built(engine, cache, PANDAS_ALONE)


def pip_variables():
    return {
        name: value
        for name, value in os.environ.items()
        if name in PIP_VARIABLES or name.startswith("PIP_") or name.lower().endswith("_proxy")
    }


def _built(engine, cache, packages):
    operator = Operator(engine, FASTEST, cache)
    operator.env |= pip_variables()
    operator.configure(sandbox={"packages": packages})
    with closing(operator), open(cache.with_name("data.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build = operator.spawn(operator.binary, "image", "build")
        build.wait(BUILD_PATIENCE)
        build.finish().expect(0)
    return packages


def write_wheel(folder, name, files, requires=(), version="1.0"):
    """`files` maps paths to contents."""
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, contents in files.items():
            wheel.writestr(path, contents)
