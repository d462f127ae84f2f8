"""The service against its own description, with the requests that schemathesis makes up."""

import pytest

from harness.host import PLAIN_BUILD
from harness.service import serving
from harness.tools import ECHO

# Made-up ids would only ever get 404.
REAL_RUN = """
[[operations]]
include-operation-id = ["getRun", "cancelRun", "watchRun", "getFile"]
parameters = { "path.id" = "RUN_ID", "path.path" = "kept" }
"""


@pytest.mark.long
def test_schemathesis(cli):
    with serving(cli, tools={"echo": ECHO}, sandbox={"timeout": "2s"}) as service:
        admin = service.client("tester", "admin")
        run_id = admin.run("echo(1); open('kept', 'w').write('x')").expect("ok").run_id
        cli.write("schemathesis.toml", REAL_RUN.replace("RUN_ID", run_id))
        finished = cli.spawn(
            PLAIN_BUILD / "venv/bin/schemathesis",
            "run",
            f"{admin.address}/openapi.json",
            f"--header=Authorization: Bearer {admin.token}",
            "--checks=all",
            # No schema can say which tools, limits and plans this service's settings allow.
            "--exclude-checks=positive_data_acceptance",
            "--seed=1",
            "--max-examples=3",
            "--generation-database=none",
            "--suppress-health-check=all",
            "--exclude-operation-id=watchApprovals",  # it never ends
            "--no-color",
        ).finish()
        assert finished.code == 0, finished.stdout + finished.stderr
        assert service.log("failure") == []
        assert len(service.log("run")) > 1
        assert any(
            r["path"].endswith("/kept") and r["status"] == 200 for r in service.log("request")
        )
