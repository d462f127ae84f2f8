"""Images that Hatchway did not build, made with no registry."""

import io
import re
import tarfile
import tempfile
from pathlib import Path

from harness.host import output_of

SYSTEM_PYTHON = "/usr/bin/python3"
BULK = re.compile(r"/(config-3[^/]*|distutils|ensurepip|lib2to3|pydoc_data|test|unittest)$")


def _import(engine, tag, paths, changes):
    with tempfile.NamedTemporaryFile(suffix=".tar") as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            marker = tarfile.TarInfo("marker")
            marker.size, marker.mode = len(tag), 0o666
            archive.addfile(marker, io.BytesIO(tag.encode()))
            for path in paths:
                archive.add(path, filter=lambda m: None if BULK.search(m.name) else m)
        file.flush()
        engine.docker("import", *(f"--change={change}" for change in changes), file.name, tag)


def import_empty_image(engine, tag):
    """It holds only /marker, which has its tag and which any user may write."""
    _import(engine, tag, [], [])


def import_python_image(engine, tag, *changes):
    """The same with the system's Python and nothing more: no shell, no /etc, no /tmp."""
    library = Path(output_of(SYSTEM_PYTHON, "-I", "-c", "import os; print(os.__file__)")).parent
    needs = output_of("ldd", SYSTEM_PYTHON, *library.glob("lib-dynload/_ctypes*.so"))
    shared_objects = set(re.findall(r"(/\S+) \(0x", needs))
    _import(engine, tag, [SYSTEM_PYTHON, library, *shared_objects], changes)
