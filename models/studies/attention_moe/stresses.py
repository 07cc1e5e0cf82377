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
# One mask blanks only a few of the test months, so each share is tried with many.
_MASKS, _QUICK_MASKS = 20, 3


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
        Table("change", "Error against that of the whole model.", _change(networks, ["model"])),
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
    """The error of the trained model under each of `FAULTS`, over many random masks."""
    tables, masks = [], _QUICK_MASKS if subject.quick else _MASKS
    for label, trained in fitted.items():
        predict, split = trained.predictor(), label.split(subject)
        naive = rule_forecasts(split)
        for fault, (missing, delay) in FAULTS.items():
            for mask in range(masks if missing else 1):
                faulty = split.with_drivers(degraded(split.truth.drivers, missing, delay, mask))
                cases = [label.forecasts(predict, faulty), *naive]
                tables += [table.assign(fault=fault, mask=mask) for table in cases]
    by_mask = score_table(by_protocol(tables), by=["fault", "mask"])
    # The rules use no drivers, so once is enough.
    by_mask = by_mask[(by_mask["model"] == PROPOSED) | (by_mask["fault"] == "none")]
    groups = by_mask.drop(columns="mask").groupby(
        ["protocol", "fault", "model", "seed", "cases"], sort=False, dropna=False, as_index=False
    )
    changes = _change(by_mask[by_mask["model"] == PROPOSED], ["fault", "mask"])
    summary = changes.groupby(["protocol", "fault"], sort=False, as_index=False).agg(
        masks=("mask", "size"),
        rmse_mm=("rmse_mm", "mean"),
        mae_mm=("mae_mm", "mean"),
        rmse_change_percent=("rmse_change_percent", "mean"),
        least_rmse_change_percent=("rmse_change_percent", "min"),
        most_rmse_change_percent=("rmse_change_percent", "max"),
        mae_change_percent=("mae_change_percent", "mean"),
    )
    return Result(
        groups.mean(),
        [
            Table("change", "Error against that with whole input, over the masks.", summary),
            Table("masks", "The error under each mask.", changes, shown=False),
        ],
        [Figure("rmse", "Mean error with faulty input.", rmse_bars(changes, "fault"))],
        [
            f"The model is not retrained. Missing values are drawn {masks} times, and scores are "
            "means over those masks. A missing value becomes the training mean. Late input is "
            "one period old: a week when retrospective, and a month when operational."
        ],
    )


def degraded(drivers: Drivers, missing: float, delay: int, mask: int) -> dict[str, Floats]:
    """The hydrological drivers, late by `delay` periods, each with a share blanked.

    `mask` seeds the choice of the blanks.
    """
    random = np.random.default_rng(mask)
    faulty = {}
    for name in HYDROLOGY:
        if name in drivers:
            late = np.array(pd.Series(drivers[name]).shift(delay))
            late[random.permutation(len(late))[: round(missing * len(late))]] = np.nan
            faulty[name] = late
    return faulty


def _change(scored: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Errors as a percentage above those of each protocol's first row."""
    errors = scored[["rmse_mm", "mae_mm"]]
    change = 100 * (errors / errors.groupby(scored["protocol"]).transform("first") - 1)
    change.columns = ["rmse_change_percent", "mae_change_percent"]
    return scored[["protocol", *labels]].join([errors, change]).reset_index(drop=True)
