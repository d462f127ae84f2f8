"""`ok` means that nothing was changed or lost on the way."""

import pytest

from harness.python import start_python
from harness.service import serving
from harness.tools import REFUND, recorder


def prints(text, **definition):
    return {"command": ["printf", "%s\\n", text], "effect": "read", **definition}


def test_returns_decides_between_text_and_json(cli):
    cases = [
        ("1.10", {"type": "string"}, "1.10"),
        ("true", {"type": "string"}, "true"),
        ('{"a": 1}', {"type": "string"}, '{"a": 1}'),
        ("1.10", {"type": "number"}, 1.1),
        ("null", {"type": ["string", "null"]}, None),
        ('{"mean": NaN}', {"type": "object"}, "error"),
        ('{"mean": NaN}', {}, "error"),
        ('{"a": 1, "a": 2}', {}, "error"),
        ("", {"type": "object"}, "error"),
        ("", {"type": ["object", "null"]}, None),
        ("Warning: low\n{}", {"type": "object"}, "error"),
    ]
    cli.configure(tools={f"t{i}": prints(c[0], returns=c[1]) for i, c in enumerate(cases)})
    program = f"""
        def attempt(i):
            try:
                return call_tool(f"t{{i}}")
            except ToolError as error:
                return error.outcome
        [attempt(i) for i in range({len(cases)})]
    """
    assert cli.value_of(program) == [value for *_, value in cases]


def test_an_amount_keeps_its_digits_and_computes_as_a_float(cli):
    balance = prints('{"amount": 90071992547409.93}')
    cli.configure(tools={"balance": balance, "transfer": recorder("transfers")})
    program = "transfer(**balance()); n = balance()['amount']; [isinstance(n, float), n / 1e13 > 9]"
    assert cli.value_of(program) == [True, True]
    assert "90071992547409.93" in (cli.folder / "transfers.log").read_text()


@pytest.mark.parametrize(
    "program",
    ["map(pay, [1])", "(pay(n) for n in [1])", "final_answer(map(pay, [1]))", "map(pay, [1])\n1"],
)
def test_calls_that_were_never_made_are_an_error(cli, program):
    cli.configure(tools={"pay": REFUND})
    assert "lazy" in cli.run(program).expect("error").error["message"]


def test_pandas_keeps_its_labels(cli, data_packages):
    program = """
        import pandas as pd
        df = pd.DataFrame({"r": ["EU", "US", "US"], "v": [2, 5, None]})
        final_answer([df.groupby("r").v.sum(), df.v, df.groupby("r").sum(), df[df.v > 2]])
    """
    cli.configure(sandbox={"packages": data_packages})
    assert cli.value_of(program) == [
        {"EU": 2, "US": 5},
        [2, 5, None],
        [{"r": "EU", "v": 2}, {"r": "US", "v": 5}],
        [{"r": "US", "v": 5}],
    ]


@pytest.mark.parametrize("word", ["hatchway", "h\\u0430tchway", "hatch\\u200bway", "\\rhatchway"])
def test_a_program_cannot_pose_as_the_gate(cli, word):
    program = f"""
        import sys
        for part in "{word}", ":", " ok      refund()\\n":
            print(part, end="", file=sys.stderr, flush=True)
    """
    assert "way: ok      refund" not in cli.run_plainly(program).expect(0, "refund()").stderr


def test_python_says_at_once_that_a_call_waits(cli):
    embedder = """
        from hatchway import Hatchway, tool
        with Hatchway({"pay": tool(lambda: 1, name="pay", effect="irreversible")}) as hw:
            print(hw.run("pay()").status)
    """
    process = start_python(cli, cli.write("embedder.py", embedder))
    command = process.stderr.readline().decode().split("`")[1]
    cli.command(*command.split()[1:]).expect(0)
    assert process.finish().expect(0).stdout == "ok\n"


def test_all_rows_arrive_or_the_run_fails(hatchway):
    program = "print('\\n'.join(f'{n},customer {n},12.50' for n in range(100_000)))"
    assert len(hatchway.run_plainly(program).expect(0).stdout.splitlines()) == 100_000
    hatchway.run_plainly(program, "--set=sandbox.max_output=1m").expect(3, "sandbox.max_output")


def test_a_large_file_can_be_had_through_the_service_and_python(cli):
    program = "open('big', 'wb').write(b'x' * (9 << 20))"
    with serving(cli) as service:
        (file,) = service.operator.run(program).expect("ok").files
        assert len(service.operator.get(file["url"]).expect(200).body) == 9 << 20
    embedder = f"""
        from hatchway import Hatchway
        for limits in {{}}, {{"max_inline": "1m"}}:
            with Hatchway(sandbox={{"files": limits}}) as hw:
                result = hw.run({program!r})
            print(result.status, len(result.files[0].data or b""))
    """
    done = start_python(cli, cli.write("embedder.py", embedder)).finish().expect(0)
    assert done.stdout == f"ok {9 << 20}\nfailed 0\n"


def test_files_past_the_limit_fail_the_run(hatchway):
    program = "for n in range(12): open(f'{n}.txt', 'w').close()"
    result = hatchway.run(program, "--output=out", "--set=sandbox.files.max_count=10")
    assert result.expect("failed").error["type"] == "OutputError"


def test_a_link_in_an_input_folder_is_read_or_refused(cli):
    cli.write("data/2024/sales.txt", "5")
    (cli.folder / "data/latest.txt").symlink_to("2024/sales.txt")
    (cli.folder / "data/current").symlink_to("2024")
    total = "import pathlib; sum(int(p.read_text()) for p in pathlib.Path('input').rglob('*.txt'))"
    assert cli.value_of(total, "--input=data") == 15

    for target in cli.write("outside.txt", "7"), "nowhere", ".":
        link = cli.folder / "data/more.txt"
        link.symlink_to(target)
        cli.run_plainly(total, "--input=data").expect(2, "more.txt")
        link.unlink()
