"""Writes the image that holds a pod's namespaces open, from this machine's `sleep`."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile

SLEEP = "/usr/bin/sleep"

needs = subprocess.run(["ldd", SLEEP], capture_output=True, text=True, check=True).stdout
layer = io.BytesIO()
with tarfile.open(fileobj=layer, mode="w", dereference=True) as archive:
    for path in [SLEEP, *re.findall(r"(/\S+) \(0x", needs)]:
        archive.add(path)

config = {
    "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
    "os": "linux",
    "config": {"Entrypoint": [SLEEP, "infinity"], "User": "65535"},
    "rootfs": {
        "type": "layers",
        "diff_ids": ["sha256:" + hashlib.sha256(layer.getvalue()).hexdigest()],
    },
}
manifest = [{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]
members = {
    "layer.tar": layer.getvalue(),
    "config.json": json.dumps(config).encode(),
    "manifest.json": json.dumps(manifest).encode(),
}
with tarfile.open(sys.argv[1], "w") as archive:
    for name, contents in members.items():
        member = tarfile.TarInfo(name)
        member.size = len(contents)
        archive.addfile(member, io.BytesIO(contents))
