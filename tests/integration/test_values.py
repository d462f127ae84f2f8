"""Values that are more than JSON. The checks run in the Python that has pandas and the rest."""

import pytest

from harness.python import EMBEDDERS, FRAMEWORKS_PYTHON, start_python
from harness.tools import parameters, recorder, shell

PATIENCE = 300


def check(cli, script, *arguments):
    cli.env["SHOP_TOKEN"] = "sk-live-0123456789abcdef"
    cli.env["TMPDIR"] = str(cli.folder)  # it looks there for leftovers, and not for other tests'
    process = start_python(cli, EMBEDDERS / script, *arguments, python=FRAMEWORKS_PYTHON)
    process.wait(PATIENCE)
    assert process.finish().expect(0).stdout == "all checked\n"


@pytest.mark.long
def test_round_trips_and_false_notes(cli):
    check(cli, "codec.py")


@pytest.mark.parametrize(
    "name",
    [
        "with_no_library",
        "files",
        "that_a_model_is_told_the_types_of_variables",
        "that_the_tool_gets_what_was_approved",
        "that_a_program_gets_past_no_rule_and_to_no_file",
        "that_secrets_are_masked_in_every_type",
        "that_categories_of_rows_that_were_filtered_out_stay_behind",
    ],
)
def test_python_tools(cli, name):
    check(cli, "typed.py", f"check_{name}")


@pytest.mark.parametrize(
    "name",
    [
        "with_every_library",
        "that_a_large_table_fills_a_set",
        "that_arrow_holds_nothing_that_a_tool_left_out",
    ],
)
def test_a_sandbox_that_reads_arrow(cli, data_packages, name):
    check(cli, "typed.py", f"check_{name}", *data_packages)


def test_a_sandbox_with_pandas_alone(cli, pandas_alone):
    check(cli, "typed.py", "check_with_pandas_alone", *pandas_alone)


def test_the_package_imports_no_library(cli):
    code = """
        import sys, hatchway
        print({"pandas", "polars", "pyarrow", "numpy", "PIL", "pydantic"} & set(sys.modules))
    """
    process = start_python(cli, cli.write("bare.py", code), python=FRAMEWORKS_PYTHON)
    assert process.finish().expect(0).stdout == "set()\n"


def test_a_json_tool_has_only_json(cli):
    returns = {"type": "string", "format": "date", "x-python": "int; print(1)"}
    cli.configure(
        tools={
            "today": shell("echo 2024-02-29", returns=returns),
            "keep": recorder("kept", parameters=parameters(value={})),
        }
    )
    result = cli.run("""
        import datetime, decimal, inspect
        value = [datetime.date(2024, 2, 29), decimal.Decimal("1.50"), b"\\xff", {1: 2}]
        keep(value)
        try: keep([float("nan"), b""])
        except ToolError: pass
        [value, today().strip(), inspect.signature(today).return_annotation]
    """).expect("ok")
    plain = ["2024-02-29", 1.5, "/w==", {"1": 2}]
    assert result.value == [plain, "2024-02-29", "str"]
    assert cli.logged("kept") == [{"value": plain}]
    assert result.outcomes == ["ok", "invalid", "ok"]


def test_plain_values_load_no_codec(cli):
    cli.configure(tools={"get": shell("""echo '{"1": [0.5]}'""")})
    program = "import sys; get(); [name for name in sys.modules if 'hatchway_codec' in name]"
    assert cli.value_of(program) == []
