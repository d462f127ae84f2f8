"""Hands the manual's blocks to the tests that run them, and notes which test has which."""

import functools
import inspect
import json
import re
import shlex
from collections import defaultdict

from manual import pages

# For each page, the words by which tests have asked for its blocks.
WANTED = defaultdict(list)
ADDRESS = re.compile(r"\b(?:https?|tcp)://(?!127\.0\.0\.1[:/])[^\s\"']+")


def find(page, words):
    found = [block for block in pages.blocks(page) if words in block[1]]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {words!r}; exactly one must"
    return found[0]


def fill(text, blanks):
    """Puts the test's values where the reader would put theirs. No address may lead elsewhere."""
    for blank in blanks:
        assert blank in text, f"{blank!r} is no longer in:\n{text}"
    if blanks:
        text = re.sub("|".join(map(re.escape, blanks)), lambda found: str(blanks[found[0]]), text)
    assert not ADDRESS.findall(text), "a mock must stand in for each of these"
    return text


def split_commands(script):
    commands, pending = [], ""
    for line in script.splitlines(keepends=True):
        pending += line
        try:
            words = shlex.split(pending, comments=True)
        except ValueError:  # within quotes
            continue
        if not line.endswith("\\\n"):
            commands += [pending.strip()] if words else []
            pending = ""
    assert not pending, pending
    return commands


class Block:
    """`unused` is what the test has yet to take: the commands of a script, else the whole text."""

    def __init__(self, language, text):
        self._text = text
        self.unused = split_commands(text) if language == "sh" else [text]

    def text(self, blanks=None):
        self.unused = []
        return fill(self._text, blanks or {})

    def json(self, blanks=None):
        return json.loads(self.text(blanks))

    def next(self, blanks=None):
        """A script's next command."""
        return fill(self.unused.pop(0), blanks or {})

    def transcript(self, blanks=None):
        """The command after `$ `, and the output that is shown for it."""
        command, _, output = self.text(blanks).partition("\n")
        assert command.startswith("$ ")
        return command[2:], output


def example(page, **wanted):
    """Passes, under each keyword, the block that holds those words. The test must use it whole."""
    WANTED[page] += wanted.values()

    def decorate(test):
        @functools.wraps(test)
        def with_blocks(**fixtures):
            blocks = {name: Block(*find(page, words)) for name, words in wanted.items()}
            test(**fixtures, **blocks)
            assert [left for block in blocks.values() for left in block.unused] == []

        kept = [p for p in inspect.signature(test).parameters.values() if p.name not in wanted]
        with_blocks.__signature__ = inspect.Signature(kept)
        return with_blocks

    return decorate


def looks_like(real, shown):
    """Whether the texts are equal, where `…` or `...` stands for any part of a line."""
    pattern = ".*".join(map(re.escape, re.split(r"…|\.\.\.", shown.strip())))
    return re.fullmatch(pattern, real.strip()) is not None


def shape(value):
    """A JSON value's members and types."""
    if isinstance(value, dict):
        return {name: shape(member) for name, member in value.items()}
    return [shape(item) for item in value] if isinstance(value, list) else type(value)
