"""A pydantic model as a task's `answer_schema`. This does not import pydantic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from ._values import encode


class AnswerModel(Protocol):
    @classmethod
    def model_json_schema(cls) -> dict[str, Any]: ...
    @classmethod
    def model_validate_json(cls, json_data: bytes) -> Any: ...


def instance_of(model: type[AnswerModel], answer: object) -> Any:
    return model.model_validate_json(encode(answer, "the answer"))


def take(options: Mapping[str, Any]) -> tuple[type[AnswerModel] | None, dict[str, Any]]:
    """The model, if there is one, and the options with a schema and a check in its place."""
    model, check = options.get("answer_schema"), options.get("check_answer")
    if not isinstance(model, type):
        return None, dict(options)
    if not hasattr(model, "model_validate_json"):
        raise TypeError(f"answer_schema: {model.__name__} is not a pydantic model")
    wanted: type[AnswerModel] = model

    def validate(answer: object) -> object:
        """A model's own validators are not in its schema."""
        instance = instance_of(wanted, answer)
        return check(instance) if check else True

    schema = wanted.model_json_schema()
    return wanted, {**options, "answer_schema": schema, "check_answer": validate}
