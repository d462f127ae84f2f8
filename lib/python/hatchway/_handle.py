"""A runtime's or session's pointer, which is freed once, and only when nothing uses it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Protocol

from ._errors import ClosedError


class User(Protocol):
    def cancel(self) -> None: ...


class Handle:
    def __init__(
        self,
        what: str,
        pointer: int,
        free: Callable[[int], None],
        parent: Handle | None = None,
        shut_down: Callable[[int], None] | None = None,
    ) -> None:
        """A child is a user of its parent, which must have been acquired by the caller."""
        self._what, self._pointer, self._free, self._parent = what, pointer, free, parent
        self._shut_down = shut_down
        self._pid = os.getpid()
        self._changed = threading.Condition()
        self._users: set[User] = set()
        self._closed = False
        if parent and not parent._adopt(self):
            self.close()

    def _adopt(self, child: Handle) -> bool:
        with self._changed:
            self._users.add(child)
            return not self._closed

    def acquire(self, user: User) -> int:
        if self._pid != os.getpid():
            raise ClosedError(
                f"this {self._what} belongs to process {self._pid}, whose threads a fork does "
                "not copy; make a new Hatchway after the fork"
            )
        with self._changed:
            if self._closed:
                raise ClosedError(f"this {self._what} is closed")
            self._users.add(user)
            return self._pointer

    def release(self, user: User) -> None:
        with self._changed:
            self._users.discard(user)
            if self._closed:
                self._changed.notify_all()

    def close(self) -> None:
        """Cancels its users and waits for them. A forked child leaves all to its parent."""
        if self._pid != os.getpid():
            return
        with self._changed:
            self._closed = True
            users = self._users.copy()
            shut_down, self._shut_down = self._shut_down, None
            if shut_down and users:  # with the lock, so that no other close() frees it meanwhile
                shut_down(self._pointer)
        for user in users:
            user.cancel()
        with self._changed:
            self._changed.wait_for(lambda: not self._users)
            pointer, self._pointer = self._pointer, 0
            try:
                self._free(pointer)
            finally:
                if self._parent:
                    self._parent.release(self)

    cancel = close
