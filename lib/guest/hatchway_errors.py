"""Describes a program's exception, with its own lines and none of the runner's frames."""

from __future__ import annotations

import linecache
import os
import sys
import threading
import traceback

RUNNER_FILES = "<hatchway>/"
MAX_TEXT = 16384

# Where the name to install is not the name to import. Dotted ones live in a shared namespace.
PACKAGES = {
    "attr": "attrs",
    "Bio": "biopython",
    "bs4": "beautifulsoup4",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "distutils": "setuptools",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "pymupdf",
    "git": "gitpython",
    "google.protobuf": "protobuf",
    "grpc": "grpcio",
    "imblearn": "imbalanced-learn",
    "jose": "python-jose",
    "jwt": "pyjwt",
    "magic": "python-magic",
    "mpl_toolkits": "matplotlib",
    "nacl": "pynacl",
    "odf": "odfpy",
    "OpenSSL": "pyopenssl",
    "pdfminer": "pdfminer.six",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "pptx": "python-pptx",
    "psycopg2": "psycopg2-binary",
    "pylab": "matplotlib",
    "pywt": "pywavelets",
    "ruamel": "ruamel.yaml",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "slugify": "python-slugify",
    "umap": "umap-learn",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}

# Many packages install below these, and the error does not tell which one was meant.
NAMESPACES = {"azure", "google", "zope"}

# What Python 3.9 cannot list and an image may lack, and what later versions have dropped.
STANDARD = """
    aifc asynchat asyncore audioop bz2 cgi cgitb chunk crypt ctypes curses dbm ensurepip idlelib
    imghdr imp lib2to3 lzma mailcap msilib msvcrt nis nntplib nt ossaudiodev pipes readline smtpd
    sndhdr spwd sqlite3 ssl sunau telnetlib test tkinter tomllib turtle uu venv winreg winsound
    xdrlib
"""


def _strip(summary: traceback.TracebackException) -> None:
    pending = [summary]
    while pending:
        current = pending.pop()
        current.stack[:] = [f for f in current.stack if not f.filename.startswith(RUNNER_FILES)]
        pending += filter(None, (current.__cause__, current.__context__))
        pending += getattr(current, "exceptions", None) or ()


def _clip(text: str, limit: int) -> str:
    text = text.encode("utf-8", "backslashreplace").decode()
    return text if len(text) <= limit else text[: limit // 2] + "\n[...]\n" + text[-limit // 2 :]


def _missing_module(error: BaseException | None) -> str | None:
    """Libraries such as pandas put an ImportError of their own around the one that has the name."""
    seen = set()
    while isinstance(error, ImportError) and id(error) not in seen:
        if isinstance(error, ModuleNotFoundError) and isinstance(error.name, str):
            return error.name
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def _is_installable(module: str) -> bool:
    """A dotted name means that its package is there, as it is for every relative import."""
    standard = {*getattr(sys, "stdlib_module_names", ()), *STANDARD.split()}
    return module.isidentifier() and not module.startswith("_") and module not in standard


def _advice_for(error: BaseException) -> str | None:
    """How to add a module that the sandbox lacks."""
    module = _missing_module(error)
    if not module or not (module in PACKAGES or _is_installable(module)):
        return None
    # A name that a model made up may be anyone's package, so the advice does not vouch for it.
    if module in PACKAGES:
        package = f"the package {PACKAGES[module]}"
    elif module in NAMESPACES:
        package = "the package that provides it"
    else:
        package = f"its package (probably {module})"
    image = os.environ.get("HATCHWAY_IMAGE")
    if image:
        return f"To use {module}, install {package} in the image {image} (sandbox.image)."
    return f"To use {module}, add {package} to sandbox.packages."


def format_error(error: BaseException, sources: dict[str, str]) -> str:
    for name, source in sources.items():
        lines = [line + "\n" for line in source.split("\n")]
        linecache.cache[name] = (len(source), None, lines, name)
    summary = traceback.TracebackException.from_exception(error)
    _strip(summary)
    text = "".join(summary.format()).replace("hatchway_tools.", "").replace("hatchway_planned.", "")
    advice = _advice_for(error)
    return f"{text}{advice}\n" if advice else text


def describe(error: BaseException, sources: dict[str, str], max_message: int) -> dict[str, str]:
    limit = min(MAX_TEXT, max_message // 16)
    try:
        message = str(error)
    except Exception:
        message = "(the exception's __str__ failed)"
    advice = _advice_for(error)
    if advice:
        message = f"{message.rstrip('. ')}. {advice}"
    return {
        "type": type(error).__name__,
        "message": _clip(message, limit),
        "traceback": _clip(format_error(error, sources), limit),
    }


def print_thread_error(error: BaseException, sources: dict[str, str]) -> None:
    name = threading.current_thread().name
    sys.stderr.write(f"Exception in thread {name}:\n{format_error(error, sources)}")
