"""Fills a state folder with earlier calls to `pay`, as the gate would have recorded them."""

from __future__ import annotations

import hashlib
import sqlite3
import time
from contextlib import closing
from pathlib import Path

AMOUNT = 3
CALLS_PER_RUN = 10
# Within the shortest window for as long as the benchmark lasts.
SPAN_US = 600 * 10**6
HOUR_MS = 3600 * 1000
RETENTION_MS = 7 * 24 * HOUR_MS


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _total(summed: str, per: str, key: str) -> str:
    """As lib/gate/stages/guards.c names it. guard_rows.py checks that the gate counts these."""
    return _digest(f"pay\n{summed}\n{len(per)}:{per}{len(key)}:{key}")


def record(folder: Path, count: int, keys: int) -> None:
    """Call N was for order O-K of customer C-K, where K is N modulo `keys`.

    The folder has had one run, whose caller made them all.
    """
    now_us = time.time_ns() // 1000
    with closing(sqlite3.connect(folder / "state.db")) as db:
        (caller,) = db.execute("SELECT caller FROM lineages").fetchone()
        db.create_function("digest", 1, _digest)
        db.create_function("total_of", 3, _total)
        db.executescript(f"""
            PRAGMA synchronous = OFF;
            PRAGMA cache_size = -1000000;
            CREATE TEMP TABLE made AS
            WITH RECURSIVE numbers(n) AS
                (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})
            SELECT n, digest('run ' || (n / {CALLS_PER_RUN})) AS run,
                   '-' || (n % {CALLS_PER_RUN} + 1) AS place,
                   {now_us - SPAN_US} + n * {SPAN_US // count} AS at_us FROM numbers;

            INSERT INTO lineages (id, caller, submitter, touched_ms, expires_ms)
            SELECT run, '{caller}', '', at_us / 1000, at_us / 1000 + {RETENTION_MS} FROM made
            WHERE place = '-1';
            INSERT INTO calls (lineage, state, made_ms, tool, identity, call_id, arguments, result,
                               tried_by, try_ended)
            SELECT run, 'done', at_us / 1000, 'pay', run || run, run || place, given, given, run, 1
            FROM (SELECT *, json_object('order', 'O-' || (n % {keys}), 'amount', {AMOUNT},
                                        'customer', 'C-' || (n % {keys})) AS given FROM made);
        """)
        for total, amount, among, window_ms in [
            (f"total_of('amount', 'order', 'O-' || (n % {keys}))", AMOUNT, keys, "NULL"),
            (f"total_of('amount', 'customer', 'C-' || (n % {keys}))", AMOUNT, keys, 24 * HOUR_MS),
            (f"'{_total('', 'caller', caller)}'", 1, 1, HOUR_MS),
        ]:
            db.execute(f"""
                INSERT INTO charges (total, at_us, call_id, amount, running, expires_ms)
                SELECT {total}, at_us, run || place, {amount}, {amount} * (n / {among} + 1),
                       at_us / 1000 + {window_ms} + {RETENTION_MS} FROM made
            """)
        db.commit()
        db.executescript("PRAGMA synchronous = FULL; PRAGMA wal_checkpoint(TRUNCATE)")
