"""What the benchmark reports, and how it is shown."""

from __future__ import annotations

import math
import statistics
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Sample:
    count: int
    median_ms: float
    p99_ms: float

    @staticmethod
    def of(seconds: list[float]) -> Sample:
        p99 = sorted(seconds)[math.ceil(0.99 * len(seconds)) - 1]
        return Sample(len(seconds), 1000 * statistics.median(seconds), 1000 * p99)


@dataclass(frozen=True)
class Comparison:
    """Hatchway's time beside a baseline's. The target is the largest ratio of their medians."""

    backend: str
    subject: str
    against: str
    hatchway: Sample
    baseline: Sample
    target: float | None

    @property
    def ratio(self) -> float:
        return self.hatchway.median_ms / self.baseline.median_ms

    @property
    def met(self) -> bool:
        return self.target is None or self.ratio <= self.target

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "ratio": self.ratio, "met": self.met}


@dataclass(frozen=True)
class Reading:
    """One figure and its limit, or in `subject` why there is no figure."""

    backend: str
    subject: str
    value: float | None = None
    limit: float | None = None

    @property
    def met(self) -> bool:
        return self.value is None or self.limit is None or self.value <= self.limit

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "met": self.met}


Figure = Comparison | Reading

ROW = "{:8}{:22}{:>10}{:>10}   {:26}{:>10}{:>10}{:>8}{:>8}  {}"
HEADING = ROW.format(
    "backend",
    "Hatchway",
    "median ms",
    "p99 ms",
    "baseline",
    "median ms",
    "p99 ms",
    "ratio",
    "target",
    "",
)


def _ratio(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" if value >= 0.1 else f"1/{1 / value:.0f}"


def _times(sample: Sample) -> tuple[str, str]:
    return f"{sample.median_ms:.3f}", f"{sample.p99_ms:.3f}"


def line_for(f: Figure) -> str:
    verdict = "" if f.met else "MISSED"
    if isinstance(f, Reading):
        style = "," if isinstance(f.value, int) else ".4g"
        value = "" if f.value is None else f": {f.value:{style}}"
        limit = "" if f.limit is None else f" (at most {f.limit:.4g})"
        return f"{f.backend:8}{f.subject}{value}{limit}  {verdict}".rstrip()
    sides = f.subject, *_times(f.hatchway), f.against, *_times(f.baseline)
    return ROW.format(f.backend, *sides, _ratio(f.ratio), _ratio(f.target), verdict).rstrip()
