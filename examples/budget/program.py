import matplotlib.pyplot as plt
import pandas as pd

expenses = list_expenses(month)
budgets = pd.read_excel("input/budgets.xlsx", index_col="Cost centre")

report = budgets.join(expenses.groupby("cost_centre").amount.sum().round(2).rename("Spent"))
report["Left"] = (report.Budget - report.Spent).round(2)
report = report.set_index("Department")
by_day = expenses.groupby(expenses.paid_at.dt.date.rename("Day")).amount.sum().round(2)

name = f"budget-{month:%Y-%m}.xlsx"
with pd.ExcelWriter(name) as workbook:
    report.to_excel(workbook, sheet_name="Departments")
    by_day.rename("Spent").to_excel(workbook, sheet_name="Days")
    for sheet in workbook.sheets.values():
        for column in sheet.columns:
            sheet.column_dimensions[column[0].column_letter].width = 16
            for cell in column if column[0].column > 1 else ():
                cell.number_format = "#,##0.00"

chart, axes = plt.subplots(figsize=(8, 4), layout="constrained")
report[["Budget", "Spent"]].plot.bar(ax=axes, rot=0, xlabel="", color=["lightgray", "tab:blue"])
axes.set_title(f"Spending against budget, {month:%B %Y}")
axes.yaxis.set_major_formatter("{x:,.0f}")

send_report("finance@example.com", name, chart)
final_answer(report[report.Left < 0])
