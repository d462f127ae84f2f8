"""A month's spending against the budget, sent to finance after a review.

Usage: python report.py [OUTBOX]    where the report is delivered; ./outbox by default
"""

from __future__ import annotations

import shutil
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from PIL.Image import Image

from hatchway import Approval, ApprovalRequest, File, Hatchway, tool

HERE = Path(__file__).parent
OUTBOX = Path(sys.argv[1] if len(sys.argv) > 1 else "outbox")
PACKAGES = ["matplotlib", "openpyxl", "pandas", "pyarrow"]


@tool(effect="read")
def list_expenses(month: date) -> pd.DataFrame:
    """List a month's card payments, with the columns paid_at, cost_centre and amount."""
    draw = np.random.default_rng(month.toordinal())  # they are made up
    count = 60_000
    return pd.DataFrame(
        {
            "paid_at": pd.Timestamp(month)
            + pd.to_timedelta(draw.integers(28 * 24, size=count), "h"),
            "cost_centre": draw.choice(
                [100, 200, 300, 400, 500], count, p=[0.3, 0.25, 0.2, 0.15, 0.1]
            ),
            "amount": draw.gamma(2, 20, count).round(2),
        }
    )


@tool(effect="irreversible")
def send_report(to: str, workbook: File, chart: Image) -> str:
    """Mail a workbook and a chart."""
    OUTBOX.mkdir(exist_ok=True)
    shutil.copyfile(workbook, OUTBOX / workbook.name)
    chart.save(OUTBOX / "chart.png")
    return f"sent to {to}"


def review(request: ApprovalRequest) -> bool:
    print(f"{request.tool} to {request.arguments['to']}, with:")
    for file in request.raw["files"]:
        print(f"  {file['name']}, {file['bytes']:,} bytes; open it at {file['path']}")
    return input("Send it? [y/N] ").strip().lower() == "y"


def main() -> None:
    approval = Approval(handler=review)
    with Hatchway(
        [list_expenses, send_report], approval=approval, sandbox={"packages": PACKAGES}
    ) as hw:
        result = hw.run(
            (HERE / "program.py").read_text(),
            inputs=[HERE / "budgets.xlsx"],
            vars={"month": date(2026, 11, 1)},
        )
    if not result.ok:
        sys.exit(result.for_model())
    print("Over budget:", result.value.to_string(), sep="\n")


if __name__ == "__main__":
    main()
