"""Joins the sales in a CSV file with the stores that a tool knows, and charts them."""

import matplotlib.pyplot as plt
import pandas as pd

stores = pd.DataFrame(list_stores())
sales = pd.read_csv("input/sales.csv", parse_dates=["month"]).merge(stores, on="store_id")

monthly = sales.pivot_table("revenue", index="month", columns="region", aggfunc="sum")
totals = sales.groupby(["city", "region"], as_index=False)[["revenue", "monthly_target"]].sum()
totals["gap"] = (100 * (totals.revenue / totals.monthly_target - 1)).round(1)
totals = totals.sort_values("gap")
colours = {region: f"C{number}" for number, region in enumerate(monthly)}

plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
figure, (trend, ranking) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
figure.get_layout_engine().set(w_pad=0.15, h_pad=0.15)

for region, colour in colours.items():
    trend.plot(monthly.index.strftime("%b"), monthly[region] / 1000, "o-", c=colour, label=region)
trend.set(title="Revenue by region", ylabel="£ thousand", ylim=(0, None))
trend.legend(frameon=False, ncols=3, loc="lower center")

bars = ranking.barh(totals.city, totals.gap, color=totals.region.map(colours))
ranking.bar_label(bars, fmt="%+.1f%%", padding=4)
ranking.axvline(0, color="black", linewidth=0.8)
ranking.set(title="Stores against their targets", xlabel="% above or below target", xmargin=0.2)

figure.savefig("sales.png", dpi=120)
plt.close(figure)

final_answer({"revenue": sales.revenue.sum(), "below_target": totals.city[totals.gap < 0].tolist()})
