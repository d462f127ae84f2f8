"""Images that Hatchway did not build, made with no registry."""

import gzip
import io
import json
import re
import tarfile
import tempfile
from hashlib import sha256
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


def system_python():
    """Its files, and nothing more: no shell, no /etc, no /tmp."""
    library = Path(output_of(SYSTEM_PYTHON, "-I", "-c", "import os; print(os.__file__)")).parent
    needs = output_of("ldd", SYSTEM_PYTHON, *library.glob("lib-dynload/_ctypes*.so"))
    return [SYSTEM_PYTHON, library, *set(re.findall(r"(/\S+) \(0x", needs))]


def import_python_image(engine, tag, *changes):
    """The same with the system's Python."""
    _import(engine, tag, system_python(), changes)


def python_layer():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", dereference=True) as archive:
        for path in system_python():
            archive.add(path, filter=lambda m: None if BULK.search(m.name) else m)
    return data.getvalue()


def layer(*members):
    """Each is a name, and bytes or else the attributes of its header."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            is_file = isinstance(content, bytes)
            for key, value in ({"size": len(content)} if is_file else content).items():
                setattr(header, key, value)
            archive.addfile(header, io.BytesIO(content) if is_file else None)
    return data.getvalue()


def write_layout(folder, layers, **config):
    """An OCI layout of one image, with its layers compressed."""
    (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)

    def blob(content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (folder / "blobs/sha256" / sha256(data).hexdigest()).write_bytes(data)
        return {"digest": f"sha256:{sha256(data).hexdigest()}", "size": len(data)}

    digests = [f"sha256:{sha256(data).hexdigest()}" for data in layers]
    manifest = {
        "config": blob({"os": "linux", "rootfs": {"diff_ids": digests}, **config}),
        "layers": [blob(gzip.compress(data, 1)) for data in layers],
    }
    (folder / "index.json").write_text(json.dumps({"manifests": [blob(manifest)]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return manifest
