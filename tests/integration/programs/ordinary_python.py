"""Does what everyday programs do, none of which the sandbox may break."""

import asyncio
import concurrent.futures
import datetime
import getpass
import gzip
import hashlib
import multiprocessing
import pathlib
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import uuid
import zoneinfo


def square(number):
    return number * number


async def in_a_loop():
    child = await asyncio.create_subprocess_shell("echo async", stdout=subprocess.PIPE)
    output, _ = await child.communicate()
    return output.decode()


def through_loopback():
    with socket.create_server(("localhost", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            client.sendall(b"loop")
        return server.accept()[0].recv(4).decode()


def through_files():
    with tempfile.TemporaryDirectory() as folder:
        (pathlib.Path(folder) / "é.gz").write_bytes(gzip.compress(b"packed"))
        shutil.copytree(folder, "copy")
    return gzip.decompress(pathlib.Path("copy/é.gz").read_bytes()).decode()


def through_sqlite():
    with sqlite3.connect("data.db") as database:
        database.execute("create table numbers as select 7")
        return database.execute("select * from numbers").fetchone()[0]


with multiprocessing.Pool(2) as pool:
    squares = pool.map(square, [1, 2, 3])
with concurrent.futures.ThreadPoolExecutor(2) as threads:
    threaded = list(threads.map(square, [4, 5]))
summer = datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))

final_answer(
    {
        "multiprocessing": squares,
        "threads": threaded,
        "asyncio": asyncio.run(in_a_loop()),
        "subprocess": subprocess.check_output([sys.executable, "-c", "print(1)"], text=True),
        "loopback": through_loopback(),
        "files": through_files(),
        "sqlite3": through_sqlite(),
        "zoneinfo": summer.isoformat(),
        "hashlib": hashlib.sha256(b"").hexdigest()[:8],
        "uuid": uuid.uuid4().version,
        "has_user": bool(getpass.getuser()),
        "home": (pathlib.Path.home() / "note").write_text("x"),
    }
)
