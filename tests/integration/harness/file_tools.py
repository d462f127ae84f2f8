"""Command tools that take and give files, and what their tests share."""

import hashlib
import sys

from harness.tools import parameters, shell

FILE = {"type": "string", "format": "file"}
ALLOW = {"rules": [{"tool": "*", "action": "allow"}]}
ATTEMPT = """
def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except ToolError as error:
        return [type(error).__name__, error.outcome, str(error)]
"""
# For a program that goes round the runner's own functions.
CALLS = "import gc; (calls,) = [o for o in gc.get_objects() if type(o).__name__ == 'Calls']\n"


def copies(operator):
    state = operator.home / "state"
    return [p for p in [*state.glob("runs/*/transfers/**/*"), *state.glob("kept/*")] if p.is_file()]


_UPLOAD = """
import hashlib, json, os, sys

def describe(value):
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list):
        return [describe(item) for item in value]
    if not (isinstance(value, str) and os.path.isabs(value)):
        return value
    with open(value, "rb") as file:
        return [os.path.basename(value), hashlib.file_digest(file, "sha256").hexdigest()]

seen = json.dumps(describe(json.load(sys.stdin)))
print(seen, file=open("uploads.log", "a"))
print(seen)
"""


def uploader(**definition):
    """Returns its arguments with seen() for each file, and keeps that for logged("uploads")."""
    return {"command": [sys.executable, "-IS", "-c", _UPLOAD], **definition}


def seen(name, contents):
    return [name, hashlib.sha256(contents).hexdigest()]


UPLOAD = uploader(effect="write", parameters=parameters(report=FILE))


def exporter(path, **definition):
    """Gives that file of the operator's folder, and counts its runs in exports.log."""
    script = f"echo 1 >> exports.log; echo '{path}'"
    return shell(script, **{"effect": "read", "returns": FILE, **definition})
