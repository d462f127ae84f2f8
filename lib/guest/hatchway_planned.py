"""What a call returns while a run is only being planned."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


class PlannedResultError(BaseException):
    """Not an Exception: a program that caught it would plan what it does after a failure."""


class PlannedResult:
    """Stands for a result that does not exist yet. It can be shown, and nothing else."""

    def __init__(self, tool: str, reason: str) -> None:
        self._tool = tool
        self._reason = reason  # the host knows this text again if it comes back in an argument

    def __repr__(self) -> str:
        return f"<{self._tool}: {self._reason}>"

    def __format__(self, _: str) -> str:
        return repr(self)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # pickle, copy and the like probe for optional methods
            raise AttributeError(name)
        refuse(self)


def refuse(result: PlannedResult, *_: object) -> NoReturn:
    raise PlannedResultError(
        f"the call to {result._tool} was only planned, so it has no result yet. Its placeholder "
        "can be printed, but not computed with, tested or passed to a tool; split the program in "
        "two, or run it without --plan"
    )


_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHER_USES = (
    "bool eq ne lt le gt ge hash call len iter reversed contains getitem setitem delitem "
    "neg pos abs invert int float complex index round trunc floor ceil bytes fspath"
)
for _name in (*_ARITHMETIC.split(), *_OTHER_USES.split()):
    setattr(PlannedResult, f"__{_name}__", refuse)
for _name in _ARITHMETIC.split():
    setattr(PlannedResult, f"__r{_name}__", refuse)
