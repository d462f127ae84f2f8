"""Which tools the hooks of Claude Code's plugins and skills cover, read from their files.

Nothing tells an application which skills a session has loaded, so each that it could load counts.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

_TOOL_EVENTS = "PreToolUse", "PermissionRequest", "PostToolUse"
_MANIFEST = ".claude-plugin/plugin.json"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:""", re.MULTILINE)
_MATCHER = re.compile(r"""\s*(?:"([^"\\\n]*)"|'([^'\n]*)'|([\w^][^#\n]*?))\s*(?:\s#.*\s*)?""")


class Guard(NamedTuple):
    source: str
    #: A hook's matcher. None covers every tool.
    matcher: str | None = None
    #: A skill's `disallowed-tools`, in place of a hook.
    rules: str | None = None


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text("utf-8-sig", "replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as cause:
        raise _unreadable(path) from cause


def read_json(path: Path) -> dict[str, Any]:
    with contextlib.suppress(json.JSONDecodeError):
        if isinstance(document := json.loads(read_text(path).strip() or "{}"), dict):
            return document
    raise _unreadable(path)


def _unreadable(path: Path) -> ValueError:
    return ValueError(f"{path} may hold permission rules or hooks, and cannot be read")


def hooks_in(source: object, events: Any) -> list[Guard]:
    try:
        matchers = [each.get("matcher") for name in _TOOL_EVENTS for each in events.get(name, ())]
    except (AttributeError, TypeError):
        matchers = [None]
    return [Guard(str(source), each if isinstance(each, str) else None) for each in matchers]


# Plugins


def of_installed(name: str, stores: Iterable[Path]) -> Iterator[Guard]:
    """`name` is PLUGIN@MARKETPLACE. One that is in none of the `stores` is not loaded."""
    plugin, _, market = name.rpartition("@")
    for store in stores:
        copies = read_json(store / "installed_plugins.json").get("plugins", {}).get(name, [])
        roots = {Path(each["installPath"]) for each in _listed(copies)}
        roots = roots or set((store / "cache" / market / plugin).glob("*"))
        known = read_json(store / "known_marketplaces.json").get(market, {})
        for place in {store / "marketplaces" / market, store / known.get("installLocation", "")}:
            listing = place if place.is_file() else place / ".claude-plugin/marketplace.json"
            for entry in read_json(listing).get("plugins", ()):
                if entry.get("name") == plugin:
                    if isinstance(entry.get("source"), str):  # it may be loaded from there
                        roots.add(listing.parent.parent / entry["source"])
                    for root in roots or [store]:
                        yield from _declared(listing, entry, root)
        for root in roots:
            yield from of_plugin(root)


def of_plugin(root: Path) -> Iterator[Guard]:
    """`root` may also be a folder of plugins."""
    if root.is_file():  # an archive
        raise _unreadable(root)
    for each in {root, *(found.parents[1] for found in root.glob(f"*/{_MANIFEST}"))}:
        usual = {"hooks": "hooks/hooks.json", "skills": ["skills", "commands", "SKILL.md"]}
        yield from _declared(each, usual, each)
        yield from _declared(each / _MANIFEST, read_json(each / _MANIFEST), each)


def _declared(source: Path, manifest: Mapping[str, Any], root: Path) -> Iterator[Guard]:
    for given in _listed(manifest.get("hooks", [])):
        where = root / given if isinstance(given, str) else source
        document = read_json(where) if isinstance(given, str) else given
        yield from hooks_in(where, document.get("hooks", document))
        if document.get("modules"):  # code, which does not say what it covers
            yield Guard(str(where))
    for given in (*_listed(manifest.get("skills", [])), *_listed(manifest.get("commands", []))):
        for each in given.values() if isinstance(given, dict) else [{"source": given}]:
            if "source" in each:
                yield from _of_markdown(root / each["source"])
            else:
                yield from _of_skill(source, each.get("content", ""))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


# Skills


def of_skills(folder: Path) -> Iterator[Guard]:
    """`folder` is one such as .claude, where a skill's folder may be a plugin."""
    yield from _of_markdown(folder / "skills")
    yield from _of_markdown(folder / "commands")
    for manifest in folder.glob(f"skills/*/{_MANIFEST}"):
        yield from of_plugin(manifest.parents[1])


def defines_agent(folder: Path, name: str) -> bool:
    named = re.compile(rf"""^\W*name\W*{re.escape(name)}\W*(#.*)?$""", re.MULTILINE)
    return any(named.search(read_text(each)) for each in folder.glob("agents/**/*.md"))


def _of_markdown(path: Path) -> Iterator[Guard]:
    if path.is_file():
        yield from _of_skill(path, read_text(path))
    seen = set()
    for folder, children, files in os.walk(path, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            files = []
            children.clear()
        elif "SKILL.md" in files and folder != str(path):  # the rest is that skill's material
            files = ["SKILL.md"]
            children.clear()
        seen.add(real)
        for each in (Path(folder, name) for name in files if name.lower().endswith(".md")):
            yield from _of_skill(each, read_text(each))


def _of_skill(source: Path, text: str) -> Iterator[Guard]:
    """Reads the usual forms of YAML. A hook in any other covers every tool."""
    found = _FRONT_MATTER.match(text)
    front = found[1] if found else ""
    members = _members(front)
    if members is None:
        if re.search("hooks|disallowed", front):
            yield Guard(str(source))
        return
    for key in members.keys() & {"disallowed-tools", "disallowedTools"}:
        yield Guard(str(source), rules=re.sub(r"""["'\[\]]""", " ", members[key]))
    hooks = members.get("hooks", "")
    with contextlib.suppress(json.JSONDecodeError):
        yield from hooks_in(source, json.loads(hooks))
        return
    events = _members(hooks)
    if events is None:
        yield Guard(str(source))
        return
    for event in events.keys() & _TOOL_EVENTS:
        before, *items = re.split(r"(?m)^-(?=\s)", textwrap.dedent(events[event]))
        for item in [""] if before.strip() else items:
            matcher = _MATCHER.fullmatch((_members(f" {item}") or {}).get("matcher", ""))
            yield Guard(str(source), matcher and "".join(matcher.groups("")))


def _members(text: str) -> dict[str, str] | None:
    """The text of each value of a YAML mapping in block form, or None for anything else."""
    text = textwrap.dedent(re.sub(r"(?m)^[ \t]*#.*", "", text))
    before, *parts = _KEY.split(text)
    members = dict(zip(parts[::2], parts[1::2], strict=True))
    is_odd = any(re.search(r"\n[^\s-]", value) for value in members.values())
    return None if before.strip() or is_odd or 2 * len(members) < len(parts) else members
