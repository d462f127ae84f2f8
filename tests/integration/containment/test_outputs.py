"""A workspace that is laid out, or changed, to mislead the host as it collects the files."""

import pytest

from harness.driver import Driver
from harness.operator import for_each_user, only

SECRET = "on the host"


def left_out(result):
    return {row["path"]: row["reason"] for row in result.files_left_out}


def contents(folder):
    """Of everything beneath it, which must all be plain files and folders."""
    paths = list(folder.rglob("*"))
    assert [p for p in paths if p.is_symlink() or not (p.is_file() or p.is_dir())] == []
    return {path.read_text() for path in paths if path.is_file()}


def test_links_and_fifos_do_not_come_out(hatchway):
    secret = hatchway.write("private/file", SECRET)
    code = f"""
        import os
        open("plain", "w").write("mine")
        os.symlink({str(secret)!r}, "link")
        os.symlink({str(secret.parent)!r}, "folder-link")
        os.mkfifo("fifo")
    """
    result = hatchway.run(code, "--output=out")
    assert contents(hatchway.folder / "out") == {"mine"}
    result.expect("ok")
    # Over `files`, a FIFO made under gVisor exists only in gVisor's memory.
    assert set(left_out(result)) - {"fifo"} == {"link", "folder-link"}


def test_files_swapped_while_they_are_collected_bring_nothing_else_out(hatchway):
    """A race, which tests/unit/sandbox/files/test_folder.c also runs with the worst timing."""
    secret = hatchway.write("private/file", SECRET)
    swap_for_ever = f"""
        import contextlib, os, pathlib, shutil, threading

        def folder(path):
            os.mkdir(path)
            plain(path + "/file")

        def plain(path):
            pathlib.Path(path + "~").write_text("mine")
            os.rename(path + "~", path)

        def link_to(target):
            return lambda path: os.symlink(target, path)

        file_link, folder_link = link_to({str(secret)!r}), link_to({str(secret.parent)!r})
        forms = plain, file_link, plain, os.mkfifo, folder, folder_link

        def swap(name):
            while True:
                for make in forms:
                    make(name)
                    rounds.release()
                    shutil.rmtree(name) if make is folder else os.unlink(name)

        rounds = threading.Semaphore(0)
        for name in "abcd":
            threading.Thread(target=swap, args=[name], daemon=True).start()
    """
    step = """
        plain("steady")
        rounds = threading.Semaphore(0)
        all(rounds.acquire() for _ in range(5))
    """
    with Driver(hatchway) as driver:
        driver.do("open")
        driver.step(swap_for_ever).expect("ok")
        for number in range(20):
            result = driver.step(step, output=f"out/{number}")
            assert result.status == "ok" or result.error["type"] == "OutputError"
    assert contents(hatchway.folder / "out") - {""} == {"mine"}


@only(is_gvisor=False)
def test_the_count_is_limited_and_so_is_the_account_of_the_rest(hatchway):
    code = """
        import os
        os.mkfifo("a-fifo")
        for i in range(150):
            open(f"f{i:03}", "w").write("x")
    """
    result = hatchway.run(code, "--set=sandbox.files.max_count=3").expect("ok")
    assert [file["path"] for file in result.files] == ["f000", "f001", "f002"]
    reasons = left_out(result)
    assert len(reasons) == 101
    assert "regular" in reasons["a-fifo"]
    assert "sandbox.files.max_count" in reasons["f003"]
    assert "48" in reasons["."].split()


@for_each_user
@pytest.mark.not_on_pods(reason="changes the mode of /workspace, which in a pod is root's")
def test_hostile_workspace_is_removed(hatchway, become):
    getattr(hatchway, become)()
    bystander = hatchway.write("bystander/file", "untouched")
    hatchway.run(f"""
        import os
        os.symlink({str(bystander.parent)!r}, "link")
        os.mkdir("locked")
        open("locked/file", "w").close()
        os.chmod("locked", 0)
        for _ in range(1500):
            os.mkdir("d")
            os.chdir("d")
            os.chmod("..", 0o100)
        os.chmod(".", 0)
    """).expect("ok")
    assert hatchway.leftovers() == []
    assert bystander.read_text() == "untouched"
