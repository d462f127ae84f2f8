"""Asks the standard library about its surroundings. A question that fails gives its error."""

import concurrent.futures
import ctypes.util
import getpass
import grp
import locale
import mimetypes
import multiprocessing
import os
import pickle
import platform
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def output_of(*command):
    return subprocess.check_output(command, text=True).strip()


def replace_while_open():
    fd, path = tempfile.mkstemp()
    os.replace(path, "out")
    with open(fd, "w") as file:
        file.write("late")
    return Path("out").read_text()


def replace_in_a_child():
    code = "import os, tempfile; os.replace(tempfile.mkdtemp(), 'made'); os.rmdir('made'); print(1)"
    return output_of(sys.executable, "-c", code)


def run_script(folder, shell):
    script = Path(tempfile.mkdtemp(dir=folder), "script")
    script.write_text(f"#!{shell}\necho ran\n")
    script.chmod(0o755)
    return output_of(script)


def reuse_room():
    """Three times what the workspace holds, a part at a time."""
    for _ in range(48):
        with tempfile.NamedTemporaryFile() as file:
            file.write(bytes(1 << 20))
    return "done"


def after_emptying():
    shutil.rmtree(tempfile.gettempdir())
    return os.path.exists(tempfile.mkstemp()[1])


def copy_workspace():
    bridge = shutil.ignore_patterns(".hatch")
    return sorted(os.listdir(shutil.copytree(".", tempfile.mkdtemp() + "/copy", ignore=bridge)))


def through_a_manager():
    """It listens on a socket in the temporary folder."""
    with multiprocessing.Manager() as manager:
        return manager.list([7])[0]


def through_a_fifo():
    path = os.path.join(tempfile.mkdtemp(), "fifo")
    os.mkfifo(path)
    with subprocess.Popen(["sh", "-c", 'printf piped >"$0"', path]):
        return Path(path).read_text()


def through_own_name():
    with socket.create_server((socket.gethostname(), 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            client.sendall(b"self")
        return server.accept()[0].recv(4).decode()


def pool_sizes():
    with multiprocessing.Pool() as pool, concurrent.futures.ProcessPoolExecutor() as executor:
        return [len(pool._pool), executor._max_workers]


def own_names():
    own = Path(tempfile.mkstemp()[1])
    entry = pwd.getpwuid(os.getuid())
    return sorted({getpass.getuser(), os.getlogin(), entry.pw_name, own.owner(), own.group()})


QUESTIONS = {
    "emptied": after_emptying,
    "replace": replace_while_open,
    "replace in a child": replace_in_a_child,
    "scripts": lambda: [run_script(None, "/bin/sh"), run_script("/tmp", "/bin/bash")],
    "mktemp": lambda: os.path.dirname(output_of("mktemp")) == tempfile.gettempdir(),
    "room": reuse_room,
    "copy": copy_workspace,
    "libraries": lambda: [ctypes.util.find_library("m"), ctypes.util.find_library("absent")],
    "online": lambda: os.sysconf("SC_NPROCESSORS_ONLN"),
    "manager": through_a_manager,
    "fifo": through_a_fifo,
    "services": lambda: [socket.getservbyname("http"), socket.getservbyport(443)],
    "protocols": lambda: socket.getprotobyname("tcp"),
    "types": lambda: mimetypes.guess_type("a.xlsx")[0].rpartition(".")[2],
    "system": lambda: [platform.system(), "ID=hatchway" in Path("/etc/os-release").read_text()],
    "locale": lambda: [locale.setlocale(locale.LC_ALL, ""), locale.nl_langinfo(locale.CODESET)],
    "processors": lambda: [os.cpu_count(), len(os.sched_getaffinity(0)), *pool_sizes()],
    "pickled": lambda: pickle.loads(pickle.dumps(os.cpu_count)) is os.cpu_count,
    "user": own_names,
    "ids": lambda: [
        pwd.getpwnam("sandbox")[2] - os.getuid(),
        grp.getgrnam("sandbox")[2] - os.getgid(),
    ],
    "home": lambda: [str(Path.home()), os.path.expanduser("~sandbox")],
    "host": lambda: [socket.gethostname(), socket.getfqdn(), through_own_name()],
    "localhost": lambda: socket.getfqdn("127.0.0.1"),
}


def answer(question):
    try:
        return question()
    except Exception as error:
        return repr(error)


final_answer({name: answer(question) for name, question in QUESTIONS.items()})
