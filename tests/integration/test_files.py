"""Variables and inputs go in, and files come out."""

import base64
import hashlib
import io
import os
import re
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness.driver import Driver
from harness.host import PLAIN_BUILD
from harness.operator import CRUN, DOCKER, DOCKER_STREAM, fitting, on

EXCEL_CSV = "\ufeffname;größe\r\nZoë;1\r\n".encode()


def paths(result):
    return [file["path"] for file in result.files]


def left_out(result):
    return {row["path"]: row["reason"] for row in result.files_left_out}


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def round_trip(operator):
    operator.write("Q3 größe.csv", EXCEL_CSV)
    operator.write("data/deep/big.bin", bytes(range(256)) * 2048)
    os.mkfifo(operator.folder / "data/fifo")
    code = """
        import os, pathlib, shutil
        seen = {"inputs": sorted(str(p) for p in pathlib.Path("input").rglob("*")), "vars": [n, id]}
        for change in (lambda: open("input/new", "w"), lambda: open("input/Q3 größe.csv", "a"),
                       lambda: os.unlink("input/data/deep/big.bin")):
            try:
                change()
                seen["changed"] = True
            except OSError:
                pass
        os.makedirs("sub/empty")
        shutil.copyfile("input/Q3 größe.csv", "sub/é copy.csv")
        open("size.txt", "w").write(str(len(open("input/data/deep/big.bin", "rb").read())))
        unclosed = open("unclosed.txt", "w")
        unclosed.write("flushed")
        open("tarfile.py", "w").write("raise SystemExit")
        open("run.sh", "w").close()
        os.chmod("run.sh", 0o6777)
        os.symlink("size.txt", "link")
        os.symlink("sub", "folder-link")
        open("sparse", "w").truncate(1 << 29)
        open("bad\\x1bname", "w").close()
        seen
    """
    flags = ["--input", "Q3 größe.csv", "--input=data/", "--output", "new/out"]
    flags += ["--var", "n=9007199254740993", "--var", 'id={"é": 1.0}']
    # The inputs are twice the size of the workspace.
    result = operator.run(code, *flags, "--set=sandbox.workspace=256KiB").expect("failed")
    assert result.error["type"] == "OutputError"

    assert result.value == {
        "inputs": [
            "input/Q3 größe.csv",
            "input/data",
            "input/data/deep",
            "input/data/deep/big.bin",
        ],
        "vars": [9007199254740993, {"é": 1.0}],
    }
    out = operator.folder / "new/out"
    assert paths(result) == ["run.sh", "size.txt", "sub/é copy.csv", "tarfile.py", "unclosed.txt"]
    assert tree(out) == sorted([*paths(result), "sub", "sub/empty"])
    for file in result.files:
        data = (out / file["path"]).read_bytes()
        assert (file["bytes"], file["sha256"]) == (len(data), hashlib.sha256(data).hexdigest())
    assert (out / "sub/é copy.csv").read_bytes() == EXCEL_CSV
    assert (out / "size.txt").read_text() == "524288"
    assert (out / "unclosed.txt").read_text() == "flushed"
    assert (out / "run.sh").stat().st_mode & 0o7122 == 0o100
    assert (out / "run.sh").stat().st_uid == operator.uid

    reasons = left_out(result)
    assert set(reasons) == {"link", "folder-link", "sparse", "bad\x1bname"}
    assert "link" in reasons["link"] == reasons["folder-link"]
    assert "sandbox.files.max_output" in reasons["sparse"]


def test_files_and_variables_go_in_and_only_plain_files_come_out(hatchway):
    round_trip(hatchway)


@on(*fitting(transport="files"), CRUN)
def test_the_same_for_an_ordinary_user(hatchway):
    hatchway.become_ordinary_user()
    round_trip(hatchway)


@on(DOCKER, DOCKER_STREAM, CRUN)
@pytest.mark.parametrize(
    ("ending", "status"),
    [("1 / 0", "error"), ("os.kill(os.getpid(), 9)", "error"), ("while True: pass", "timeout")],
)
def test_files_survive_a_bad_end(hatchway, ending, status):
    code = f"import os\nopen('partial.txt', 'w').write('so far')\n{ending}"
    flags = ["--timeout=1.5s"] if status == "timeout" else []
    result = hatchway.run(code, "--output=out", *flags).expect(status)
    assert (paths(result), result.files_left_out) == (["partial.txt"], [])
    assert (hatchway.folder / "out/partial.txt").read_text() == "so far"


def test_the_summary_names_files_and_only_overwrite_replaces_one(cli):
    old = cli.write("out/a.txt", "mine")
    (cli.folder / "data").mkdir()
    os.mkfifo(cli.folder / "data/fifo")
    code = "for name in 'a.txt', 'b.txt': open(name, 'w').write('new')"
    cli.run_plainly(code, "--output=out", "--input=data", "--var=limit=31337").expect(
        125,
        "files: b.txt (in out)",
        "left out: a.txt",
        "--overwrite",
        "input/data/fifo is left out",
    )
    assert old.read_text() == "mine"
    cli.run_plainly(code, "--output=out", "--overwrite").expect(0, "files: a.txt, b.txt (in out)")
    assert old.read_text() == "new"
    cli.run_plainly(code).expect(0, "hatchway runs files")

    journal = (cli.home / "state/journal.jsonl").read_text()
    assert '"inputs":[{"name":"data","bytes":0}],"vars":["limit"]' in journal
    assert '"limit":31337' not in journal


def test_streamed_inputs_that_memory_cannot_hold_are_refused(cli):
    os.truncate(cli.write("big", b""), 200 << 20)
    flags = "--input=big", "--set=sandbox.transport=stream", "--set=sandbox.memory=64m"
    assert "raise sandbox.memory" in cli.run("1", *flags).expect("failed").error["message"]


@on(DOCKER, DOCKER_STREAM, CRUN)
def test_large_files_pass_through_the_host_in_constant_memory(hatchway):
    """The plain build, because the sanitizer keeps what is freed."""
    with Driver(hatchway, build=PLAIN_BUILD) as driver:

        def peak_after(mib):
            os.truncate(hatchway.write("big", b""), mib << 20)
            code = "import shutil; shutil.copyfile('input/big', 'copy')"
            driver.run(code, inputs=["big"], output=f"{mib}.tar").expect("ok")
            with tarfile.open(hatchway.folder / f"{mib}.tar") as archive:
                assert archive.getmember("copy").size == mib << 20
            status = Path(f"/proc/{driver.process.pid}/status").read_text()
            return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10

        small = peak_after(1)
        assert peak_after(32) - small < 8 << 20


def test_archives(cli):
    code = "import os; os.mkdir('d'); open('d/größe.txt', 'w').write('text')"
    cli.value_of(code, "--output=out.zip")
    assert zipfile.ZipFile(cli.folder / "out.zip").read("d/größe.txt") == b"text"

    cli.write("out.tar.gz", "old")
    cli.run_plainly(code, "--output=out.tar.gz").expect(2, "out.tar.gz exists; --overwrite")
    cli.value_of(code, "--output=out.tar.gz", "--overwrite")
    with tarfile.open(fileobj=io.BytesIO((cli.folder / "out.tar.gz").read_bytes())) as archive:
        assert archive.getnames() == ["d", "d/größe.txt"]
        assert archive.extractfile("d/größe.txt").read() == b"text"
    assert not list(cli.folder.glob(".hatchway*"))


def test_wrong_usage_is_refused_before_anything_runs(cli):
    settings = cli.write("conf/h.yaml", "tools: {get-order: {command: ['true']}}")
    cli.env["HATCHWAY_CONFIG"] = str(settings)
    cli.write("a/x.csv", "x" * 2000)
    cli.write("b/x.csv", "")
    (cli.home / "state").mkdir(0o700)
    os.mkfifo(cli.folder / "pipe")
    (cli.folder / "alias").symlink_to(".")
    for flags, words in [
        (["--input=missing.csv", "--output=out"], "missing.csv"),
        (["--input=pipe"], "regular"),
        (["--input=a/x.csv", "--input=b/x.csv"], "the same name"),
        (["--input=a", "--set=sandbox.files.max_input=1KiB"], "raise sandbox.files.max_input"),
        (["--input=a", "--set=sandbox.files.max_count=1"], "raise sandbox.files.max_count"),
        (["--output=."], "the working folder"),
        (["--output=alias", "--overwrite"], "the working folder"),
        (["--output=conf"], "the configuration's folder"),
        (["--output=../state"], "the state folder"),
        (["--output=a/x.csv"], "is a file"),
        (["--overwrite"], "needs --output"),
        (["--var=city"], "NAME=JSON"),
        (["--var=city=Paris"], "text has quotes"),
        (["--var=x=1", "--var=x=2"], "given twice"),
        (["--var=a-b=1"], "identifier"),
        (["--var=class=1"], "reserved"),
        (["--var=__builtins__=1"], "reserved"),
        (["--var=final_answer=1"], "would hide"),
        (["--var=get_order=1"], "get_order"),
    ]:
        cli.run_plainly("1", *flags).expect(2, words)
    assert not (cli.folder / "out").exists()
    assert not (cli.home / "state/journal.jsonl").exists()


def test_a_run_without_files_imports_nothing_for_them(cli):
    code = "import sys; {'tarfile', 'hashlib', 'gc', 'hatchway_figures'} & set(sys.modules)"
    result = cli.run(code).expect("ok")
    assert (result.value, result.files, result.files_left_out) == ([], [], [])


def test_each_step_of_a_session_has_its_own_inputs_and_files(hatchway):
    def text(name, content):
        return {"name": name, "base64": base64.b64encode(content).decode()}

    folder = hatchway.write("data/old.txt", "").parent
    limits = {"files": {"max_inline": "1KiB", "max_input": "1KiB"}}
    with Driver(hatchway, limits) as driver:
        driver.do("open")
        # Under gVisor, what a listing has cached must not hide what the host adds later.
        before = driver.step("import os; os.listdir('input'), os.path.exists('input/a')")
        assert (before.value, before.files) == ([[], False], [])
        look = "os.listdir('input/d'), open('input/a').read(), n"
        inputs = [text("a", b"one"), {"name": "d", "path": str(folder)}]
        assert driver.step(look, inputs=inputs, vars={"n": 1}).value == [["old.txt"], "one", 1]

        (folder / "old.txt").rename(folder / "new.txt")
        inputs[0] = text("a", b"second")
        assert driver.step(look, inputs=inputs).value == [["new.txt"], "second", 1]
        with pytest.raises(OSError, match=r"sandbox\.files\.max_input"):
            driver.step("1", inputs=[text("b", bytes(1020))])

        # As fast as can be, and with no change of size.
        for digit in "0123":
            step = driver.step(f"open('note', 'w').write('{digit}')", inline_files=True)
            assert [base64.b64decode(file["base64"]) for file in step.files] == [digit.encode()]
        assert driver.step("print(open('note').read())").files == []

        code = "open('big', 'w').write('x' * 1025); open('small', 'w').write('x')"
        step = driver.step(code, inline_files=True, output="out")
        assert ["base64" in file for file in step.files] == [False, True]
        assert tree(hatchway.folder / "out") == ["big", "small"]

        nested = [text("d/e/f", b"1"), text("d/g", b"2"), text("d/empty/", b"")]
        code = "import os; sorted(os.listdir('input/d')), open('input/d/e/f').read()"
        assert driver.step(code, inputs=nested).value == [["e", "empty", "g"], "1"]
        for clash in (["d", "d/a"], ["d/a", "d"], ["d/a", "d/a"]):
            with pytest.raises(OSError, match="the same name"):
                driver.step("1", inputs=[text(name, b"") for name in clash])

        for wrong in ("../a", "a/../b", "/a", "a//b", "/", "", "..", "a\0b"):
            with pytest.raises(OSError, match="input: "):
                driver.step("1", inputs=[text(wrong, b"")])
        for wrong in ({"name": "a", "base64": "*"}, {"name": "a"}, {**inputs[1], "base64": ""}, 1):
            with pytest.raises(OSError, match="input: "):
                driver.step("1", inputs=[wrong])
