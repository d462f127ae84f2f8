"""What Claude Code's permission rules say of a tool that it does not see, as only programs call it.

Where this cannot tell what Claude Code would do, it takes the stricter reading.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions

from . import _claude_extensions as extensions
from ._claude_extensions import Guard
from ._claude_session import Added

_MANAGED = Path("/etc/claude-code")
_RULE = re.compile(r"([^\s,(]+)(?:\((.*?)\))?")


def full_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def hook_matches(matcher: str | None, name: str) -> bool:
    if not matcher or matcher == "*":
        return True
    if re.fullmatch(r"[\w\s|,-]+", matcher):
        return name in re.split(r"[\s|,]+", matcher)
    try:
        return re.search(matcher, name) is not None
    except re.error:  # it is JavaScript's
        return True


def _rules(entries: Iterable[str]) -> list[tuple[str, str]]:
    """Each as a pattern for the name, and what it says of the arguments."""
    return [rule for entry in entries for rule in _RULE.findall(entry)]


def _restricts(entries: Iterable[str], prefix: str, name: str) -> bool:
    return any(f"{glob}__" == prefix or fnmatchcase(name, glob) for glob, _ in _rules(entries))


def _allows(entries: Iterable[str], prefix: str, name: str) -> bool:
    """Unlike a rule that restricts, one that allows must name the server."""
    return any(
        f"{glob}__" == prefix or (glob.startswith(prefix) and fnmatchcase(name, glob))
        for glob, arguments in _rules(entries)
        if arguments in ("", "*")
    )


class _Places:
    """Where Claude Code looks for settings, plugins and skills."""

    def __init__(self, options: ClaudeAgentOptions) -> None:
        self._options = options
        self._environment = environment = {**os.environ, **options.env}
        sources = None if "setting-sources" in options.extra_args else options.setting_sources
        self._sources = ("user", "project", "local") if sources is None else sources
        self._cwd = cwd = Path(options.cwd or "").absolute()
        self._home = Path(environment.get("HOME") or Path.home())
        self._config = cwd / (environment.get("CLAUDE_CONFIG_DIR") or self._home / ".claude")

    def settings(self) -> Iterator[tuple[str, Any]]:
        """Each document of settings, with its name."""
        paths = list(self._settings_files())
        flags = map(self._options.extra_args.get, ("settings", "managed-settings"))
        for given in filter(None, (self._options.settings, *flags)):
            if str(given).lstrip().startswith("{"):
                yield "the option `settings`", json.loads(given)
            else:
                paths.append(self._cwd / given)
        yield from ((str(path), extensions.read_json(path)) for path in paths)

    def guards(self, enabled: Iterable[str], folders: Iterable[Path | str]) -> Iterator[Guard]:
        """Of the plugins and skills. `enabled` and `folders` are what the settings add."""
        options, cwd = self._options, self._cwd
        if "plugin-url" in options.extra_args:
            yield Guard("the plugin of `plugin-url`")
        roots = [each["path"] for each in options.plugins] + self._flag("plugin-dir")
        for root in [*map(Path, roots), *self._paths("CLAUDE_CODE_PLUGIN_DIRS")]:
            yield from extensions.of_plugin(cwd / root)
        stores = self._paths("CLAUDE_CODE_PLUGIN_CACHE_DIR") or [self._config / "plugins"]
        stores += self._paths("CLAUDE_CODE_PLUGIN_SEED_DIR")
        for name in enabled:
            yield from extensions.of_installed(name, stores)
        for folder in self.folders(folders):
            yield from extensions.of_skills(folder)
        if "user" in self._sources:
            for manifest in stores[0].glob("synced/**/.claude-plugin"):
                yield from extensions.of_plugin(manifest.parent)

    def folders(self, added: Iterable[Path | str]) -> Iterator[Path]:
        """Those that may hold skills and agents."""
        options, cwd = self._options, self._cwd
        yield _MANAGED / ".claude"
        if "user" in self._sources:
            yield self._config
        if "project" in self._sources:
            above = {cwd, *cwd.parents} - {self._home, *self._home.parents}
            more: list[Path | str] = [cwd, *options.add_dirs, *self._flag("add-dir"), *added]
            for folder in {*above, *(cwd / each for each in more)}:
                yield folder / ".claude"

    def _flag(self, name: str) -> list[str]:
        return [given] if (given := self._options.extra_args.get(name)) else []

    def _paths(self, variable: str) -> list[Path]:
        given = filter(None, self._environment.get(variable, "").split(os.pathsep))
        return [self._cwd / re.sub("^~(?=/)", lambda _: str(self._home), each) for each in given]

    def _settings_files(self) -> Iterator[Path]:
        cwd = self._cwd
        if "user" in self._sources:
            yield self._config / "settings.json"
        if "project" in self._sources:
            yield cwd / ".claude/settings.json"
        if "local" in self._sources:
            root = next((each for each in (cwd, *cwd.parents) if (each / ".git").exists()), cwd)
            yield from (each / ".claude/settings.local.json" for each in {cwd, root})
        yield self._config / "remote-settings.json"  # its copy of an organization's settings
        yield _MANAGED / "managed-settings.json"
        yield from _MANAGED.glob("managed-settings.d/*.json")


@dataclass
class Rules:
    """As they stand for one program. The `allow` rules of settings files are left out."""

    options: ClaudeAgentOptions
    server: str
    #: The subagent whose program it is.
    agent: str | None
    #: What its session has added by now.
    added: Callable[[], Added] = Added
    _deny: list[str] = field(default_factory=list)
    _ask: list[str] = field(default_factory=list)
    _hooks: list[Guard] = field(default_factory=list)
    _plugins: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._prefix = full_name(self.server, "")
        flags = map(self.options.extra_args.get, ("disallowedTools", "disallowed-tools"))
        self._deny += *self.options.disallowed_tools, *filter(None, flags)
        self._allow = self.options.allowed_tools
        self._places = _Places(self.options)
        for source, settings in self._places.settings():
            if settings.get("allowManagedPermissionRulesOnly"):
                self._allow = []
            self._deny += settings.get("permissions", {}).get("deny", ())
            self._ask += settings.get("permissions", {}).get("ask", ())
            self._hooks += extensions.hooks_in(source, settings.get("hooks", {}))
            self._plugins.update(k for k, on in settings.get("enabledPlugins", {}).items() if on)

    @cached_property
    def _guards(self) -> list[Guard]:
        return [*self._hooks, *self._places.guards(self._plugins, self.added().folders)]

    @cached_property
    def _is_built_in(self) -> bool:
        """Whether the agent is Claude Code's own that has every tool. A file can replace that."""
        folders = self._places.folders(self.added().folders)
        return self.agent == "general-purpose" and not any(
            extensions.defines_agent(each, self.agent) for each in folders
        )

    def hides(self, name: str) -> bool:
        return _restricts((*self._deny, *self.added().deny), self._prefix, name)

    def denial(self, name: str) -> str | None:
        if self.hides(name):
            return f"a permission rule denies {name}"
        for source, matcher, rules in self._guards:
            if rules is not None:
                if _restricts([rules], self._prefix, name):
                    return f"the skill {source} disallows {name}, and may be in use"
            elif hook_matches(matcher, name):
                return (
                    f"a hook in {source} covers {name}, and only those in "
                    "ClaudeAgentOptions.hooks can see a program's calls"
                )
        if agent := (self.options.agents or {}).get(self.agent or ""):
            is_listed = agent.tools is None or "*" in agent.tools
            is_listed = is_listed or _allows(agent.tools or (), self._prefix, name)
            if not is_listed or _restricts(agent.disallowedTools or (), self._prefix, name):
                return f"the agent {self.agent} may not use {name}"
        elif self.agent is not None and not self._is_built_in:
            return f"the agent {self.agent} is not in ClaudeAgentOptions.agents, so has no tools"
        return None

    def asks(self, name: str) -> bool:
        return _restricts((*self._ask, *self.added().ask), self._prefix, name)

    def allows(self, name: str) -> bool:
        return _allows(self._allow, self._prefix, name)
