"""Has a failed connection say that the sandbox is offline, also to a program that catches it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: Set from the host's settings.
is_offline = False

NO_NETWORK = "the sandbox is offline, and only its tools reach the outside; call one instead"
NO_INSTALLING = (
    "the sandbox is offline, so a program cannot install packages; use those that it has, or have "
    "the operator add more"
)


def _is_local(address: Any) -> bool:
    host = address[0] if isinstance(address, tuple) and address else ""
    return not isinstance(host, str) or host in ("", "localhost", "::1") or host.startswith("127.")


def patch_socket(socket: Any) -> None:
    import errno
    import functools

    unreachable = errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL
    unresolved = socket.EAI_AGAIN, socket.EAI_NONAME, socket.EAI_FAIL, socket.EAI_NODATA

    def explaining(real: Any, is_method: bool) -> Any:
        @functools.wraps(real)
        def function(*args: Any, **kwargs: Any) -> Any:
            try:
                return real(*args, **kwargs)
            except OSError as error:
                if isinstance(error, socket.gaierror):
                    # Programs pass this flag to learn whether a text is an address.
                    flags = kwargs.get("flags", args[5] if len(args) > 5 else 0)
                    is_cause = error.errno in unresolved and not flags & socket.AI_NUMERICHOST
                else:
                    is_cause = is_method and error.errno in unreachable and not _is_local(args[-1])
                if is_cause:
                    error.strerror = f"{error.strerror}: {NO_NETWORK}"
                    error.args = error.errno, error.strerror
                raise

        return function

    for name in "getaddrinfo", "gethostbyname", "gethostbyname_ex":
        function = explaining(getattr(socket, name), False)
        function.__module__ = "socket"  # where pickle looks for it
        setattr(socket, name, function)
    for name in "connect", "sendto":
        setattr(socket.socket, name, explaining(getattr(socket.socket, name), True))


def require_installed(command: str) -> None:
    """For `!pip install`, which has nothing to do if the image has the packages."""
    import importlib.metadata
    import re

    found = re.fullmatch(r"[\w/.{} -]*pip3? install ([\w\s.,\[\]'\"-]+)", command.strip())
    names = [word.strip("'\"") for word in found[1].split() if word[0] != "-"] if found else []
    for name in names:
        try:
            importlib.metadata.version(name)
        except (importlib.metadata.PackageNotFoundError, ValueError):
            raise OSError(f"{name} is not installed: {NO_INSTALLING}") from None
    if not names:
        raise OSError(NO_INSTALLING)
