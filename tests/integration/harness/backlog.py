"""A long queue, without the runs that it would take."""

import sqlite3
from contextlib import closing


def multiply(operator, request, count, first=1):
    """Copies a waiting request, which lives as long as its run does. Returns the copies' ids."""
    ids = [f"{n:016x}" for n in range(first, first + count)]
    with closing(sqlite3.connect(operator.home / "state/state.db")) as database, database:
        database.executemany(
            "INSERT INTO approval_requests (id, run_id, expires_ms, request, edit_form) "
            "SELECT :id, run_id, expires_ms, replace(request, id, :id), edit_form "
            "FROM approval_requests WHERE id = :original",
            [{"id": copy, "original": request["request_id"]} for copy in ids],
        )
    return ids
