"""Prints the manifest of an image that holds the Python which runs this script.

Standard input is empty, or has what install.py printed. The manifest is a JSON object:

    description  for people
    interpreter  the real executable on the host
    watch        host paths; when one changes, the survey is out of date
    patches      [old, new] pairs of equal length, for the files marked "patch"
    entries      parents first; each has "path", and "mode" unless it is a symbolic link.
                 A file has "source" (a host path) or "text", a symbolic link has "target",
                 a hard link has "same_as" (an earlier path), and a folder has none of them.
"""

from __future__ import annotations

import filecmp
import fnmatch
import json
import os
import platform
import re
import site
import struct
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from os.path import basename, dirname, isdir, isfile, join, normpath, realpath, relpath
from typing import Any

OLDEST_PYTHON = 0x030900F0
NEUTRAL_PREFIX = "/usr/local"
ZONES = "/usr/share/zoneinfo"
CA_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
LOCALES = ("/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8")

COMMANDS = """
    sh bash awk base64 basename cat chmod cmp comm cp cut date dd df diff dirname du echo env expr
    false find grep gzip head hostname id join ln ls md5sum mkdir mkfifo mktemp mv nproc paste
    printenv printf pwd readlink realpath rm rmdir sed seq sha256sum sleep sort split stat tail tar
    tee test timeout touch tr true uname uniq wc whoami xargs yes
"""

# Manylinux wheels take these for granted. glibc also needs the first to end a thread.
WHEEL_LIBRARIES = """
    libgcc_s.so.1 libstdc++.so.6 libz.so.1 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1
    libutil.so.1
"""

STDLIB_LEFT_OUT = """
    site-packages dist-packages sitecustomize* usercustomize* __pycache__ config-*
    test tests _test* _ctypes_test* _xxtestfuzz* xxlimited* xxsubtype*
    idlelib tkinter _tkinter* turtle* ensurepip venv lib2to3
"""

# "localtime" is the host's own zone; the others repeat the database.
ZONES_LEFT_OUT = "localtime posixrules posix right"

# With a long path, or a space in it, the script starts with three lines of shell.
PIP_SCRIPT = re.compile(rb"#!(?:/bin/sh\n'''exec'.*\n.*|.*python.*)\n((?s:.*))")

ETC = {
    "passwd": "root:x:0:0::/:/bin/false\nsandbox:x:65532:65532::/tmp:/bin/sh\n",
    "group": "root:x:0:\nsandbox:x:65532:\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "os-release": 'NAME="Hatchway"\nID=hatchway\nPRETTY_NAME="Hatchway sandbox"\n',
}

OFFICE = "application/vnd.openxmlformats-officedocument"
# Public tables in /etc. The image gets the host's, or these lines where the host has none.
TABLES = {
    "services": [
        *("ftp 21/tcp", "ssh 22/tcp", "telnet 23/tcp", "smtp 25/tcp mail", "domain 53/tcp"),
        *("domain 53/udp", "http 80/tcp www", "pop3 110/tcp", "ntp 123/udp", "imap 143/tcp"),
        *("ldap 389/tcp", "https 443/tcp", "submission 587/tcp", "imaps 993/tcp", "pop3s 995/tcp"),
        *("mysql 3306/tcp", "postgresql 5432/tcp postgres"),
    ],
    "protocols": ["ip 0 IP", "icmp 1 ICMP", "tcp 6 TCP", "udp 17 UDP", "ipv6 41 IPv6"],
    "mime.types": [
        f"{OFFICE}.spreadsheetml.sheet xlsx",
        f"{OFFICE}.wordprocessingml.document docx",
        f"{OFFICE}.presentationml.presentation pptx",
        *("image/webp webp", "text/markdown md", "text/calendar ics"),
    ],
}


def is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


def walk(root: str, left_out: str = "") -> Iterator[str]:
    """The files below a real path, without those that a link brings in from elsewhere."""
    unwanted = re.compile("|".join(map(fnmatch.translate, left_out.split())) or "$").match
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not unwanted(name)]
        for path in (join(folder, name) for name in files if not unwanted(name)):
            if isfile(path) and (not os.path.islink(path) or is_under(realpath(path), root)):
                yield path


class Prefix:
    """Where Python is installed, and where it goes: out of any home or temporary folder."""

    def __init__(self) -> None:
        named = {sys.base_prefix, sys.base_exec_prefix}
        stays = {"/", "/usr", NEUTRAL_PREFIX}
        moving = {*named, *map(realpath, named)} - stays
        self.folders = sorted(moving, key=lambda folder: (-len(folder), folder))
        self.guest = NEUTRAL_PREFIX if self.folders else normpath(sys.base_prefix)

    def holds(self, path: str) -> bool:
        return any(is_under(path, folder) for folder in self.folders)

    def place(self, path: str) -> str:
        for folder in self.folders:
            if is_under(path, folder):
                return join(self.guest, relpath(path, folder))
        return path

    def rewrite(self, text: str) -> str:
        for folder in self.folders:
            text = re.sub(re.escape(folder) + r"(?![\w.-])", self.guest, text)
        return text

    def patches(self) -> Iterator[tuple[str, str]]:
        """Edits for the paths compiled into binaries. Extra slashes keep every offset valid."""
        for folder in self.folders:
            size = len(os.fsencode(folder))
            if size < len(self.guest):
                continue
            yield folder + "/", self.guest.ljust(size + 1, "/")
            # The bare prefix is only a fallback, so it is just blanked. Its last part must stay:
            # linkers store "3.13.0" as the tail of ".../versions/3.13.0".
            yield folder, "/" * len(os.fsencode(dirname(folder))) + "/" + basename(folder)

    def patched(self, path: str) -> str:
        """Where a binary will look in the image for a path that was compiled into it."""
        for old, new in self.patches():
            path = path.replace(old, new)
        return normpath(path)


class Image:
    """The entries so far. The first claim on a path wins."""

    def __init__(self, prefix: Prefix) -> None:
        self.prefix = prefix
        self.entries: dict[str, dict[str, object]] = {}
        self.watch: set[str] = set()

    def add(self, path: str, **fields: object) -> None:
        if path != "/" and path not in self.entries:
            self.entries[path] = {"path": path[1:], **fields}
            self.add(dirname(path), mode=0o755)

    def add_file(self, path: str, source: str) -> None:
        self.add(path, mode=0o644, source=source)

    def add_text(self, path: str, text: str) -> None:
        self.add(path, mode=0o644, text=text)

    def add_link(self, path: str, target: str) -> None:
        if path != target:
            self.add(path, target=relpath(target, dirname(path)))

    def add_binary(self, path: str, source: str) -> None:
        self.add(path, mode=0o755, source=source, patch=self.prefix.holds(source))

    def add_tree(self, path: str, source: str, left_out: str = "") -> None:
        self.watch.add(source)
        root = realpath(source)
        for file in walk(root, left_out):
            place = join(path, relpath(file, root))
            original = join(path, relpath(realpath(file), root))
            self.add_file(original, realpath(file))
            self.add_link(place, original)


def loader_of(program: str) -> str | None:
    """The loader that a 64-bit ELF program names; "" if it is static, None for any other file."""
    pt_interp = 3
    with open(program, "rb") as file:
        header = file.read(64)
        if not header.startswith(b"\x7fELF\x02"):
            return None
        table, row_size, rows = struct.unpack_from("=32xQ14xHH", header)
        for row in range(rows):
            file.seek(table + row * row_size)
            kind, offset, size = struct.unpack("=I4xQ16xQ", file.read(40))
            if kind == pt_interp:
                file.seek(offset)
                return os.fsdecode(file.read(size).rstrip(b"\0"))
    return ""


def libraries_of(binary: str, loader: str, also: Iterable[str] = ()) -> dict[str, str]:
    """Asks the loader, as ldd does, for the path of each library that is needed."""
    search = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    listing = subprocess.run(
        [loader, "--list", binary],
        env={"LD_LIBRARY_PATH": ":".join(search), "LD_PRELOAD": ":".join(also)},
        cwd="/",
        capture_output=True,
        check=False,  # a module that cannot load on the host does not spoil the others
    )
    found = re.findall(r"^\s*([^\s/]+) => (/.*) \(0x", os.fsdecode(listing.stdout), re.MULTILINE)
    return {name: normpath(path) for name, path in found}


def libraries_loaded_late(folder: str) -> list[str]:
    """What nothing in the image links to, but wheels or glibc itself may ask for."""
    names = WHEEL_LIBRARIES.split()
    if [int(part) for part in re.findall(r"\d+", platform.libc_ver()[1])] < [2, 34]:
        names += ["libnss_files.so.2", "libnss_dns.so.2"]
    return [join(folder, name) for name in names if isfile(join(folder, name))]


def add_program(
    image: Image, path: str, source: str, modules: Iterable[str] = (), wanted: Sequence[str] = ()
) -> None:
    """Adds a program, its loader, the libraries that it and its modules need, and those wanted."""
    image.add_binary(path, source)
    image.watch.add(source)
    loader = loader_of(source)
    if not loader:
        return
    image.add_binary(loader, loader)
    libraries = libraries_of(source, loader)

    # The image has no ld.so.cache, and the one folder that a loader surely searches is libc's.
    folder = dirname(libraries.get("libc.so.6", loader))
    late = libraries_loaded_late(folder) if modules else []
    for binary in (*modules, *late):
        libraries = {**libraries_of(binary, loader), **libraries}
    libraries = {**{basename(library): library for library in late}, **libraries}

    for name in wanted:
        libraries = {**libraries_of(source, loader, [name]), **libraries}
        image.watch.add(join(folder, name))  # one that the host lacks may be installed later

    image.watch.update([loader, *libraries.values()])
    for name, library in libraries.items():
        if image.prefix.holds(library):
            image.add_binary(image.prefix.place(library), library)
            image.add_link(join(folder, name), image.prefix.place(library))
        else:
            image.add_binary(join(folder, name), library)


def add_commands(image: Image) -> None:
    """Takes them from the system's folders, so that the user's PATH has no say."""
    places: dict[tuple[int, int], str] = {}
    for name in sorted(COMMANDS.split()):
        path = join("/usr/bin", name)
        source = next(filter(isfile, (path, join("/bin", name))), None)
        if not source or not os.access(source, os.R_OK) or loader_of(source) is None:
            continue
        # BusyBox and its like are one program under many names. Ubuntu's Rust coreutils refuses
        # a name that differs from /proc/self/exe, so a symbolic link will not do.
        status = os.stat(source)
        first = places.setdefault((status.st_dev, status.st_ino), path)
        if first == path:
            add_program(image, path, realpath(source))
        else:
            image.add(path, mode=0o755, same_as=first[1:])


def find_interpreter() -> str:
    """The real executable, also when a virtual environment holds a copy of it."""
    running = realpath(sys.executable)
    base = join(sys.base_exec_prefix, "bin", f"python{sysconfig.get_python_version()}")
    return realpath(base) if isfile(base) and filecmp.cmp(base, running) else running


def is_sourceless(file: str) -> bool:
    """Fedora and RHEL ship most codecs as bytecode alone."""
    return file.endswith(".pyc") and not isfile(file[:-1])


def add_stdlib_folder(image: Image, folder: str) -> Iterator[str]:
    """Adds modules of every kind, and yields the extension modules."""
    image.watch.add(folder)
    image.add(image.prefix.place(folder), mode=0o755)  # a landmark for Python, even when empty
    for file in sorted(walk(folder, STDLIB_LEFT_OUT)):
        path = image.prefix.place(file)
        if file.endswith(".so"):
            image.add_binary(path, file)
            yield file
        elif fnmatch.fnmatch(basename(file), "_sysconfigdata*.py"):
            with open(file, encoding="utf-8") as settings:
                image.add_text(path, image.prefix.rewrite(settings.read()))
        elif file.endswith((".py", "/LICENSE.txt")) or is_sourceless(file):
            image.add_file(path, file)


def add_python(image: Image, interpreter: str, libraries: Sequence[str]) -> None:
    # Under -I -S, the search path is the standard library and nothing else.
    folders = [realpath(folder) for folder in sys.path if isdir(folder)]
    modules = {module for folder in folders for module in add_stdlib_folder(image, folder)}
    if not any(path.endswith(("/os.py", "/os.pyc")) for path in image.entries):
        sys.exit("its standard library is not a folder of modules")

    path = join(image.prefix.guest, "bin", f"python{sysconfig.get_python_version()}")
    add_program(image, path, interpreter, [interpreter, *sorted(modules)], libraries)
    for folder in (dirname(path), "/usr/bin"):
        image.add_link(join(folder, "python3"), path)
        image.add_link(join(folder, "python"), path)


def add_script(image: Image, path: str, source: str) -> None:
    """pip has written the host's interpreter into the first line of each script."""
    with open(source, "rb") as file:
        script = PIP_SCRIPT.fullmatch(file.read())
    if script:
        image.add(
            path, mode=0o755, text="#!/usr/bin/python3\n" + script[1].decode(errors="replace")
        )
    else:
        image.add(path, mode=0o755, source=source)


def add_packages(image: Image, folder: str) -> None:
    # The last is searched in any layout; a virtual environment can add to the front.
    target = site.getsitepackages([image.prefix.guest])[-1]
    for file in sorted(walk(folder, "__pycache__")):
        name = relpath(file, folder)
        if dirname(name) == "bin":
            add_script(image, join(NEUTRAL_PREFIX, name), file)
        else:
            mode = 0o755 if os.stat(file).st_mode & 0o100 else 0o644
            image.add(join(target, name), mode=mode, source=file)


def add_time_zones(image: Image) -> None:
    search = (sysconfig.get_config_var("TZPATH") or ZONES).split(os.pathsep)
    source = next(filter(isdir, (*search, ZONES)), None)
    if source:
        image.add_tree(ZONES, source, ZONES_LEFT_OUT)
        image.add_link(image.prefix.place(normpath(search[0])), ZONES)


def add_certificates(image: Image) -> None:
    try:
        import ssl
    except ImportError:
        return
    expected = ssl.get_default_verify_paths().openssl_cafile
    source = next(filter(isfile, (expected, *CA_BUNDLES)), None)
    if source:
        image.watch.add(source)
        image.add_file(CA_BUNDLES[0], source)
        image.add_link(image.prefix.patched(expected), CA_BUNDLES[0])


def add_tables(image: Image) -> None:
    for name, lines in TABLES.items():
        path = join("/etc", name)
        image.watch.add(path)
        if isfile(path) and os.access(path, os.R_OK):
            image.add_file(path, realpath(path))
        else:
            image.add_text(path, "\n".join(lines) + "\n")


def add_skeleton(image: Image) -> None:
    # runc gives a tmpfs the mode of the folder that it covers, whatever its options say.
    image.add("/tmp", mode=0o1777)
    image.add("/workspace", mode=0o1777)
    image.add_link("/bin", "/usr/bin")
    image.add_link("/var/tmp", "/tmp")
    for name, text in ETC.items():
        image.add_text(join("/etc", name), text)
    for locale in filter(isdir, LOCALES):
        image.add_tree(locale, locale)


def survey(installed: dict[str, Any]) -> dict[str, object]:
    image = Image(Prefix())
    interpreter = find_interpreter()
    add_skeleton(image)
    add_tables(image)
    add_commands(image)
    add_python(image, interpreter, installed.get("libraries", ()))
    add_time_zones(image)
    add_certificates(image)
    if installed:
        add_packages(image, realpath(installed["folder"]))
    return {
        "description": f"Python {platform.python_version()} ({interpreter})",
        "interpreter": interpreter,
        "watch": sorted(image.watch),
        "patches": list(image.prefix.patches()),
        "entries": [image.entries[path] for path in sorted(image.entries)],
    }


if __name__ == "__main__":
    if sys.hexversion < OLDEST_PYTHON:
        sys.exit("it is too old")
    try:
        sys.stdout.write(json.dumps(survey(json.loads(sys.stdin.read() or "{}"))))
    except OSError as error:
        sys.exit(str(error))
