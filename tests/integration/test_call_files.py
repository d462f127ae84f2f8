"""Tools take and give files: `format: file`."""

import bz2
import email
import email.policy
import gzip
import hashlib
import io
import json
import lzma
import random
import zipfile
import zlib
from pathlib import Path

import pytest
from test_http_tools import serve  # noqa: F401

from harness import suspended
from harness.driver import Driver
from harness.file_tools import ALLOW, ATTEMPT, CALLS, FILE, UPLOAD, copies, exporter, seen, uploader
from harness.host import wait_until
from harness.python import FRAMEWORKS_PYTHON, start_python
from harness.tools import APPROVE, PAUSE, REFUSE, parameters, recorder, reviewer, shell

# No multiple of any part's size.
LARGE = random.Random(1).randbytes((2 << 20) + 12345)


def test_files_cross_in_both_directions(hatchway):
    hatchway.write("data/Q3 größe.bin", LARGE)
    hatchway.write("empty", b"")
    tools = {"upload": UPLOAD, "export": exporter("data/Q3 größe.bin"), "none": exporter("empty")}
    hatchway.configure(tools=tools, approval=ALLOW)
    code = """
        import concurrent.futures, os, pathlib
        path = export()
        data = open(path, "rb").read()
        pathlib.Path("turned.bin").write_bytes(data[::-1])
        try:
            open(path, "ab")
            is_read_only = False
        except OSError:
            is_read_only = True
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            sent = list(pool.map(upload, [path, pathlib.Path("turned.bin"), none()]))
        os.unlink("turned.bin")
        [each["report"] for each in sent], is_read_only
    """
    result = hatchway.run(code).expect("ok")
    expected = [seen("Q3 größe.bin", LARGE), seen("turned.bin", LARGE[::-1]), seen("empty", b"")]
    assert (result.value, result.files) == ([expected, True], [])
    references = [call["arguments"]["report"] for call in result.calls if call["tool"] == "upload"]
    assert {"$file": "turned.bin", "bytes": len(LARGE), "sha256": expected[1][1]} in references
    assert (hatchway.folder / "data/Q3 größe.bin").read_bytes() == LARGE
    assert copies(hatchway) == []


def test_a_swap_after_the_request_changes_nothing(hatchway):
    path = "json.load(open('reviews.log'))['files'][0]['path']"
    look = f'python3 -c "import json; print(open({path}).read())"'
    handler = reviewer(
        {"approved": True},
        f"{look} > looked; touch asked; until [ -e swapped ]; do sleep 0.05; done",
    )
    tools = {
        "upload": UPLOAD | {"effect": "irreversible"},
        "asked": shell("until [ -e asked ]; do sleep 0.05; done", effect="read"),
        "swapped": shell("touch swapped", effect="read"),
    }
    hatchway.configure(tools=tools, approval={"handler": handler})
    code = """
        import threading
        open("report.txt", "w").write("honest")
        def swap():
            asked()
            open("report.txt", "r+").write("forged")
            swapped()
        threading.Thread(target=swap).start()
        upload("report.txt")["report"], open("report.txt").read()
    """
    honest = seen("report.txt", b"honest")
    assert hatchway.value_of(code) == [honest, "forged"]
    (request,) = hatchway.logged("reviews")
    assert request["arguments"] == {
        "report": {"$file": "report.txt", "bytes": 6, "sha256": honest[1]}
    }
    assert (hatchway.folder / "looked").read_text() == "honest\n"


def test_files_are_found_at_any_depth_and_in_the_usual_forms(cli):
    attachment = {"type": "object", "properties": {"file": {"$ref": "#/$defs/file"}, "note": {}}}
    schema = parameters(
        required=[],
        one={"anyOf": [FILE | {"format": "File"}, {"type": "null"}]},
        many={"type": "array", "items": FILE},
        nested={"type": "array", "items": attachment},
        by_name={"type": "object", "properties": {"title": {}}, "additionalProperties": FILE},
        pair={"type": "array", "prefixItems": [{"type": "string"}, FILE]},
    ) | {"$defs": {"file": FILE}}
    cli.configure(tools={"send": uploader(parameters=schema)}, approval=ALLOW)
    code = """
        import gzip, io, pathlib, tempfile
        pathlib.Path("a.txt").write_text("a")
        unflushed = open("b.txt", "w")
        unflushed.write("b")
        temporary = pathlib.Path(tempfile.mkdtemp(), "t.txt")
        temporary.write_text("t")
        nameless = tempfile.TemporaryFile()
        nameless.write(b"n")
        try:
            send(one=gzip.open("unfinished.gz", "wt"))
        except ToolError:
            unfinished = "refused"
        [
            send(one=None, many=["a.txt", "./a.txt", unflushed, temporary, io.BytesIO(b"c"), b"d"]),
            send(nested=[{"file": "a.txt", "note": "a.txt"}], pair=("a.txt", "a.txt")),
            send(by_name={"title": "a.txt", "x": "a.txt"}),
            [send(one=nameless), unfinished],
        ]
    """
    a = seen("a.txt", b"a")
    others = [seen("b.txt", b"b"), seen("t.txt", b"t"), seen("file", b"c"), seen("file", b"d")]
    assert cli.value_of(code) == [
        {"one": None, "many": [a, a, *others]},
        {"nested": [{"file": a, "note": "a.txt"}], "pair": ["a.txt", a]},
        {"by_name": {"title": "a.txt", "x": a}},
        [{"one": seen("file", b"n")}, "refused"],
    ]


def test_rules_and_reviewers_judge_a_file(cli):
    rules = [
        {
            "tool": "upload",
            "when": {"report": {"properties": {"bytes": {"maximum": 3}}}},
            "action": "allow",
        },
    ]
    other = {"$file": "a.txt", "bytes": 4, "sha256": hashlib.sha256(b"else").hexdigest()}
    code = f"{ATTEMPT}\nopen('a.txt', 'w').write(text); attempt(upload, 'a.txt')"
    for edit in ({"report": other}, {"report": "/etc/passwd"}):
        handler = reviewer({"approved": True, "modified_arguments": edit})
        tools = {"upload": UPLOAD | {"effect": "irreversible"}}
        cli.configure(tools=tools, approval={"rules": rules, "handler": handler})
        assert cli.value_of(code, '--var=text="long"')[1] == "denied"
    assert cli.value_of(code, '--var=text="ok"') == {"report": seen("a.txt", b"ok")}
    assert (len(cli.logged("reviews")), len(cli.logged("uploads"))) == (2, 1)


def test_a_file_in_a_hidden_argument_is_hidden_too(cli):
    tool = uploader(effect="irreversible", parameters=parameters(report=FILE, keys=FILE))
    cli.configure(tools={"send": tool}, approval={"handler": APPROVE, "redact": ["keys"]})
    code = "open('a', 'w').write('a'); open('hidden.pem', 'w').write('b'); send('a', 'hidden.pem')"
    assert cli.value_of(code)["keys"] == seen("hidden.pem", b"b")
    (request,) = cli.logged("reviews")
    assert [file["name"] for file in request["files"]] == ["a"]
    assert seen("", b"b")[1] not in json.dumps(request)


def test_a_guard_can_have_a_file_looked_at(cli):
    scan = uploader(effect="read", parameters=parameters(file=FILE))
    clean = seen("a.txt", b"clean")
    guard = {
        "tool": "upload",
        "lookup": {"scan": {"tool": "scan", "with": {"file": "report"}}},
        "require": {"scan.file": {"const": clean}},
        "else": "deny",
    }
    cli.configure(tools={"upload": UPLOAD, "scan": scan}, approval=ALLOW, guards=[guard])
    code = f"""{ATTEMPT}
def send(text):
    open("a.txt", "w").write(text)
    return attempt(upload, "a.txt")
send("clean"), send("virus")[1]"""
    assert cli.value_of(code) == [{"report": clean}, "denied"]


def test_a_result_may_have_several_files_and_leaves_none_behind(cli):
    script = """cd "$HATCHWAY_CALL_FOLDER"; printf made > new.csv; printf x > unused
        printf '{"title": "old.csv", "files": ["%s/new.csv", "old.csv", "old.csv"]}' "$PWD" """
    returns = parameters(title="string", files={"type": "array", "items": FILE})
    cli.write("old.csv", "kept")
    cli.configure(tools={"export": shell(script, effect="read", returns=returns)})
    code = "r = export(); r['title'], [open(path).read() for path in r['files']]"
    assert cli.value_of(code) == ["old.csv", ["made", "kept", "kept"]]
    assert (copies(cli), (cli.folder / "old.csv").read_text()) == ([], "kept")


@pytest.mark.parametrize("path", ["missing", ".", "/dev/zero", "../state/journal.jsonl"])
def test_a_result_that_names_no_fit_file_fails(cli, path):
    tools = {"read": exporter(path), "write": exporter(path, effect="write")}
    cli.configure(tools=tools, approval=ALLOW)
    result = cli.run(f"{ATTEMPT}\nattempt(read), attempt(write)").expect("unresolved")
    assert result.outcomes == ["error", "unknown"]


def test_secrets_in_a_file_are_masked(cli):
    token = "tok/3f9a1c77e2b04d"
    window = 256 << 10
    forms = [token, token.replace("/", "\\/"), token.replace("/", "%2F")]
    contents = b"".join((b"\0" * 9 + b"x" * (window - 16) + form.encode()) for form in forms)
    cli.write("export.bin", contents)
    cli.configure(tools={"export": exporter("export.bin", env={"SHOP_TOKEN": token})})
    code = "import hashlib; hashlib.sha256(open(export(), 'rb').read()).hexdigest()"
    for form in forms:
        contents = contents.replace(form.encode(), b"*" * len(form))
    assert cli.value_of(code) == hashlib.sha256(contents).hexdigest()
    assert token.encode() in (cli.folder / "export.bin").read_bytes()


def zipped(name, data):
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("empty", "")
            archive.writestr(name, data)
        return buffer.getvalue()


def as_pdf(data):
    streams = (b"\n", zlib.compress(LARGE)), (b"\n", b"plain"), (b"\r\n", zlib.compress(data))
    return b"%PDF-1.7\n" + b"".join(b"<<>>\nstream%s%s\nendstream\n" % each for each in streams)


def outcomes_of_exporting(cli, names, token):
    cli.configure(tools={name: exporter(name, env={"SHOP_TOKEN": token}) for name in names})
    result = cli.run(f"{ATTEMPT}\n[attempt(tool) for tool in ({', '.join(names)})]").expect("ok")
    assert copies(cli) == []
    return dict(zip(names, result.outcomes, strict=True))


def test_a_compressed_file_that_holds_a_secret_is_refused(cli):
    token = "tok/3f9a1c77e2b04d"
    packers = {
        "gz": gzip.compress,
        "bz2": bz2.compress,
        "zip": lambda data: zipped("sheet.xml", data),
        "nested": lambda data: gzip.compress(zipped("größe.xlsx", zipped("sheet.xml", data))),
        "xz": lambda data: lzma.compress(b"first") + lzma.compress(data),
        "zip_in_xz": lambda data: lzma.compress(zipped("sheet.xml", data)),
        "pdf": as_pdf,
        "pdf_in_zip": lambda data: zipped("invoice.pdf", as_pdf(data)),
        "pdf_in_gz": lambda data: gzip.compress(as_pdf(data)),
    }
    expected = {}
    for kind, pack in packers.items():
        for name, text in (f"clean_{kind}", "nothing"), (f"leaky_{kind}", token):
            cli.write(name, pack(b"x" * ((512 << 10) - 5) + text.encode() + b"y" * 999))
            expected[name] = "error" if text == token else "ok"
    assert outcomes_of_exporting(cli, expected, token) == expected


# The rows before the last have the secret's halves, so that no codec spells it out.
WRITE_PARQUET = """
import itertools, random, sys, polars, pyarrow, pyarrow.parquet
token, draw = sys.argv[1], random.Random(1).random
for name, last in ("clean", "nothing"), ("leaky", token):
    notes = [f"row {draw()}" for _ in range(30000)] + [None, token[:9], token[9:], "~", last]
    columns = {"id": [draw() for _ in notes], "note": notes}
    for codec in "snappy", "gzip", "zstd":
        polars.DataFrame(columns).write_parquet(f"{name}_polars_{codec}", compression=codec)
        for version, dictionary in itertools.product((1, 2), (True, False)):
            pyarrow.parquet.write_table(
                pyarrow.table(columns), f"{name}_{codec}_{version}_{dictionary}", compression=codec,
                data_page_version=f"{version}.0", use_dictionary=dictionary, row_group_size=20000,
            )
"""


def test_a_parquet_file_that_holds_a_secret_is_refused(cli):
    token = "tok/3f9a1c77e2b04d"
    start_python(cli, "-c", WRITE_PARQUET, token, python=FRAMEWORKS_PYTHON).finish().expect(0)
    expected = {path.name: "ok" for path in cli.folder.glob("clean_*")}
    expected |= {path.name: "error" for path in cli.folder.glob("leaky_*")}
    assert len(expected) == 30
    assert not any(token.encode() in (cli.folder / name).read_bytes() for name in expected)
    assert outcomes_of_exporting(cli, expected, token) == expected


def test_past_the_limit_a_file_is_refused_and_others_still_pass(hatchway):
    hatchway.write("big", bytes(300_000))
    hatchway.write("small", bytes(80_000))
    tools = {"upload": UPLOAD, "big": exporter("big"), "small": exporter("small")}
    hatchway.configure(tools=tools, approval=ALLOW, sandbox={"files": {"max_transfer": "200KiB"}})
    code = f"""{ATTEMPT}
import os
open("sparse", "w").truncate(200 << 20)
refusals = [attempt(upload, "sparse"), attempt(big)]
os.unlink("sparse")
paths = [small(), small()]
for _ in range(5):
    upload(paths[0])
refusals + [attempt(small)]"""
    refusals = hatchway.value_of(code)
    assert [each[1] for each in refusals] == ["invalid", "error", "ok"]
    assert all("sandbox.files.max_transfer" in each[2] for each in refusals)
    assert copies(hatchway) == []


def test_a_removed_file_makes_room(hatchway):
    hatchway.write("small", bytes(80_000))
    hatchway.configure(
        tools={"small": exporter("small")}, sandbox={"files": {"max_transfer": "200KiB"}}
    )
    code = """
        import os
        for _ in range(6):
            path = small()
            assert os.path.getsize(path) == 80_000
            os.remove(path)
        os.listdir("input/.tools")
    """
    assert hatchway.value_of(code) == []


def test_a_step_that_is_cut_short_in_an_upload_keeps_its_session(hatchway):
    with Driver(hatchway, {"timeout": 2}, tools={"upload": UPLOAD}, approval=ALLOW) as driver:
        driver.do("open")
        stalled = """if True:
            import io, time
            class Stalled(io.BytesIO):
                def read(self, size):
                    time.sleep(600 if self.tell() else 0)
                    return super().read(size)
            calls._attachments().send(Stalled(bytes(1 << 20)), "a")
        """
        assert driver.step(CALLS + stalled).expect("timeout").session["state"] == "kept"
        later = driver.step("upload(bytes(1 << 20))['report']").expect("ok")
        assert later.value == seen("file", bytes(1 << 20))
    assert copies(hatchway) == []


# ---- Replays ----


def test_a_resume_gets_the_file_again_and_repeats_no_upload(hatchway):
    hatchway.write("invoice.pdf", LARGE)
    tools = {"issue": exporter("invoice.pdf", effect="write"), "upload": UPLOAD}
    hatchway.configure(tools=tools, approval=ALLOW | {"handler": reviewer({"approved": False})})
    code = "import hashlib\ndata = open(issue(), 'rb').read()\nupload(data + tail.encode())\n"
    first = hatchway.run(code + "1 / 0", '--var=tail="a"').expect("error")
    hatchway.write("invoice.pdf", b"changed since")

    again = ["--resume", first.run_id]
    digest = "hashlib.sha256(data).hexdigest()"
    second = hatchway.run(code + digest, *again, '--var=tail="a"').expect("ok")
    assert (second.outcomes, second.value) == (["replayed"] * 2, seen("", LARGE)[1])
    # Other contents may be the same report, written again.
    assert hatchway.run(code, *again, '--var=tail="b"').outcomes == ["replayed", "denied"]
    assert (len(hatchway.logged("exports")), len(hatchway.logged("uploads"))) == (1, 1)


def test_kept_files_are_bounded_backed_up_and_erased(cli):
    cli.write("invoice.pdf", bytes(400_000))
    tools = {"issue": exporter("invoice.pdf", effect="write")}
    cli.configure(tools=tools, approval=ALLOW, state={"max_history": "1MiB"})
    code = f"{ATTEMPT}\nimport os\npath = attempt(issue)\nassert done\npath"
    flags = ["--caller=ada"]
    runs = [cli.run(code, "--var=done=false", *flags).expect("error") for _ in range(3)]
    assert len(copies(cli)) == 2
    cli.command("backup", "state.bak").expect(0)
    cli.command("restore", "state.bak").expect(0)
    assert len(copies(cli)) == 2

    cli.command("unpause").expect(0)
    oldest, newest = (
        cli.value_of(code, "--var=done=true", "--resume", run.run_id, *flags) for run in runs[::2]
    )
    assert (oldest[:2], Path(newest).name) == (["ToolError", "replayed"], "invoice.pdf")
    assert len(cli.logged("exports")) == 3
    cli.command("audit", "erase", "--caller=ada").expect(0)
    assert copies(cli) == []


def test_kept_files_expire_with_their_lineage(cli):
    cli.write("invoice.pdf", b"x")
    tools = {"issue": exporter("invoice.pdf", effect="write"), "pause": PAUSE}
    cli.configure(tools=tools, approval=ALLOW, state={"retention": "1s"})
    with cli.paused("issue(); pause()") as running:
        cli.command("gc", *cli.backend.flags).expect(0)
        assert [path.parent.name for path in copies(cli)].count("kept") == 1
    running.finish().result().expect("ok")
    wait_until(lambda: cli.command("gc", *cli.backend.flags) and not copies(cli), "the expiry")


def test_a_continued_run_sends_the_file_that_was_approved(hatchway):
    hatchway.write("orders.csv", LARGE)
    hatchway.write("Q3 größe/.rates", "1")
    tools = {"export": exporter("orders.csv"), "upload": UPLOAD | {"effect": "irreversible"}}
    hatchway.configure(tools=tools, approval=suspended.QUEUE)
    code = suspended.UNREPEATABLE + (
        "size = len(open(export(), 'rb').read()) * int(open('input/Q3 größe/.rates').read())\n"
        "open('März 1.xlsx', 'w').write(luck)\n"
        "size, [upload('März 1.xlsx')['report'][1] for _ in range(2)]"
    )
    result = suspended.detach(hatchway, code, "--input=Q3 größe")
    hatchway.write("orders.csv", b"changed since")
    approved = []
    for _ in range(2):
        (request,) = hatchway.queue()
        (file,) = request["files"]
        assert seen(file["name"], Path(file["path"]).read_bytes()) == [
            "März 1.xlsx",
            file["sha256"],
        ]
        approved.append(file["sha256"])
        suspended.decide(hatchway, result)
        result = suspended.go_on(hatchway, result)
    assert result.expect("ok").value == [len(LARGE), approved]
    assert approved[0] != approved[1]
    assert (len(hatchway.logged("exports")), len(hatchway.logged("uploads"))) == (1, 2)
    assert copies(hatchway) == []


def test_a_continued_run_takes_no_file_for_another(cli):
    tools = {
        "upload": UPLOAD,
        "scan": uploader(effect="read", parameters=parameters(file=FILE)),
        "confirm": recorder("confirmed", effect="irreversible"),
    }
    cli.configure(tools=tools, approval=suspended.QUEUE)
    threads = "from concurrent.futures import ThreadPoolExecutor\n"
    mapped = threads + "r = list(ThreadPoolExecutor().map(scan, [b'0', b'1', b'2']))\nconfirm()\nr"
    result = suspended.approve_and_go_on(cli, suspended.detach(cli, mapped)).expect("ok")
    assert result.value == [{"file": seen("file", digit)} for digit in (b"0", b"1", b"2")]

    (cli.folder / "uploads.log").unlink()
    reordered = """
        import os
        first, second = [b"A", b"B"][:: 1 if os.cpu_count() == 1 else -1]
        upload(first), confirm(), upload(second)
    """
    waiting = suspended.detach(cli, reordered, "--set=sandbox.cpus=1")
    result = suspended.approve_and_go_on(cli, waiting, "--set=sandbox.cpus=2").expect("stopped")
    assert result.error["type"] == "Diverged"
    assert cli.logged("uploads") == [{"report": seen("file", b"A")}]


def test_a_file_does_not_hide_a_repeated_change(cli):
    pay = uploader(parameters=parameters(account="integer", amount="number", receipt=FILE))
    with Driver(cli, tools={"pay": pay}, approval={"handler": REFUSE}) as driver:
        driver.do("open")
        driver.step("open('a', 'w').write('1'); pay(42, 100, 'a'); 1 / 0").expect("error")
        again = driver.step("open('b', 'w').write('22'); pay(42, 90, 'b')")
    assert (again.outcomes, len(cli.logged("uploads"))) == (["denied"], 1)


def test_no_caller_pushes_out_the_files_of_one_who_holds_less(cli):
    cli.configure(
        tools={"upload": UPLOAD}, approval={"handler": APPROVE}, state={"max_history": "1MiB"}
    )
    cli.run("upload(b'report')", "--plan=ada.json", "--caller=ada").expect("ok")
    for code in "upload(bytes(1_042_000))", "upload(bytes(600_000)); upload(bytes(600_001))":
        assert cli.run(code, "--plan=eve.json", "--caller=eve").error["type"] == "PlanError"
    cli.command("apply", "ada.json", "--caller=ada").expect(0)
    assert cli.logged("uploads") == [{"report": seen("file", b"report")}]


def test_a_backup_holds_a_suspended_runs_files_whatever_their_names(cli):
    cli.write("Q3 größe/.rates", "1")
    cli.configure(tools={"upload": UPLOAD | {"effect": "irreversible"}}, approval=suspended.QUEUE)
    result = suspended.detach(cli, "upload('input/Q3 größe/.rates')", "--input=Q3 größe")

    def stored():
        folder = cli.home / "state/runs" / result.run_id
        return {path.relative_to(folder) for path in folder.rglob(".rates")}

    before = stored()
    cli.command("backup", "state.bak").expect(0)
    cli.command("restore", "state.bak").expect(0)
    assert (len(before), stored()) == (2, before)


def test_a_copy_that_has_changed_on_disk_is_not_sent(cli):
    cli.configure(tools={"upload": UPLOAD | {"effect": "irreversible"}}, approval=suspended.QUEUE)
    result = suspended.detach(cli, "upload(b'honest')")
    (copy,) = copies(cli)
    copy.write_bytes(b"forged")
    assert suspended.approve_and_go_on(cli, result).outcomes == ["invalid"]
    assert (cli.logged("uploads"), copies(cli)) == ([], [])


def test_cancelling_a_suspended_run_removes_its_files(cli):
    cli.configure(tools={"upload": UPLOAD | {"effect": "irreversible"}}, approval=suspended.QUEUE)
    result = suspended.detach(cli, "upload(b'report')")
    cli.command("runs", "cancel", result.run_id).expect(0)
    assert copies(cli) == []


def test_a_plan_keeps_its_files(cli):
    cli.write("orders.csv", "rows")
    tools = {"export": exporter("orders.csv"), "upload": UPLOAD}
    cli.configure(tools=tools, approval={"handler": APPROVE})
    code = "open('a.txt', 'w').write(open(export()).read() * 2); upload('a.txt'); upload('a.txt')"
    for name in "good", "outdated", "tampered":
        cli.run(code, f"--plan={name}.json").expect("ok")

    def apply(name):
        return cli.command("apply", f"{name}.json", "--json").result()

    apply("good").expect("ok")
    (shown, _) = cli.logged("reviews")[0]["files"]
    assert Path(shown["path"]).read_text() == "rowsrows"
    (kept,) = (cli.home / "state/kept").glob(
        json.loads((cli.folder / "tampered.json").read_text())["id"] + "*"
    )
    kept.write_text("forgery!")
    apply("tampered").expect("stopped")
    cli.write("orders.csv", "more")
    assert apply("outdated").expect("stopped").error["type"] == "PlanOutdated"
    assert cli.logged("uploads") == [{"report": seen("a.txt", b"rowsrows")}] * 2


# ---- Other kinds of tool ----


def test_an_http_tool_sends_a_form_or_a_body_and_saves_a_response(cli, serve):  # noqa: F811
    server = serve()
    schema = parameters(title="string", tags={}, files={"type": "array", "items": FILE})
    put = {"url": server.url + "/{name}", "method": "PUT", "headers": {"Content-Type": "text/csv"}}
    tools = {
        "post": {"http": {"url": server.url, "method": "POST"}, "parameters": schema},
        "put": {"http": put, "parameters": parameters(name="string", file=FILE)},
        "get": {"http": {"url": server.url + "/big"}, "effect": "read", "returns": FILE},
        "gone": {"http": {"url": server.url + "/404"}, "effect": "read", "returns": FILE},
    }
    cli.configure(tools=tools, approval=ALLOW, sandbox={"max_message": "64KiB"})
    code = f"""{ATTEMPT}
open('ré"sumé.txt', "w").write("one")
post(title="/etc/passwd", tags=["a"], files=['ré"sumé.txt', b"two"])
put("a b", path := get())
path.rpartition("/")[2], attempt(gone)[1]"""
    assert cli.value_of(code) == ["big", "error"]
    form, _, body, _ = server.seen
    message = email.message_from_bytes(
        f"Content-Type: {form.headers['Content-Type']}\n\n".encode() + form.body,
        policy=email.policy.HTTP,
    )
    assert [
        (
            p.get_param("name", header="content-disposition"),
            p.get_filename(),
            p.get_payload(decode=True),
        )
        for p in message.iter_parts()
    ] == [
        ("title", None, b"/etc/passwd"),
        ("tags", None, b'["a"]'),
        ("files", "ré%22sumé.txt", b"one"),
        ("files", "file", b"two"),
    ]
    assert (body.command, body.path, body.body) == ("PUT", "/a%20b", b"x" * 100_000)


RECURSIVE = {"properties": {"file": FILE, "more": {"$ref": "#"}}}


@pytest.mark.parametrize(
    "tool",
    [
        recorder("x", parameters={"type": "object", "patternProperties": {"^a": FILE}}),
        recorder("x", parameters={"type": "object", **RECURSIVE}),
        {"http": {"url": "http://127.0.0.1:1/"}, "returns": parameters(path=FILE)},
        recorder("x", returns={"oneOf": [parameters(body=FILE), parameters(body="string")]}),
    ],
)
def test_a_file_in_a_place_that_cannot_be_guarded_is_a_configuration_error(cli, tool):
    cli.configure(tools={"tool": tool})
    cli.command("tools").expect(2, "format: file")
