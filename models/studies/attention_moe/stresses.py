"""[ablation] and [robustness]: the proposed model with a part, or some of its input, taken away."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.forecasters.fit import Fit
from slopecast.models.record.drivers import GROUNDWATER, MAX_RAINFALL, RAINFALL, RESERVOIR
from slopecast.models.studies.plan import OPERATIONAL, RETROSPECTIVE, NotRunError, Subject
from slopecast.models.studies.result import Figure, Result, Table
from slopecast.models.studies.scoring import by_protocol, score_table, significance_table

from .fits import (
    NO_NDVI,
    PROPOSED,
    SEEDS,
    STL_TREND,
    VARIANTS,
    FitLabel,
    TrainedFits,
    all_forecasts,
    ndvi_driver,
    planned_fits,
    rmse_bars,
    rule_forecasts,
)
from .protocols import Drivers, splits

HYDROLOGY = (RAINFALL, MAX_RAINFALL, RESERVOIR, GROUNDWATER)
# The share of values that is missing, and by how many periods the rest is late.
FAULTS = {
    "none": (0.0, 0),
    "10% missing": (0.1, 0),
    "20% missing": (0.2, 0),
    "late": (0.0, 1),
    "10% missing and late": (0.1, 1),
}


def ablation_fits(subject: Subject) -> dict[FitLabel, Fit]:
    """The whole model, the TCN, and each variant that the record allows."""
    both = splits(subject.record)
    left_out = {STL_TREND} if ndvi_driver(both[OPERATIONAL]) else {STL_TREND, "without_ndvi"}
    variants = [name for name in VARIANTS if name not in left_out]
    planned = planned_fits(subject, (PROPOSED, *variants, "tcn"))
    weekly = both[RETROSPECTIVE].truth
    if len(weekly) >= 2 * weekly.periods_per_year:
        label = FitLabel(RETROSPECTIVE, STL_TREND)
        planned[label] = label.fit(subject)
    return planned


def ablation(subject: Subject, fitted: TrainedFits) -> Result:
    """Each variant's error against the whole model's."""
    forecasts = all_forecasts(subject, fitted)
    scored = score_table(forecasts)
    networks = scored.dropna(subset="seed")
    ran = set(networks["model"])
    notes = [
        "Each variant has one seed. Read a difference against the spread in the seeds experiment.",
        "tcn is the single-branch variant.",
        "stl_trend takes its trend from STL over the whole record, so it is retrospective only."
        if STL_TREND in ran
        else "stl_trend was not run: STL needs two years.",
    ]
    if "without_ndvi" not in ran:
        notes.append(f"without_ndvi was not run: {NO_NDVI}.")
    tables = [
        Table("change", "Error against that of the whole model.", _change(networks, "model")),
        significance_table(forecasts, PROPOSED),
    ]
    figure = Figure("rmse", "Error of each variant.", rmse_bars(networks))
    return Result(scored, tables, [figure], notes)


def robustness_fits(subject: Subject) -> dict[FitLabel, Fit]:
    """The proposed model, if the site has any hydrological input to lose."""
    if not set(HYDROLOGY) & set(splits(subject.record)[OPERATIONAL].training.drivers):
        raise NotRunError("This site has no rainfall or water level in the training period.")
    return planned_fits(subject)


def robustness(subject: Subject, fitted: TrainedFits) -> Result:
    """The error of the trained model under each of `FAULTS`."""
    tables = []
    for label, trained in fitted.items():
        predict, split = trained.predictor(), label.split(subject)
        naive = rule_forecasts(split)
        for fault, (missing, delay) in FAULTS.items():
            faulty = split.with_drivers(degraded(split.truth.drivers, missing, delay))
            cases = [label.forecasts(predict, faulty), *naive]
            tables += [table.assign(fault=fault) for table in cases]
    scored = score_table(by_protocol(tables), by=["fault"])
    proposed = scored[scored["model"] == PROPOSED]
    return Result(
        # The rules use no drivers, so once is enough.
        scored[(scored["model"] == PROPOSED) | (scored["fault"] == "none")],
        [Table("change", "Error against that with whole input.", _change(proposed, "fault"))],
        [Figure("rmse", "Error with faulty input.", rmse_bars(proposed, "fault"))],
        [
            "The model is not retrained. A missing value becomes the training mean. Late input is "
            "one period old: a week when retrospective, and a month when operational."
        ],
    )


def degraded(drivers: Drivers, missing: float, delay: int) -> dict[str, Floats]:
    """The hydrological drivers, late by `delay` periods, each with a random share blanked."""
    random = np.random.default_rng(SEEDS[0])
    faulty = {}
    for name in HYDROLOGY:
        if name in drivers:
            late = np.array(pd.Series(drivers[name]).shift(delay))
            late[random.permutation(len(late))[: round(missing * len(late))]] = np.nan
            faulty[name] = late
    return faulty


def _change(scored: pd.DataFrame, label: str) -> pd.DataFrame:
    """Errors as a percentage above those of each protocol's first row."""
    errors = scored[["rmse_mm", "mae_mm"]]
    change = 100 * (errors / errors.groupby(scored["protocol"]).transform("first") - 1)
    change.columns = ["rmse_change_percent", "mae_change_percent"]
    return scored[["protocol", label]].join([errors, change]).reset_index(drop=True)
