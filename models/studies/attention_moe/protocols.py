"""The two ways to split a station's record: the paper's, and that of a real forecast."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator

from slopecast.models.arrays import Dates, Floats
from slopecast.models.decomposition.ewma import ewma_trend
from slopecast.models.decomposition.stl import stl
from slopecast.models.forecasters.base import Predictor
from slopecast.models.networks.inputs import FLUCTUATION, TREND_INCREMENT, trend_span
from slopecast.models.record.drivers import LATEST_NDVI, NDVI
from slopecast.models.record.history import History
from slopecast.models.record.periods import day_number, period_days, period_end, period_number
from slopecast.models.record.record import Record
from slopecast.models.studies.plan import OPERATIONAL, RETROSPECTIVE, NotRunError, Protocol
from slopecast.models.studies.scoring import rolling_forecasts

TRAINING_FRACTION = 0.8
_LEAST_TRAINING_READINGS = 14
_LEAST_TEST_READINGS = 2

Drivers = Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Split:
    """A training period, and the test period after it."""

    protocol: Protocol
    # The whole series, against which forecasts are scored.
    truth: History
    # What a model sees at an origin, which is an index into `truth`.
    history_at: Callable[[int], History]
    training_periods: int

    @property
    def training(self) -> History:
        """The history that the models are fitted on."""
        return self.history_at(self.training_periods - 1)

    @property
    def origins(self) -> range:
        """The period before each one of the test."""
        return range(self.training_periods - 1, len(self.truth) - 1)

    def forecasts(self, predict: Predictor, model: str, seed: int | None = None) -> pd.DataFrame:
        """One step ahead, to each period of the test."""
        table = rolling_forecasts(predict, self.history_at, self.origins, self.truth)
        return table.assign(protocol=self.protocol, model=model, seed=seed)

    def with_drivers(self, changed: Drivers) -> Self:
        """The same split, with these whole series in place of the drivers of their names."""

        def history_at(origin: int) -> History:
            history = self.history_at(origin)
            known = {name: values[: origin + 1] for name, values in changed.items()}
            return replace(history, drivers={**history.drivers, **known})

        return replace(self, history_at=history_at)


def splits(record: Record, fraction: float = TRAINING_FRACTION) -> dict[Protocol, Split]:
    """Both protocols, which test on the same dates."""
    levels = record.at(-1).displacement_mm if len(record) else np.zeros((0, 1))
    read = np.isfinite(levels).sum(axis=1) > 0
    weeks = _weeks(record.dates[read]) if read.any() else record.dates
    training_weeks = int(fraction * len(weeks))
    months = int(np.sum(record.dates <= weeks[training_weeks - 1])) if training_weeks else 0
    before, after = int(read[:months].sum()), int(read[months:].sum())
    if before < _LEAST_TRAINING_READINGS or after < _LEAST_TEST_READINGS:
        raise NotRunError(
            f"It needs {_LEAST_TRAINING_READINGS} months with a reading in the first "
            f"{fraction:.0%} of the record and {_LEAST_TEST_READINGS} after it. "
            f"This station has {before} and {after}."
        )
    weekly = _interpolated(_in_hindsight(record), weeks)
    subsets = np.split(weekly.displacement_mm, [training_weeks])
    trends = [ewma_trend(subset, trend_span(weekly)) for subset in subsets]
    return {
        RETROSPECTIVE: _retrospective(weekly, trends, training_weeks),
        OPERATIONAL: Split(OPERATIONAL, record.at(-1), record.at, months),
    }


def with_stl_trend(retrospective: Split) -> Split:
    """The paper's likely first choice. It needs two years, so it runs over the whole record."""
    weekly = retrospective.truth
    trend = stl(weekly.displacement_mm[:, 0], weekly.periods_per_year).trend
    return _retrospective(weekly, [trend[:, None]], retrospective.training_periods)


def without_look_ahead(retrospective: Split, record: Record) -> Split:
    """The paper's weeks and targets, but each origin's inputs come from earlier readings alone."""

    def history_at(origin: int) -> History:
        weeks = retrospective.truth.dates[: origin + 1]
        known = record.at(int(np.sum(record.dates <= weeks[-1])) - 1)
        weekly = _interpolated(known, weeks)
        # Both series end at their last reading, so they differ if an offset came in between.
        shift_mm = retrospective.truth.displacement_mm[0] - weekly.displacement_mm[0]
        return replace(weekly, displacement_mm=weekly.displacement_mm + shift_mm)

    return replace(retrospective, history_at=history_at)


def with_centred_drivers(weekly: History, record: Record) -> History:
    """The retrospective weeks, with drivers that stand at the middle of their months.

    The protocol puts a month's rain at its end, though it fell half a month earlier on average.
    A week's movement centres on the week's middle. A lag between the two would be 12 days short.
    """
    monthly = _in_hindsight(record)
    month_middles = day_number(monthly.dates) - period_days(monthly.dates, "month") / 2
    week_middles = day_number(weekly.dates) - period_days(weekly.dates, "week") / 2
    return replace(weekly, drivers=_resampled(monthly.drivers, month_middles, week_middles))


def _in_hindsight(record: Record) -> History:
    """The whole record, with each month's NDVI in place of the latest that had been published."""
    monthly = record.at(-1)
    drivers = {name: values for name, values in monthly.drivers.items() if name != LATEST_NDVI}
    if LATEST_NDVI in monthly.drivers and NDVI in record.drivers:
        drivers[NDVI] = record.drivers[NDVI].to_numpy()
    return replace(monthly, drivers=drivers)


def _retrospective(weekly: History, trends: list[Floats], training_weeks: int) -> Split:
    """`trends` are consecutive pieces. The jump from one to the next is not movement."""
    increments = [np.diff(trend, axis=0, prepend=trend[:1]) for trend in trends]
    precomputed = {
        FLUCTUATION: weekly.displacement_mm - np.concatenate(trends),
        TREND_INCREMENT: np.concatenate(increments),
    }
    truth = replace(weekly, precomputed=precomputed)
    return Split(RETROSPECTIVE, truth, lambda origin: truth[: origin + 1], training_weeks)


def _weeks(months: Dates) -> Dates:
    """The Sundays from the first month's end to the last's."""
    first, last = period_number(months[[0, -1]] + np.array([0, 1]), "week")
    return period_end(np.arange(first, last), "week")


def _interpolated(monthly: History, weeks: Dates) -> History:
    """PCHIP through each month's end. Displacement is unknown after its last reading."""
    days, week_days = day_number(monthly.dates), day_number(weeks)
    read = np.isfinite(monthly.displacement_mm[:, 0])
    curve = PchipInterpolator(days[read], monthly.continuous_mm[read, 0], extrapolate=False)
    drivers = _resampled(monthly.drivers, days, week_days)
    return History.regular("week", weeks, {monthly.stations[0]: curve(week_days)}, drivers)


def _resampled(drivers: Drivers, days: Floats, new_days: Floats) -> Drivers:
    """PCHIP through the drivers' values on `days`. A gap holds the value before it."""
    inside = new_days.clip(days[0], days[-1])
    return {
        name: PchipInterpolator(days, pd.Series(values).ffill().bfill())(inside)
        for name, values in sorted(drivers.items())
    }
