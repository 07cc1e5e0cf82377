"""What is expected of a table, as data: a measure for each row, its bounds, and what to say."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from slopecast.models.findings import Finding, Severity

# A message, with the station and the date that it concerns.
Remark = tuple[str, str | None, datetime | None]

MOST_FINDINGS = 10


@dataclass(frozen=True)
class Expectation:
    """Each measure lies within the bounds, or is NaN. `remark` is given a position that fails."""

    name: str
    check: str
    severity: Severity
    measures: np.ndarray
    remark: Callable[[int], Remark]
    bounds: tuple[float, float] = (0, 0)

    def findings(self, source: str) -> list[Finding]:
        """The newest few failures, which matter most, and a count of the others."""
        low, high = self.bounds
        failed = np.flatnonzero((self.measures < low) | (self.measures > high))
        remarks = [self.remark(position) for position in failed[-MOST_FINDINGS:].tolist()]
        if (others := len(failed) - len(remarks)) > 0:
            first = self.remark(int(failed[0]))[0]
            remarks.append((f"{others:,} more like these. The first: {first}", None, None))
        return [Finding(source, self.check, self.severity, *remark) for remark in remarks]


def when(date: datetime) -> str:
    return f"{pd.Timestamp(date).floor('s')}".removesuffix(" 00:00:00")
