"""An agent gives the same under both executors. The arguments are the sandbox's packages."""

import datetime
import sys

import pandas as pd
import PIL.Image
import smolagents

from hatchway.smolagents import HatchwayExecutor

DAY = datetime.date(2030, 1, 2)
TABLE = pd.DataFrame({"n": [1.5, None], "at": pd.to_datetime(["2030-01-01", None])}, ["a", "b"])
RED = PIL.Image.new("RGB", (3, 2), "red")


class Script(smolagents.Model):
    def __init__(self, *programs):
        super().__init__()
        self.programs = list(programs)

    def generate(self, messages, **_):
        return smolagents.ChatMessage("assistant", f"<code>\n{self.programs.pop(0)}\n</code>")


@smolagents.tool
def stamp(table: pd.DataFrame, day: datetime.date) -> pd.DataFrame:
    """Add the year.

    Args:
        table: Rows.
        day: Any.
    """
    return table.assign(year=day.year)


@smolagents.tool
def turn(image: PIL.Image.Image) -> PIL.Image.Image:
    """Turn an image.

    Args:
        image: Any.
    """
    return smolagents.AgentImage(image.rotate(90, expand=True))


def run(executor):
    model = Script(
        "stamped = stamp(table, day)",
        "stamped.head(1)",
        "final_answer({'table': stamped, 'day': day, 'data': data + b'!', 'wide': photo.width})",
        "final_answer(turn(photo))",
    )
    given = {"table": TABLE, "day": DAY, "data": b"\0", "photo": smolagents.AgentImage(RED)}
    if not executor:  # which passes the wrapper on, whose size is 0 by 0
        given["photo"] = RED
    options = {"executor": executor, "verbosity_level": -1, "max_steps": 3}
    with smolagents.CodeAgent([stamp, turn], model, **options) as agent:
        answer = agent.run("Stamp.", additional_args=given)
        seen = [step.observations or str(step.error) for step in agent.memory.steps[1:3]]
        return answer, seen, agent.run("Turn.")


local_answer, local_seen, _ = run(None)
answer, seen, image = run(HatchwayExecutor(sandbox={"packages": sys.argv[1:]}))
assert seen == local_seen, (seen, local_seen)
pd.testing.assert_frame_equal(answer.pop("table"), local_answer.pop("table"))
assert answer == local_answer == {"day": DAY, "data": b"\0!", "wide": 3}, answer
assert isinstance(image, smolagents.AgentImage)
assert (image.to_raw().size, image.to_raw().getpixel((0, 0))) == ((2, 3), (255, 0, 0))
print("all checked")
