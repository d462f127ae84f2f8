"""Numbers with more digits than a float holds, such as large amounts of money."""

from __future__ import annotations


class ExactFloat(float):
    """Computes as a float. Printed, or passed on as it is, it has the digits that it came with."""

    __slots__ = ("digits",)
    digits: str

    def __new__(cls, digits: str) -> ExactFloat:
        self = super().__new__(cls, digits)
        self.digits = digits
        return self

    def __repr__(self) -> str:
        return self.digits

    def __reduce__(self) -> tuple[type[ExactFloat], tuple[str]]:
        return ExactFloat, (self.digits,)
