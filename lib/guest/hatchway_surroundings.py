"""Has the standard library describe the sandbox, where it would describe the host or fail."""

from __future__ import annotations

import os

from hatchway_imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The default TMPDIR. It is in the workspace, since no file can be renamed to another mount.
TEMPORARY = "/workspace/.hatch-tmp"
NOT_OUTPUTS = frozenset(("input", os.path.basename(TEMPORARY)))
USER = "sandbox"


def _make_temporary_folder() -> None:
    try:  # noqa: SIM105
        os.mkdir(TEMPORARY, 0o700)
    except OSError:
        pass


def _patch_tempfile(tempfile: Any) -> None:
    real = tempfile.gettempdir

    def gettempdir() -> Any:
        """Returns the folder for temporary files."""
        _make_temporary_folder()  # the program may have emptied its workspace
        return real()

    tempfile.gettempdir = gettempdir


def _patch_shutil(shutil: Any) -> None:
    """A copy of the workspace into a temporary folder would copy itself, without end."""
    real = shutil._copytree

    def _copytree(entries: Any, *args: object, **kwargs: object) -> object:
        others = [entry for entry in entries if entry.name != os.path.basename(TEMPORARY)]
        return real(others, *args, **kwargs)

    shutil._copytree = _copytree


def _limit_processors(limit: int) -> None:
    """Python reads PYTHON_CPU_COUNT only from 3.13 on, and never for the affinity."""
    real_count, real_affinity, real_sysconf = os.cpu_count, os.sched_getaffinity, os.sysconf

    def cpu_count() -> int:
        """Returns the number of processors that the sandbox may keep busy."""
        return min(limit, real_count() or 1)

    def sched_getaffinity(pid: int, /) -> set[int]:
        """Returns as many of the process's processors as the sandbox may keep busy."""
        return set(sorted(real_affinity(pid))[:limit])

    def sysconf(name: str | int, /) -> int:
        """Returns a value of the system's configuration."""
        is_count = os.sysconf_names.get(str(name), name) == os.sysconf_names["SC_NPROCESSORS_ONLN"]
        return cpu_count() if is_count else real_sysconf(name)

    _replace(os, cpu_count, sched_getaffinity, sysconf)


def _replace(module: Any, *functions: Any) -> None:
    for function in functions:
        function.__module__, function.__qualname__ = module.__name__, function.__name__  # to pickle
        setattr(module, function.__name__, function)


def getlogin() -> str:
    """Returns the user's name. The C library would look for a terminal's."""
    return os.environ.get("USER", USER)


def _patch_pwd(pwd: Any) -> None:
    """No image can list the uid of a pod, or of an operator who is not root."""
    own = pwd.struct_passwd((USER, "x", os.getuid(), os.getgid(), "", "/tmp", "/bin/sh"))
    _add_entry(pwd, own, "getpwuid", "getpwnam", "getpwall")


def _patch_grp(grp: Any) -> None:
    own = grp.struct_group((USER, "x", os.getgid(), []))
    _add_entry(grp, own, "getgrgid", "getgrnam", "getgrall")


def _add_entry(module: Any, own: Any, *names: str) -> None:
    """`names` are of the functions that look up an id, look up a name, and list all."""
    by_id, by_name, every = (getattr(module, name) for name in names)
    try:
        by_id(own[2])
    except KeyError:
        functions = (
            lambda id: own if id == own[2] else by_id(id),
            lambda name: own if name == USER else by_name(name),
            lambda: [*(entry for entry in every() if entry[0] != USER), own],
        )
        for name, function in zip(names, functions):
            function.__name__ = name
        _replace(module, *functions)


def _patch_ctypes(util: Any) -> None:
    """It asks ldconfig or a compiler. The default image has neither, and one library folder."""
    real = util.find_library

    def find_library(name: str) -> object:
        """Returns the file name of a shared library, or None."""
        return real(name) or _beside_libc(f"lib{name}.so.")

    _replace(util, find_library)


def _beside_libc(start: str) -> str | None:
    with open("/proc/self/maps") as maps:
        libc = next((line.split()[-1] for line in maps if "/libc.so." in line), None)
    names = os.listdir(os.path.dirname(libc)) if libc else []
    return min((name for name in names if name.startswith(start)), default=None)


def _patch_matplotlib(matplotlib: Any) -> None:
    from hatchway_fonts import install_list

    install_list(matplotlib)


def install() -> None:
    if os.environ.get("TMPDIR") == TEMPORARY:
        _make_temporary_folder()
        after_import({"tempfile": _patch_tempfile, "shutil": _patch_shutil})
    limit = os.environ.get("PYTHON_CPU_COUNT", "")
    if limit.isdecimal() and int(limit):
        _limit_processors(int(limit))
    _replace(os, getlogin)
    after_import(
        {
            "pwd": _patch_pwd,
            "grp": _patch_grp,
            "ctypes.util": _patch_ctypes,
            "matplotlib": _patch_matplotlib,
        }
    )
