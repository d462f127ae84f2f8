"""A SQLite database in WAL mode can be read as an input, with all that was committed to it."""

import base64
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

from harness.driver import Driver

# It ends without a checkpoint, so the second row is only in the log.
LEAVE_A_LOG = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute("insert into numbers values (2)")
os._exit(0)
"""
READ = """
import glob, sqlite3

def numbers(path):
    database = sqlite3.connect(":memory:")
    database.execute("attach ? as other", [path])
    attached = database.execute("select n from other.numbers").fetchall()
    assert attached == sqlite3.connect(path).execute("select n from numbers").fetchall()
    return [n for (n,) in attached]

{path[6:]: numbers(path) for path in glob.glob("input/**/*.db", recursive=True)}
"""


def make(path, mode="wal", *, with_log=False):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"pragma journal_mode={mode}; create table numbers as select 1 n")
    if with_log:
        subprocess.run([sys.executable, "-c", LEAVE_A_LOG, path], check=True)
    return path


def inline(name, path):
    return {"name": name, "base64": base64.b64encode(path.read_bytes()).decode()}


def test_however_it_is_given(hatchway):
    here = hatchway.folder
    closed = make(here / "closed.db")
    logged = make(here / "logged.db", with_log=True)
    log = here / "logged.db-wal"
    make(here / "folder/closed.db")
    make(here / "folder/logged.db", with_log=True)
    (here / "folder/link.db").symlink_to("logged.db")
    (here / "link.db").symlink_to("logged.db")
    shutil.copy(logged, here / "both.db")
    shutil.copy(log, here / "both.db-wal")
    before = logged.read_bytes(), log.read_bytes()

    paths = ["closed.db", "logged.db", "link.db", "both.db-wal", "both.db", "folder"]
    inputs = [
        *(str(here / path) for path in paths),
        {"name": "renamed.db", "path": str(logged)},
        inline("inline-closed.db", closed),
        inline("inline.db", logged),
        inline("inline.db-wal", log),
    ]
    with Driver(hatchway) as driver:
        driver.do("open")
        seen = driver.step(READ, inputs=inputs).expect("ok").value
        assert len(seen) == 10
        assert seen == {name: [1] if "closed" in name else [1, 2] for name in seen}
        # An old log must not be applied to what replaces its database.
        plain = make(here / "plain.db", "delete")
        again = [inline("logged.db", plain), inline("both.db", closed)]
        seen = driver.step(READ, inputs=again).expect("ok").value
        assert (seen["logged.db"], seen["both.db"]) == ([1], [1])
    assert (logged.read_bytes(), log.read_bytes()) == before


def test_another_database_comes_alone_and_a_log_is_not_followed_as_a_link(cli):
    make(cli.folder / "plain.db", "delete")
    assert cli.value_of("import os; os.listdir('input')", "--input=plain.db") == ["plain.db"]
    make(cli.folder / "odd.db")
    (cli.folder / "odd.db-wal").symlink_to("plain.db")
    cli.run_plainly("1", "--input=odd.db").expect(2, "odd.db", "log")
