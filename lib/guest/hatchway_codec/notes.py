"""Where notes apply. A step of a note's `at` is a key, an index, or ranges of positions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

Note = dict[str, Any]
#: Each with its path from the value in hand.
Notes = Sequence[tuple[tuple[object, ...], Note]]

# Fewer members of an object are named by key, which still holds after a reviewer's edit.
_MANY_KEYS = 32


def here(kind: str, **details: object) -> Notes:
    return [((), {"is": kind, **details})]


def _ranges(positions: list[int]) -> tuple[int, ...]:
    bounds: list[int] = []
    for position in positions:
        if bounds and bounds[-1] == position:
            bounds[-1] += 1
        else:
            bounds += position, position + 1
    return tuple(bounds)


def gather(members: Iterable[tuple[int, Notes]], keys: list[str] | None = None) -> Notes:
    """A container's notes from its members'. Like notes become one: a long list needs few."""
    if keys and len(keys) <= _MANY_KEYS:
        return [((keys[at], *path), note) for at, notes in members for path, note in notes]
    groups: dict[object, tuple[tuple[object, ...], Note, list[int]]] = {}
    for position, notes in members:
        for path, note in notes:
            # The host finds files by plain paths.
            likeness = (path, position) if "file" in note else (path, repr(note))
            groups.setdefault(likeness, (path, note, []))[2].append(position)
    gathered: list[tuple[tuple[object, ...], Note]] = []
    for path, note, positions in groups.values():
        if len(positions) > (_MANY_KEYS if keys else 1):
            gathered.append(((_ranges(positions), *path), note))
        else:
            gathered += (((keys[at] if keys else at, *path), note) for at in positions)
    return gathered


def listed(notes: Notes) -> list[Note]:
    return [
        {"at": [list(step) if isinstance(step, tuple) else step for step in path], **note}
        for path, note in notes
    ]


class Noted:
    """A part of a JSON value that has a note, or has one somewhere inside."""

    __slots__ = ("json", "members", "note")

    def __init__(self, json: Any) -> None:
        self.json = json
        #: As `json`, but with a Noted for each member that is one.
        self.members = json
        self.note: Note = {}

    def member(self, key: Any) -> Noted:
        if self.members is self.json:
            self.members = self.json.copy()
        found = self.members[key]
        if not isinstance(found, Noted):
            found = self.members[key] = Noted(found)
        return found


def bare(value: Any) -> Any:
    return value.json if isinstance(value, Noted) else value


def _sum_of_depths(value: Any) -> int:
    level, depth, total = [value], 0, 0
    while level:
        depth += 1
        total += depth * len(level)
        level = [
            member
            for part in level
            if isinstance(part, (list, dict))
            for member in (part.values() if isinstance(part, dict) else part)
        ]
    return total


def _keys(container: Any, step: Any) -> Sequence[object]:
    if not isinstance(container, (list, dict)):
        return ()
    if not isinstance(step, list):
        if isinstance(container, dict):
            return [step] if isinstance(step, str) and step in container else ()
        return [step] if type(step) is int and 0 <= step < len(container) else ()
    if any(type(bound) is not int for bound in step) or step != sorted(step) or step[:1] < [0]:
        return ()
    keys = list(container) if isinstance(container, dict) else range(len(container))
    return [key for start, stop in zip(step[::2], step[1::2]) for key in keys[start:stop]]


def attach(value: Any, notes: Any) -> Any:
    """Leaves `value` as it is. A note that names no place in it is left out."""
    if not notes or not isinstance(notes, list):
        return value
    root = Noted(value)
    # True notes name each place once. False ones could name all places, each of them.
    work, allowed, is_measured = 0, 10_000 + 4 * len(notes), False
    for note in notes:
        if not isinstance(note, dict) or not isinstance(note.get("at"), list):
            continue
        places = [root]
        for step in note["at"]:
            parents, places = places, []
            for parent in parents:
                found = _keys(parent.json, step)
                work += 1 + len(found)
                if isinstance(step, list):
                    work += len(step) + (len(parent.json) if isinstance(parent.json, dict) else 0)
                if work > allowed and not is_measured:
                    allowed, is_measured = allowed + 64 * _sum_of_depths(value), True
                if work > allowed:
                    return value
                places += map(parent.member, found)
        for place in places:
            place.note = note
    return root
