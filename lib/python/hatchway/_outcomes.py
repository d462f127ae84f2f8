"""Which exceptions of a tool leave it open whether the tool has acted."""

from __future__ import annotations

from collections.abc import Iterator

from ._errors import OutcomeUnknown, ToolError

# Each HTTP client, database driver and provider's SDK has classes of its own, and none of them can
# be imported here. These are parts of their names, or of their base classes' names.
_BEFORE_SENDING: tuple[str, ...] = (
    "ConnectionRefused",
    "ConnectError",
    "ConnectTimeout",
    "ClientConnectorError",
)
_BEFORE_SENDING += ("NewConnectionError", "gaierror", "CertVerificationError", "PoolTimeout")
_AFTER_SENDING: tuple[str, ...] = (
    "Timeout",
    "TimedOut",
    "DeadlineExceeded",
    "Connection",
    "Disconnected",
)
_AFTER_SENDING += ("TransportError", "NetworkError", "ProtocolError", "SSLError", "EOFError")
_AFTER_SENDING += ("IncompleteRead", "BadStatusLine", "ChunkedEncoding", "PayloadError")
_AFTER_SENDING += ("JSONDecodeError", "OperationalError", "ServerError", "ServiceUnavailable")
_AFTER_SENDING += ("MemoryError", "Cancelled", "KeyboardInterrupt", "BrokenExecutor")


def _is_named(error: BaseException, parts: tuple[str, ...]) -> bool:
    return any(part in kind.__name__ for kind in type(error).__mro__ for part in parts)


def _is_server_fault(error: BaseException) -> bool:
    statuses = (
        getattr(holder, name, None)
        for holder in (error, getattr(error, "response", None))
        for name in ("status_code", "status", "http_status")
    )
    return any(isinstance(s, int) and (500 <= s < 600 or s in (408, 499)) for s in statuses)


def _is_killed_command(error: BaseException) -> bool:
    """By a signal, or by timeout(1)."""
    code = getattr(error, "returncode", None)
    return isinstance(code, int) and (code < 0 or code == 124 or code > 128)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def may_have_acted(error: BaseException) -> bool:
    """A tool that turns a timeout into an error of its own still does not know the outcome."""
    doubt = False
    for link in _chain(error):
        members = getattr(link, "exceptions", ()) if _is_named(link, ("ExceptionGroup",)) else ()
        if isinstance(link, OutcomeUnknown) or _is_server_fault(link) or _is_killed_command(link):
            return True
        if any(map(may_have_acted, members)):
            return True
        if _is_named(link, _BEFORE_SENDING):
            return False
        doubt |= _is_named(link, _AFTER_SENDING) and not isinstance(link, ToolError)
    return doubt
