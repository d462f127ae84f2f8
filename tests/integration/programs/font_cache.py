"""Draws a chart, and holds the list of fonts that it used against one that matplotlib makes."""

import io
import logging

messages = []
logger = logging.getLogger("matplotlib.font_manager")
logger.setLevel(logging.INFO)
logger.addFilter(lambda record: messages.append(record.msg))

import matplotlib.pyplot as plt  # noqa: E402
from matplotlib import font_manager  # noqa: E402


def facts(manager):
    listed = {repr(vars(font)) for font in manager.ttflist + manager.afmlist}
    return listed | {repr(item) for item in vars(manager).items() if not item[0].endswith("list")}


plt.title(r"$\sum x^2$", weight="bold")
plt.savefig(io.BytesIO())
plt.close()
used = font_manager.fontManager
final_answer(
    {
        "messages": messages[:],
        "has_fonts": len(used.ttflist) > 0,
        "differences": sorted(facts(used) ^ facts(font_manager.FontManager())),
    }
)
