"""docs/limits.md against the source's constants, and against the settings' defaults.

The defaults come from docs/configuration.md, which tests/unit/config/test_docs.c holds to the code.
"""

import re
from fnmatch import fnmatch

import pytest

from harness.host import CHECKOUT

TABLE = (CHECKOUT / "docs/limits.md").read_text()
UNITS = {"": 1, "B": 1, "bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
FIGURE = re.compile(r"(?<![\w,])(\d[\d,]*) ?(bytes|[KMG]?i?B)?")
CITED = re.compile(rf"{FIGURE.pattern} <!-- (.+?) -->")
DEFINITION = re.compile(r"^(?:#define (\w+) |_?([A-Z][A-Z_]+) = )(.+?)(?: +(?:/\*|#).*)?$", re.M)

LIMIT = re.compile(r"MAX|MOST|LONGEST|LARGEST|DEEPEST|HIGHEST|LIMIT|KEPT|IN_FLIGHT|BUDGET")
# A time, or how much of something a message quotes.
NO_LIMIT = re.compile(r".*_(MS|NS|S|SECONDS|SHOWN|QUOTE|LISTED)")
EXEMPT = {
    "shortens only what is shown": """
        call_log:* outcome:* hatchway/files:* monitor:* MAX_WARNINGS LONGEST_NAME ERRORS_KEPT
        MAX_PROBLEM MAX_REFUSAL MAX_STATUS fault:MAX_DETAIL LONGEST_LISTING LONGEST_PREVIEW
        _report:* catalog/define:* catalog/index:* catalog/shape:* signature_types:*
    """,
    "chooses between hints": "MOST_SLIPS",
    "is the range of a setting": "config/table*:* HW_MAX_TRIES HW_NO_LIMIT MAX_DECIMALS",
    "lies beyond a limit that has a row": """
        MAX_TASK_SIZE hatchway_values:MAX_DEPTH hatchway_relay:* MAX_RUN_ID LONGEST_TIMESTAMP
        LARGEST_ENTRY MOST_BACKSLASHES
    """,
    "keeps arithmetic in range": """
        MAX_SPENT reply:MAX_TOKENS backoff:* MAX_RETRY_DIGITS MAX_ERRNO HIGHEST_CAP LARGEST_HOOKS
    """,
    "is on what the host itself wrote": """
        PROC_FILE_LIMIT MAX_RECORD_SIZE MAX_NOTE DAYS_KEPT LARGEST_FILE
    """,
    "sizes a piece of work, and refuses nothing": """
        MAX_INPUT_PER_MESSAGE MAX_POLLED bridge/files:MAX_QUEUED stream:LARGEST_PAGE LONGEST_HEAD
        LARGEST_DIRECT_REQUEST bytecode:MAX_WORKERS MAX_IDLE spares:MOST_TRIES LARGEST_PIPE
    """,
}


@pytest.fixture(scope="module")
def constants():
    """{"/lib/base/json:HW_JSON_MAX_DEPTH": 100, ...}, of all that are plain arithmetic."""
    texts = {}
    for folder in "lib", "cmd", "backends":
        for path in (CHECKOUT / folder).rglob("*"):
            if path.suffix in {".c", ".h", ".py"}:
                stem = path.relative_to(CHECKOUT).with_suffix("")
                for c_name, python_name, text in DEFINITION.findall(path.read_text()):
                    texts[f"/{stem}:{c_name or python_name}"] = text
    shared = {key.partition(":")[2]: text for key, text in texts.items()}

    def expand(text, stem):
        def inner(name):
            known = texts.get(f"{stem}:{name[0]}") or shared.get(name[0])
            return f"({expand(known, stem)})" if known and name[0] not in known else "?"

        text = re.sub(r"\((size_t|u?int\d+_t)\)|U?INT\d+_C", "", text)
        return re.sub(r"\b[A-Z][A-Z_0-9]+\b", inner, text)

    sums = {key: expand(text, key.partition(":")[0]) for key, text in texts.items()}
    plain = re.compile(r"[-+*/<() \d_]*\d[) ]*")
    return {
        key: eval(text.replace("/", "//")) for key, text in sums.items() if plain.fullmatch(text)
    }


@pytest.fixture(scope="module")
def settings():
    """The default of each setting that has a range."""
    text = (CHECKOUT / "docs/configuration.md").read_text()
    return dict(re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)` )?\| \S+ to \S+ \|", text, re.M))


def named(constants, name):
    return [key for key in constants if fnmatch(key, f"*/{name}" if ":" in name else f"*:{name}")]


def citations():
    for digits, unit, names in CITED.findall(TABLE):
        for name in names.split():
            yield name, int(digits.replace(",", "")) * UNITS[unit]


def rows():
    return [line.split("|")[1:-1] for line in TABLE.splitlines() if line.startswith("| ")][1:]


def test_each_figure_is_that_of_the_source(constants, settings):
    def actual(name):
        if name not in settings:
            return {constants[key] for key in named(constants, name)}
        digits, unit = FIGURE.fullmatch(settings[name]).groups("")
        return {int(digits) * UNITS[unit]}

    wrong = [(name, said, actual(name)) for name, said in citations() if actual(name) != {said}]
    assert wrong == []


def test_no_figure_goes_unchecked():
    assert [limit for _, limit, _, _ in rows() if FIGURE.search(CITED.sub("", limit))] == []
    assert TABLE.count(" <!-- ") == len(CITED.findall(TABLE))


def test_each_limit_in_the_source_has_a_row(constants):
    exempt = " ".join(EXEMPT.values()).split()
    assert [name for name in exempt if not named(constants, name)] == []
    names = [*exempt, *dict(citations())]
    covered = {key for name in names for key in named(constants, name)}
    missing = [
        key
        for key in constants.keys() - covered
        if LIMIT.search(key.partition(":")[2]) and not NO_LIMIT.fullmatch(key)
    ]
    assert missing == [], "give each a row in docs/limits.md, or a reason in EXEMPT"


def test_each_setting_that_limits_has_a_row(settings):
    globs = [name for _, _, cell, _ in rows() for name in re.findall(r"`(.+?)`", cell)]
    assert [glob for glob in globs if not any(fnmatch(name, glob) for name in settings)] == []
    limits = [name for name in settings if re.search(r"\bmax(?!_lifetime)|_size$", name)]
    assert [name for name in limits if not any(fnmatch(name, glob) for glob in globs)] == []
