"""What a session of Claude Code comes to forbid as it goes on, which is in no file of settings."""

from __future__ import annotations

import os
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_MAX_CALLS = 4096

Callback = Callable[..., Awaitable[Any]]


@dataclass
class Added:
    deny: set[str] = field(default_factory=set)
    ask: set[str] = field(default_factory=set)
    #: Those whose skills it may load.
    folders: set[Path] = field(default_factory=set)


class Additions:
    """A rule stays for its session even if it is removed again, which is the stricter reading."""

    def __init__(self) -> None:
        self._added = defaultdict[str, Added](Added)
        #: By the id of a call, the sessions that have made one. `can_use_tool` is told only the id.
        self._sessions: OrderedDict[str, set[str]] = OrderedDict()

    def of(self, session: str) -> Added:
        return self._added.get(session) or Added()

    def note_call(self, call_id: str, session: str) -> None:
        self._sessions.setdefault(call_id, set()).add(session)
        self._sessions.move_to_end(call_id)
        if len(self._sessions) > _MAX_CALLS:
            self._sessions.popitem(last=False)

    async def before_any_tool(self, event: Any, *_: object) -> Any:
        """Claude Code finds more skills in the folders above each file that it touches."""
        self.note_call(event["tool_use_id"], event["session_id"])
        for key in "file_path", "notebook_path", "path":
            path = event["tool_input"].get(key)
            if isinstance(path, str) and not event["tool_name"].startswith("mcp__"):
                file = Path(event["cwd"], path)
                for folder in (file, *file.parents):
                    if folder.is_relative_to(event["cwd"]) and os.path.isdir(folder / ".claude"):
                        self._added[event["session_id"]].folders.add(folder)
        return {}

    def note_answer(self, arguments: tuple[Any, ...], answer: Any) -> None:
        """Of `can_use_tool`, or of a PermissionRequest hook."""
        if isinstance(answer, dict):
            decision = (answer.get("hookSpecificOutput") or {}).get("decision") or {}
            self._update(arguments[0]["session_id"], decision.get("updatedPermissions") or ())
        elif updates := getattr(answer, "updated_permissions", None):
            for session in self._sessions.get(arguments[2].tool_use_id, ()):
                self._update(session, [each.to_dict() for each in updates])

    def _update(self, session: str, updates: Iterable[Mapping[str, Any]]) -> None:
        for update in updates:
            kind, behavior = update.get("type"), update.get("behavior")
            if kind == "addDirectories":
                self._added[session].folders.update(map(Path, update["directories"]))
            elif kind in ("addRules", "replaceRules") and behavior in ("deny", "ask"):
                names = (rule["toolName"] for rule in update["rules"])
                getattr(self._added[session], behavior).update(names)


@dataclass
class Watched:
    """An application's callback, whose answers may add rules."""

    callback: Callback
    watchers: list[Additions]

    @staticmethod
    def of(callback: Callback, watchers: list[Additions]) -> Watched:
        return Watched(callback.callback if isinstance(callback, Watched) else callback, watchers)

    async def __call__(self, *arguments: Any) -> Any:
        answer = await self.callback(*arguments)
        for each in self.watchers:
            each.note_answer(arguments, answer)
        return answer
