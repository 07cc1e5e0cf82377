"""[comparison] and [complexity]: the proposed model against the baselines."""

from dataclasses import replace

import pandas as pd

from slopecast.models.forecasters.network_windows import NETWORK, WindowForecaster
from slopecast.models.networks.samples import unprefixed
from slopecast.models.networks.trainer import EPOCHS, count_parameters, infer
from slopecast.models.studies.plan import OPERATIONAL, RETROSPECTIVE, Subject
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table
from slopecast.models.studies.scoring import (
    by_protocol,
    look_ahead_table,
    score_table,
    significance_table,
)

from .fits import (
    NO_NDVI,
    PROPOSED,
    TITLES,
    TrainedFits,
    all_forecasts,
    ndvi_driver,
    rmse_bars,
    rule_forecasts,
)
from .protocols import splits, without_look_ahead

NETWORKS = (PROPOSED, "lstm", "gru", "tcn", "transformer", "informer", "autoformer")
_DRAWN = (PROPOSED, "transformer", "last_increment")
_TIMINGS = 5


def comparison(subject: Subject, fitted: TrainedFits) -> Result:
    """Every model's one-step error, and how much of the paper's accuracy is look-ahead."""
    forecasts = all_forecasts(subject, fitted)
    scored = score_table(forecasts)
    caption = (
        "The paper's error beside that of a real forecast of a real reading. The first is a week "
        "ahead and the second a month, so this share holds the longer lead as well as look-ahead."
    )
    tables = [
        _look_ahead(subject, fitted, scored),
        replace(look_ahead_table(scored), name="protocols", caption=caption),
        significance_table(forecasts, PROPOSED),
        Table("forecasts", "Every test forecast.", forecasts, shown=False),
    ]
    figures = [
        Figure("forecasts", "Measured and forecast displacement.", _test_panels(forecasts)),
        Figure("rmse", "One-step error. The panels' scales differ.", rmse_bars(scored)),
    ]
    notes = [
        f"The lowest {protocol} RMSE is that of {best.model}, {best.rmse_mm:.2f} mm over "
        f"{best.cases} cases."
        for protocol, rows in scored.dropna(subset="rmse_mm").groupby("protocol", sort=False)
        for best in rows.nsmallest(1, "rmse_mm").itertuples()
    ]
    if not ndvi_driver(splits(subject.record)[OPERATIONAL]):
        notes.append(f"Every network ran without NDVI: {NO_NDVI}.")
    return Result(scored, tables, figures, notes)


def _look_ahead(subject: Subject, fitted: TrainedFits, scored: pd.DataFrame) -> Table:
    blind = without_look_ahead(splits(subject.record)[RETROSPECTIVE], subject.record)
    forecasts = [
        label.forecasts(trained.predictor(), blind)
        for label, trained in fitted.items()
        if label.protocol == RETROSPECTIVE
    ]
    without = score_table(by_protocol(forecasts + rule_forecasts(blind))).set_index("model")
    with_it = scored[scored["protocol"] == RETROSPECTIVE].set_index("model")
    rows = pd.DataFrame(
        {
            "retrospective_rmse_mm": with_it["rmse_mm"],
            "without_look_ahead_rmse_mm": without["rmse_mm"],
            "look_ahead_share": 1 - with_it["rmse_mm"] / without["rmse_mm"],
        }
    )
    caption = (
        "Look-ahead alone. The fits, weeks and targets are the paper's, but each origin's inputs "
        "are interpolated from the readings taken by then. The share is the part of that error "
        "which disappears when the inputs may hold the next reading."
    )
    return Table("look_ahead", caption, rows.reset_index())


def _test_panels(forecasts: pd.DataFrame) -> list[Panel]:
    levels, errors = [], []
    for protocol, rows in forecasts.groupby("protocol", sort=False):
        drawn = [rows[rows["model"] == model] for model in _DRAWN]
        dates, observed = drawn[0]["date"].to_numpy(), drawn[0]["observed_mm"].to_numpy()
        paths = dict(zip(_DRAWN, (cases["forecast_mm"].to_numpy() for cases in drawn), strict=True))
        lines = [Series(model, dates, path) for model, path in paths.items()]
        measured = Series("measured", dates, observed, "observed")
        levels.append(Panel(TITLES[protocol], "Displacement (mm)", [*lines, measured]))
        misses = [Series(model, dates, path - observed) for model, path in paths.items()]
        errors.append(Panel("Forecast less measured", "Error (mm)", misses))
    return levels + errors


def complexity(subject: Subject, fitted: TrainedFits) -> Result:
    """Each network's parameters, size, training time and inference time."""
    rows = []
    for label, trained in fitted.items():
        weights, forecaster, split = (
            trained.weights,
            trained.fit.model.build(),
            label.split(subject),
        )
        assert isinstance(forecaster, WindowForecaster)
        model = forecaster.restore(weights)
        inputs, _ = model.inputs(split.truth, len(split.origins))
        timings = []
        for _ in range(_TIMINGS):
            start = subject.clock()
            infer(model.network, inputs)
            timings.append(subject.clock() - start)
        epochs = unprefixed(NETWORK, weights)[EPOCHS].item()
        rows.append(
            {
                "protocol": label.protocol,
                "model": label.model,
                "parameters": count_parameters(model.network),
                "size_mb": sum(array.nbytes for array in weights.values()) / 2**20,
                "epochs": epochs,
                "training_s": trained.seconds,
                "epoch_s": trained.seconds / epochs,
                "inference_ms_per_sample": 1000 * min(timings) / len(inputs),
            }
        )
    caption = (
        "Training time is that of the stored fit, on the worker that made it. Fits that a GPU "
        "trained as one stack share its time equally. Inference is the "
        f"best of {_TIMINGS} passes over the test period as one batch, in float32 on one CPU core."
    )
    return Result(tables=[Table("cost", caption, pd.DataFrame(rows))])
