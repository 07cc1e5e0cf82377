"""[interpretation]: the gate's weights, the model's use of NDVI, and the response to rain."""

from dataclasses import replace

import numpy as np
import pandas as pd

from slopecast.models.record.drivers import MAX_RAINFALL, RAINFALL
from slopecast.models.studies.plan import OPERATIONAL, RETROSPECTIVE, Subject
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table, series_by
from slopecast.models.studies.scoring import by_protocol, score_table

from .fits import (
    NO_NDVI,
    PROPOSED,
    TITLES,
    TrainedFits,
    ndvi_driver,
    rule_forecasts,
)
from .protocols import Split, splits, with_centred_drivers
from .responses import best_correlation, lagged_response, strongest_response

NDVI_SHIFTS = (-1.0, -0.5, 0.0, 0.5, 1.0)
PERMUTATIONS = 10
_LONGEST_LAG = {"week": 12, "month": 3}


def interpretation(subject: Subject, fitted: TrainedFits) -> Result:
    """The gate's weights, the lags of movement behind rain and NDVI, and the use of NDVI."""
    both = splits(subject.record)
    weekly = both[RETROSPECTIVE]
    centred = replace(weekly, truth=with_centred_drivers(weekly.truth, subject.record))
    parts = [_branch_weights(subject, fitted), _responses([centred, both[OPERATIONAL]])]
    if ndvi_driver(both[OPERATIONAL]):
        parts.append(_ndvi(subject, fitted))
    else:
        parts.append(Result(notes=[f"The NDVI analyses were not run: {NO_NDVI}."]))
    return Result(
        parts[-1].scores,
        [table for part in parts for table in part.tables],
        [figure for part in parts for figure in part.figures],
        [note for part in parts for note in part.notes],
    )


def _branch_weights(subject: Subject, fitted: TrainedFits) -> Result:
    tables, panels = [], []
    for label, trained in fitted.items():
        split, forecaster = label.split(subject), trained.fit.model.build()
        explained = forecaster.explain(trained.weights, split.history_at(split.origins[-1]))
        tested = explained[explained["date"] >= split.training.dates[-1]]
        weights = tested.rename(columns={"date": "origin", "part": "branch", "value": "weight"})
        tables.append(weights[["origin", "branch", "weight"]].assign(protocol=label.protocol))
        layers = series_by(weights, "branch", "origin", "weight", "stack")
        panels.append(Panel(TITLES[label.protocol], "Weight", layers))
    table = pd.concat(tables, ignore_index=True)
    summary = table.assign(chosen=table["weight"] > 0).groupby(["protocol", "branch"], sort=False)
    means = summary.agg(mean_weight=("weight", "mean"), share_chosen=("chosen", "mean"))
    return Result(
        tables=[
            Table("mean_weights", "The gate over the test period.", means.reset_index()),
            Table("weights", "The gate at each origin.", table, shown=False),
        ],
        figures=[Figure("weights", "The gate's weights over the test period.", panels)],
        notes=["Branch weights describe the network, and responses are associations, not causes."],
    )


def _responses(both: list[Split]) -> Result:
    curves, rain, ndvi, panels = [], [], [], []
    for split in both:
        truth, lines = split.truth, []
        for driver in (RAINFALL, MAX_RAINFALL, ndvi_driver(split)):
            if driver is None or driver not in truth.drivers:
                continue
            labels = {"protocol": split.protocol, "driver": driver, "lag_unit": truth.step}
            lags = _LONGEST_LAG[truth.step]
            curve = lagged_response(truth.drivers[driver], truth.increments_mm[:, 0], lags)
            curves.append(curve.assign(**labels))
            if driver == ndvi_driver(split):
                ndvi.append(labels | best_correlation(curve))
                continue
            rain.append(labels | strongest_response(curve))
            lines.append(Series(driver, curve["lag"].to_numpy(), curve["response_mm"].to_numpy()))
        if lines:
            usual = Series("any period", lines[0].x, curves[-1]["usual_mm"].to_numpy(), "reference")
            title, unit = split.protocol.capitalize(), f"Lag ({truth.step}s)"
            panels.append(Panel(title, "Mean increment (mm)", [*lines, usual], unit))
    rain_caption = (
        "Movement after the wettest fifth of periods, over the whole record. The window is the "
        "run of lags with more than half of the strongest excess over the usual increment."
    )
    ndvi_caption = "The lag at which NDVI correlates most strongly with the increment."
    tables = [
        Table("rain_response", rain_caption, pd.DataFrame(rain)),
        Table("ndvi_lag", ndvi_caption, pd.DataFrame(ndvi)),
        Table("lags", "Every lag.", pd.concat(curves or [pd.DataFrame()]), shown=False),
    ]
    return Result(
        tables=[table for table in tables if len(table.rows)],
        figures=[Figure("rain", "Movement after heavy rain, by lag.", panels)] if panels else [],
        notes=[
            f"The response to {driver} was not run: this site has no {source}."
            for driver, source in ((RAINFALL, "rainfall"), (MAX_RAINFALL, "daily rainfall"))
            if driver not in both[0].truth.drivers
        ],
    )


def _ndvi(subject: Subject, fitted: TrainedFits) -> Result:
    shifted, effects, importances = [], [], []
    for label, trained in fitted.items():
        predict, split = trained.predictor(), label.split(subject)
        name = str(ndvi_driver(split))
        ndvi, spread = split.truth.drivers[name], np.nanstd(split.training.drivers[name])
        usual = label.forecasts(predict, split)
        for shift in NDVI_SHIFTS:
            cases = label.forecasts(predict, split.with_drivers({name: ndvi + shift * spread}))
            shifted += [table.assign(ndvi_shift=shift) for table in (cases, *rule_forecasts(split))]
            moved_mm = (cases["forecast_mm"] - usual["forecast_mm"]).mean()
            effects.append((label.protocol, shift, _rmse_mm(cases), moved_mm))
        random = np.random.default_rng(label.seed)
        shuffles = [
            split.with_drivers({name: random.permutation(ndvi)}) for _ in range(PERMUTATIONS)
        ]
        rises_mm = np.array([_rmse_mm(label.forecasts(predict, other)) for other in shuffles])
        rises_mm -= _rmse_mm(usual)
        rises_percent = 100 * rises_mm / _rmse_mm(usual)
        importances.append(
            {
                "protocol": label.protocol,
                "mean_rise_mm": rises_mm.mean(),
                "std_rise_mm": rises_mm.std(ddof=1),
                "mean_rise_percent": rises_percent.mean(),
                "std_rise_percent": rises_percent.std(ddof=1),
            }
        )
    scored = score_table(by_protocol(shifted), by=["ndvi_shift"])
    effect = pd.DataFrame(effects, columns=["protocol", "ndvi_shift", "rmse_mm", "mean_change_mm"])
    panels = [
        Panel(
            TITLES[protocol],
            "RMSE (mm)",
            [Series(PROPOSED, rows["ndvi_shift"].to_numpy(), rows["rmse_mm"].to_numpy())],
            "Shift of NDVI (standard deviations)",
        )
        for protocol, rows in effect.groupby("protocol", sort=False)
    ]
    shift_caption = "NDVI shifted, in standard deviations: the error, and how the forecasts move."
    shuffle_caption = f"How far the RMSE rises when NDVI is shuffled, over {PERMUTATIONS} shuffles."
    return Result(
        scored[(scored["model"] == PROPOSED) | (scored["ndvi_shift"] == 0)],
        [
            Table("ndvi_perturbation", shift_caption, effect),
            Table("ndvi_permutation", shuffle_caption, pd.DataFrame(importances)),
        ],
        [Figure("ndvi", "Error when NDVI is shifted.", panels)],
    )


def _rmse_mm(cases: pd.DataFrame) -> float:
    return float(score_table(cases)["rmse_mm"].item())
