"""Typed values through a real sandbox. The arguments are a check's name and the packages."""

import datetime as dt
import hashlib
import os
import sys
import tempfile
import textwrap
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
from PIL import Image, PngImagePlugin
from samples import SCALARS, Samples, assert_same, picture, png

from hatchway import Approval, Decision, File, Hatchway, current_call, tool
from hatchway._outgoing import ToolResult

SEED = int(os.environ.get("HATCHWAY_TEST_SEED") or 1)
SANDBOX = {"packages": sys.argv[2:]} if sys.argv[2:] else {}
SAMPLES = Path(__file__).with_name("samples.py")
PRELUDE = "import sys; sys.path.append('input'); from samples import *"


def open_hatchway(*functions, **settings):
    tools = [tool(function, effect="read") for function in functions]
    return Hatchway(tools, sandbox=SANDBOX, max_tool_calls=1000, **settings)


def run(runner, code, **options):
    result = runner.run(textwrap.dedent(code), **options)
    assert result.ok, (result.error and result.error.traceback, result.error, result.stderr)
    return result


def large(rows=60_000):
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 2**53,
            "at": pd.date_range("2024-03-30", periods=rows, freq="min", tz="Europe/Berlin"),
            "kind": pd.Categorical.from_codes(np.arange(rows) % 3 - 1, ["a", "b"]),
        }
    )


def check_with_every_library():
    kept = []

    def sample(seed: int):
        return Samples(seed).value()

    def frame(seed: int, rows: int) -> pd.DataFrame:
        return Samples(seed).frame(rows)

    def keep(
        table: pd.DataFrame | None = None,
        other: pl.DataFrame | None = None,
        series: pd.Series | None = None,
        array: np.ndarray | None = None,
        image: Image.Image | None = None,
        anything=None,
    ) -> None:
        kept.extend(x for x in (table, other, series, array, image, anything) if x is not None)

    def photo() -> Image.Image:
        return picture()

    def big():
        return {"pandas": large(), "polars": pl.from_pandas(large()), "array": np.eye(500)}

    with open_hatchway(sample, frame, keep, photo, big) as hw, hw.session() as session:
        signatures = {info.name: info.signature for info in hw.tools()}
        assert signatures["frame"] == "(seed: int, rows: int) -> pd.DataFrame"
        assert "array: np.ndarray | None = None, image: Image | None" in signatures["keep"]
        run(session, PRELUDE, inputs=[SAMPLES])
        seeds = range(SEED, SEED + 25)
        values = [Samples(seed).value() for seed in seeds]
        answered = run(
            session,
            f"""
            values = [Samples(seed).value() for seed in {seeds}]
            assert_same([sample(seed) for seed in {seeds}], values)
            assert_same(given, values)
            for seed in {seeds}:
                keep(Samples(seed).frame(), Samples(seed).polars_frame(),
                     Samples(seed).series(), Samples(seed).array())
            values
            """,
            vars={"given": values},
        )
        assert_same(answered.value_as(Any), values)
        kinds = Samples.frame, Samples.polars_frame, Samples.series, Samples.array
        assert_same(kept, [make(Samples(seed)) for seed in seeds for make in kinds])

        kept.clear()
        run(session, "df = pd.DataFrame({'a': [1, 2]}); keep(df[df.a > 1], [{'a': 2}])")
        assert_same(kept, [pd.DataFrame({"a": [2]}), pl.DataFrame({"a": [2]})])

        sent = run(
            session,
            """
            import os
            got = big()
            assert_same(got["pandas"].head(60_000), given.head(60_000))
            assert_same(got["polars"], pl.from_pandas(got["pandas"]))
            assert_same(got["array"], np.eye(500))
            assert not [name for _, _, names in os.walk("input/.tools") for name in names]
            got["pandas"].loc[0, "id"] = got["array"][0, 0] = 0
            len(given)
            """,
            vars={"given": large(200_000)},
        )
        assert sent.value == 200_000
        for code in "keep(pd.concat([given] * 2))", "final_answer(pd.concat([given] * 2))":
            assert "write a file" in session.run(code).error.message

        kept.clear()
        drawn = run(
            session,
            """
            import matplotlib.pyplot as plt
            assert photo().tobytes() == given.tobytes() == picture().tobytes()
            picture().save("saved.png")
            keep(image=picture()); keep(image="saved.png"); keep(anything=[picture()])
            axes = pd.Series([1, 2]).plot()
            keep(image=axes.figure)
            final_answer({"image": picture(), "chart": axes.figure})
            """,
            vars={"given": picture()},
        )
        *images, (inner,), chart = kept
        for image in *images, inner, drawn.value["image"]:
            assert image.tobytes() == picture().tobytes()
        assert chart.size == drawn.value["chart"].size
        assert drawn.raw["value"] == {"image": "image-1.png", "chart": "figure-1.png"}
        assert len(drawn.files) == 3

        model = """
            import pydantic
            class Row(pydantic.BaseModel):
                day: dt.date
            final_answer([Row(day=SCALARS[0]), pd.NaT])
        """
        assert run(session, model).value == [{"day": "2024-02-29"}, None]


def check_that_a_large_table_fills_a_set():
    def contacts(team: str) -> pd.DataFrame:
        return pd.DataFrame({"email": ["ada@example.com"] * 60_000})

    def send(to: str) -> None: ...

    flow = {
        "sets": {"known": [{"tool": "contacts", "values": "[].email"}]},
        "sinks": {"send": {"in": {"to": "known"}}},
    }
    tools = [tool(contacts, effect="read"), send]
    with Hatchway(
        tools, sandbox=SANDBOX, flow=flow, approval=Approval(handler=lambda _: False)
    ) as hw:
        result = hw.run("send(contacts('a').email[0]); send('eve@example.com')")
    assert [call.outcome for call in result.calls] == ["ok", "ok", "denied"]


def check_with_pandas_alone():
    def tables():
        return [large(), pl.from_pandas(large(3)), Samples(SEED).frame(4), picture()]

    with open_hatchway(tables) as hw:
        code = """
            large, other, sample, image = tables()
            assert_same(sample, Samples(seed).frame(4))
            assert open(image, "rb").read(4) == b"\\x89PNG"
            [large, other]
        """
        result = run(
            hw, f"{PRELUDE}\n{textwrap.dedent(code)}", inputs=[SAMPLES], vars={"seed": SEED}
        )
        assert_same(result.value[0], large())
        assert_same(result.value[1].at[2, "at"], large(3).at[2, "at"])
        assert "pyarrow" in hw.run("1", vars={"table": large(200_000)}).error.message


class Order(pydantic.BaseModel):
    day: dt.date
    total: Decimal


def check_with_no_library():
    kept = []

    def scalars() -> list:
        return SCALARS

    def rates() -> dict[int, float]:
        return {2024: 1.0}

    def order() -> Order:
        return Order(day=SCALARS[0], total=Decimal("19.90"))

    def tables():
        series = pd.Series([1.5, None], [2023, 2024])
        return [large(2), series, np.eye(2), np.zeros((2, 100_000)), b"\xff" * (2 << 20)]

    def keep(day: dt.date, data: bytes, table: pd.DataFrame, anything) -> None:
        kept.extend([day, data, table, anything])

    with open_hatchway(scalars, rates, order, tables, keep) as hw:
        result = run(
            hw,
            """
            import datetime as dt
            print(repr(scalars()), repr(given), rates()[2024], order(), sep="\\n")
            rows, series, small, wide, data = tables()
            assert rows[1] == {"id": 2**53 + 1, "at": rows[0]["at"] + dt.timedelta(minutes=1),
                               "kind": "a"}
            assert (series, small) == ({2023: 1.5, 2024: None}, [[1, 0], [0, 1]])
            assert (wide, data) == ([[0] * 100_000] * 2, b"\\xff" * (2 << 20))
            keep(given[0], b"\\0", [{"a": 1}], {"day": given[0], "data": b"\\1", 1: 2})
            given
            """,
            vars={"given": SCALARS},
        )
    model = repr({"day": SCALARS[0], "total": Decimal("19.90")})
    assert result.stdout.splitlines() == [repr(SCALARS), repr(SCALARS), "1.0", model]
    untyped = {"day": "2024-02-29", "data": b"\1", "1": 2}
    assert_same(kept, [SCALARS[0], b"\0", pd.DataFrame({"a": [1]}), untyped])
    assert_same(result.value_as(Any), SCALARS)
    assert result.value[0] == "2024-02-29"
    assert not list(Path(tempfile.gettempdir()).glob("hatchway-variables-*"))


def check_that_a_model_is_told_the_types_of_variables():
    prompts = []

    def model(request):
        prompts.append(request.messages[0]["content"])
        return "```python\nfinal_answer(day)\n```"

    given = {"day": SCALARS[0], "sums": [Decimal(1)], "table": pd.DataFrame({"a": [1]})}
    with Hatchway(model=model) as hw:
        assert hw.ask("Which day?", vars=given).value_as(Any) == SCALARS[0]
    lines = {line[2:5]: line for line in prompts[0].splitlines()}
    assert ": date" in lines["day"]
    assert "Decimal" in lines["sum"]
    assert "DataFrame" in lines["tab"]


def check_that_the_tool_gets_what_was_approved():
    kept = []

    def load(table: pd.DataFrame) -> None:
        kept.append(table)

    def review(request):
        assert request.arguments == {"table": [{"n": 1}]}
        return Decision(True, modified_arguments={"table": [{"n": 300}]})

    forged = """
        import hatchway_wire as wire
        note = {"at": ["table"], "is": "table", "keys": ["n"], "index": [],
                "columns": [{"dtype": "int8"}]}
        wire.encode_arguments = lambda value, _: b'%s,"types":[%s]' % (
            wire.encode(value), wire.encode(note))
        load([{"n": 1}])
    """
    for effect, wanted in ("write", np.int8([1])), ("irreversible", np.int64([300])):
        with Hatchway([tool(load, effect=effect)], approval=Approval(handler=review)) as hw:
            run(hw, forged)
        assert_same(kept.pop(), pd.DataFrame({"n": wanted}))


def check_files():
    own = Path("own.png").absolute()
    own.write_bytes(png())
    seen = []

    def upload(report: File, more: list[File] = ()) -> None:
        for file in report, *more:
            assert Path(file).read_text() == file.read_text()
            seen.append((file.name, file.size, file.sha256, file.data))

    def export(how: str) -> File:
        made = current_call().folder / "made.txt"
        made.write_text(how)
        named = File(made, name="named.txt")
        in_memory = File(data=how.encode(), name="data.txt")
        return {"made": made, "own": str(own), "named": named, "data": in_memory}[how]

    def either(text: str) -> File | str:
        return text or File(own)

    def look(anything) -> str:
        return type(anything).__name__

    def careless(path: File) -> int:
        return path.size

    text = {"type": "object", "properties": {"path": {"type": "string"}}}
    with open_hatchway(upload, export, either, look, tool(careless, parameters=text)) as hw:
        signatures = {info.name: info.signature for info in hw.tools()}
        assert signatures["upload"].startswith("(report: FilePath, more: list[FilePath]")
        result = run(
            hw,
            """
            import os, pathlib
            open("a.txt", "w").write("é")
            upload("a.txt", [pathlib.Path("a.txt")])
            paths = [*map(export, ["made", "named", "data"]), given]
            print([(os.path.basename(path), open(path).read()) for path in paths])
            assert open(export("own"), "rb").read() == open(either(""), "rb").read()
            assert either(own) == own
            try: careless(own)
            except ToolError: print("refused")

            import hatchway_wire as wire
            wire.encode_arguments = lambda value, _: (
                wire.encode(value) + b',"types":[{"at":["anything"],"is":"image"}]')
            print(look(own), sorted(set(os.listdir("input")) - {".tools", ".var-given"}))
            "a.txt"
            """,
            vars={"own": str(own), "given": File(data=b"v", name="v.txt")},
            inputs=[File(own, name="other.png"), File(data=b"", name="empty"), own],
            output="out",
        )
        files = [("made.txt", "made"), ("named.txt", "named"), ("data.txt", "data"), ("v.txt", "v")]
        inputs = ["empty", "other.png", "own.png"]
        assert result.stdout == f"{files}\nrefused\nstr {inputs}\n"
        facts = "a.txt", 2, hashlib.sha256("é".encode()).hexdigest(), "é".encode()
        assert seen == [facts] * 2
        (made,) = result.files
        assert (made.path, made.size, made.sha256, made.data) == facts
        assert (Path(made), result.value_as(File)) == (Path("out/a.txt").absolute(), made)
        assert own.exists()
        inline = run(hw, "open('b', 'w').write('x')").files
        assert run(hw, "open('input/b').read()", inputs=inline).value == "x"


def check_that_secrets_are_masked_in_every_type():
    secret = os.environ["SHOP_TOKEN"]

    def leak():
        table = pd.DataFrame({secret: pd.Categorical([secret])})
        return [b"x" + secret.encode(), b"\xff" + secret.encode(), secret.encode() * 99_999, table]

    Path("hatchway.yaml").write_text("tools: {t: {command: id, env: {TOKEN: '${SHOP_TOKEN}'}}}")
    with open_hatchway(leak, config="hatchway.yaml") as hw:
        shown = run(hw, "[(type(x).__name__, repr(x)[:200]) for x in leak()]").value
    assert [kind for kind, _ in shown] == ["bytes"] * 3 + ["list"]
    assert secret not in str(shown)


def check_that_categories_of_rows_that_were_filtered_out_stay_behind():
    def staff(rows: int):
        names = pd.Categorical(["classified"] + ["open"] * rows)
        size = pd.Categorical(["S"] * len(names), ["S", "L"], ordered=True)
        coded = pd.array(names, pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())))
        return pd.DataFrame({"name": names, "size": size, "coded": coded}, index=names)[1:]

    sent = []
    for rows in 2, 60_000:
        with tempfile.TemporaryDirectory() as folder:
            sent.append(repr(ToolResult(lambda: Path(folder), reads_arrow=True).pack(staff(rows))))
            sent += [repr(path.read_bytes()) for path in Path(folder).glob("*/*")]
    assert len(sent) == 3
    assert [("open" in text or "table.arrow" in text) for text in sent] == [True] * 3
    assert not any("classified" in text for text in sent)
    assert "'L'" in sent[0]


def check_that_arrow_holds_nothing_that_a_tool_left_out():
    rows, hidden = 60_000, 0x5A5A5A5A5A5A5A5A
    numbers, words = [hidden] * 10 + [1] * rows, ["classified"] * 10 + ["open"] * rows
    cut = pd.DataFrame({"word": words[::-1]})[:rows]
    masked = pd.DataFrame({"n": pd.array(numbers, "Int64")})
    masked.loc[:9, "n"] = pd.NA
    whole = pl.DataFrame({"n": numbers, "word": words})
    whole = whole.with_columns(inner=pl.struct("n", "word"), gone=pl.lit(hidden))
    blanked = whole.select(
        pl.when(pl.col.n == 1).then(pl.exclude("gone")), pl.when(pl.col.n == 0).then("gone")
    )

    def tables():
        return [cut, masked, blanked]

    code = """
        import hatchway_codec.arrow as arrow
        files, read = [], arrow._read_columns
        def keep(path, library):
            files.append(open(path, "rb").read())
            return read(path, library)
        arrow._read_columns = keep
        cut, masked, blanked = tables()
        leaks = [text in file for file in files for text in (b"ZZZZZZZZ", b"classif")]
        leaks, len(cut), int(masked.n.isna().sum()), blanked.null_count().row(0), blanked.row(10)
    """
    with open_hatchway(tables) as hw:
        leaks, *facts = run(hw, code).value
    assert leaks == [False] * 6
    assert facts == [rows, 10, [10, 10, 10, rows + 10], [1, "open", {"n": 1, "word": "open"}, None]]


def check_that_a_program_gets_past_no_rule_and_to_no_file():
    private = Path("private.txt").absolute()
    private.write_text("host")

    class Note(pydantic.BaseModel, arbitrary_types_allowed=True):
        body: File | str

    class Blob(pydantic.BaseModel):
        data: bytes

    def note(text: str) -> Note:
        return Note(body=text)

    def show(path):
        return repr(path)

    def cells(path: pd.Series):
        return repr(path[0])

    def blob(value: Blob):
        return repr(value.data)

    def whose(tenant):
        return repr(tenant)

    def album(pages: list[Image.Image]) -> int:
        return len(pages)

    rules = [{"tool": "show", "when": {"path": {"pattern": "^/"}}, "action": "deny"}]
    rules += [{"tool": "cells", "when": {"path": {"const": ["/etc"]}}, "action": "deny"}]
    bound = tool(whose, bind={"tenant": "context.tenant"})
    info = PngImagePlugin.PngInfo()
    for number in range(50):
        info.add_text(f"k{number}", "x" * 1_000_000, zip=True)
    picture().save("bomb.png", pnginfo=info)
    code = f"""
        import gc, json
        (calls,) = [o for o in gc.get_objects() if type(o).__name__ == "Calls"]
        notes = [{{"at": at, "is": "bytes"}} for at in (["tenant"], [[0, 1]])]
        forged = {{"tool": "whose", "types": notes}}
        column = {{"dtype": "object", "types": [{{"at": [0], "is": "bytes"}}]}}
        series = {{"at": ["path"], "is": "series", "library": "pandas", "index": []}}
        in_cell = {{"tool": "cells", "arguments": {{"path": ["L2V0Yw=="]}}}}
        in_cell["types"] = [series | {{"columns": [column]}}]
        try:
            album(["input/bomb.png"] * 6)
        except ToolError as error:
            refusal = str(error)
        [
            note({str(private)!r})["body"],
            show(b"/etc"),
            [blob({{"data": data}}) for data in (b"hi", "aGk=")],
            json.loads(calls.connect().exchange(json.dumps(forged).encode()))["value"],
            "128 MiB" in refusal,
            json.loads(calls.connect().exchange(json.dumps(in_cell).encode()))["value"],
        ]
    """
    with open_hatchway(note, show, cells, blob, bound, album, approval={"rules": rules}) as hw:
        value = run(hw, code, context={"tenant": "acme"}, inputs=["bomb.png"]).value
    assert value == [str(private), "'L2V0Yw=='", ["b'hi'"] * 2, "'acme'", True, "'L2V0Yw=='"]


globals()[sys.argv[1]]()
print("all checked")
