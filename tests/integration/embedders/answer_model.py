"""A pydantic model as a task's `answer_schema`."""

import pydantic

from hatchway import Hatchway


class Line(pydantic.BaseModel):
    cents: int


class Bill(pydantic.BaseModel):
    lines: list[Line]

    @pydantic.field_validator("lines")
    @classmethod
    def _has_some(cls, lines):
        assert lines, "a bill needs a line"
        return lines


answers = "{'lines': [{'cents': 'x'}]}", "{'lines': []}", "{'lines': [{'cents': 5}]}"
replies = [*(f"final_answer({answer})" for answer in answers), "Which bill?"]
replies.append(replies[2])
told, checked = [], []


def model(request):
    told.append(request.messages[-1]["content"])
    return replies.pop(0)


with Hatchway(model=model) as hw:
    result = hw.ask("Bill", answer_schema=Bill, check_answer=lambda b: not checked.append(b))
    assert [result.value] == checked == [Bill(lines=[Line(cents=5)])]
    assert "cents" in told[0]
    assert "a bill needs a line" in told[2]
    with hw.conversation(answer_schema=Bill) as talk:
        assert talk.ask("Bill").value is None
        assert talk.ask("That one").value == result.value
print("all checked")
