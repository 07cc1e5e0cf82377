"""The schema of each published table. docs/tables.md is generated from these."""

from slopecast.models.alerts.levels import LEVELS, RAISED
from slopecast.models.record.drivers import DRIVERS, LATEST_NDVI, MAX_RAINFALL

from .schema import Column, Schema

_STATION = {"station": Column("text", "The station's name.")}
_MODEL = {"model": Column("text", "A model's name. `issued` is the operational forecast.")}
_PERIOD = {"date": Column("time", "The last day of the period.")}
_HORIZON = {"horizon": Column("integer", "How far the forecast looks ahead.", "periods")}
_LEVEL = {"level": Column("text", f"One of {', '.join(f'`{level}`' for level in LEVELS)}.")}
_ORIGIN_AND_TARGET = {
    "origin": Column("time", "The last day of the last period that the forecast knew."),
    **_HORIZON,
    "date": Column("time", "The last day of the period that is forecast."),
    "displacement_mm": Column("number", "The forecast of cumulative displacement.", "mm"),
}
_OBSERVED = Column(
    "number",
    "The reading of `date`. It is blank if there is none, or if an instrument's offset lies "
    "between it and the reading that the forecast started from.",
    "mm",
)
_ERRORS = {
    "cases": Column("integer", "How many forecasts were scored."),
    "rmse_mm": Column("number", "The root mean squared error.", "mm"),
    "mae_mm": Column("number", "The mean absolute error.", "mm"),
    "r2": Column("number", "R² of cumulative displacement. It is near 1 on any moving slope."),
    "skill": Column("number", "1 − RMSE / the RMSE of `no_change` on the same cases."),
}
_FAILURE_WINDOW = {
    "failure_earliest": Column("time", "When the failure window opens."),
    "failure_likeliest": Column("time", "The likeliest time of failure, if the run-up goes on."),
    "failure_latest": Column("time", "When the window closes. It is blank if it is open-ended."),
}
_FORECAST = {
    **_STATION,
    **_MODEL,
    **_ORIGIN_AND_TARGET,
    **{
        f"{side}_{percent}_mm": Column("number", f"The {percent}% range's {side} bound.", "mm")
        for percent in (80, 95)
        for side in ("lower", "upper")
    },
}
_METRICS = {**_STATION, **_MODEL, **_HORIZON, **_ERRORS} | {
    f"coverage_{percent}": Column("number", f"The share of readings in the {percent}% range.")
    for percent in (80, 95)
}

SCHEMAS = {
    "readings": Schema(
        "Every displacement reading, with the verdict on it. `prepare` and `refresh` write it.",
        {
            "date": Column("time", "When it was read, on the site's clock."),
            **_STATION,
            "displacement_mm": Column("number", "Cumulative displacement.", "mm"),
            **{
                f"{axis}_mm": Column("number", f"Movement {axis}, where it is read.", "mm", True)
                for axis in ("east", "north", "up")
            },
            "status": Column("text", "`accepted`, or why the reading is not used."),
            "accepted_from": Column("time", "When it began to count. It is blank if it never did."),
            "accepted_until": Column("time", "When later readings overturned it, if they did."),
            "after_offset": Column("boolean", "The instrument shifted since the reading before."),
            "usual_interval_days": Column(
                "number", "The usual time between readings then.", "days"
            ),
        },
    ),
    "findings": Schema(
        "What the run has to say of the data, the gravest first. `prepare` and `refresh` write it.",
        {
            "source": Column("text", "The source, or the stage, that it concerns."),
            "check": Column("text", "The kind of finding."),
            "severity": Column(
                "text",
                "`error` for a source that the run did without, `warning` for what may affect the "
                "results, or `note`.",
            ),
            "message": Column("text", "The place, the fault and any remedy."),
            "station": Column("text", "The station that it concerns, if it is one."),
            "date": Column("time", "The time that it concerns, if it is one."),
        },
    ),
    "checks": Schema(
        "Each expectation that a source was checked against. `prepare` and `refresh` write it.",
        {
            "source": Column("text", "The source that was checked."),
            "expectation": Column("text", "What was expected of it."),
            "success": Column("boolean", "The expectation held."),
            "unexpected_count": Column("integer", "How many values did not meet it."),
        },
    ),
    "ndvi": Schema(
        "Monthly NDVI over the landslide, for a site with `[ndvi]`. `prepare` and "
        "`refresh` write it.",
        {
            "date": Column("time", "The last day of the month."),
            "ndvi": Column("number", "The mean over the region of interest."),
            "valid_fraction": Column("number", "The share of the region that had usable pixels."),
            "available_on": Column("time", "The day from which the value could have been known."),
            "sensor": Column("text", "Such as `MODIS` or `Sentinel-2`. Blank where `ndvi` is."),
        },
    ),
    "aligned": Schema(
        "The record in closed periods, from each station's first accepted reading to its last. "
        "`prepare` and `refresh` write it.",
        {
            **_PERIOD,
            **_STATION,
            "displacement_mm": Column("number", "The period's last accepted reading.", "mm"),
            "reading_time": Column("time", "When that reading was taken."),
            **{
                driver.column: Column(
                    "number",
                    f"The period's {'total' if driver.kind == 'amount' else 'mean'} "
                    f"{driver.label}, for a site with `[{driver.name}]`.",
                    driver.unit,
                    True,
                )
                for driver in DRIVERS
            },
            MAX_RAINFALL: Column("number", "The rain of the period's wettest day.", "mm", True),
            "ndvi": Column(
                "number", "The month's own NDVI, which is published later.", optional=True
            ),
            LATEST_NDVI: Column(
                "number", "The newest NDVI published by then, which forecasts use.", optional=True
            ),
        },
    ),
    "components": Schema(
        "Displacement split into three parts with hindsight, so no forecast uses it. `prepare` and "
        "`refresh` write it.",
        {
            **_PERIOD,
            **_STATION,
            "method": Column("text", "The method of decomposition."),
            **{
                f"{part}_mm": Column("number", f"The {part} part.", "mm")
                for part in ("trend", "periodic", "random")
            },
        },
    ),
    "alerts": Schema(
        "The [level](alerts.md) of each station in each period. `refresh` writes it.",
        {
            **_PERIOD,
            **_STATION,
            **_LEVEL,
            "reason": Column("text", "Why the station has that level."),
            "rule": Column("text", "The rule that gave the level."),
            "level_time": Column("time", "The time of the reading that gave the level."),
            "reading_time": Column("time", "The time of the station's newest reading by then."),
            "displacement_mm": Column("number", "The displacement at that reading.", "mm"),
            "after_offset": Column("boolean", "An instrument's offset was accepted in the period."),
            "velocity_mm_per_day": Column("number", "The velocity over `window_days`.", "mm/day"),
            "window_days": Column("number", "The span that the velocity is taken over.", "days"),
            "velocity_class": Column("text", "The class of that velocity, such as `very slow`."),
            "tangential_angle_deg": Column("number", "It is 45° in steady creep.", "degrees"),
            "direction_deg": Column(
                "number", "The movement's bearing, given components.", "degrees"
            ),
            "plunge_deg": Column("number", "Its dip below the horizontal.", "degrees"),
            "turned_deg": Column(
                "number", "How far it has turned from its past course.", "degrees"
            ),
            "noise_mm": Column("number", "Movement up to this counts as noise.", "mm"),
            **{
                f"{level}_mm_per_day": Column("number", f"The threshold of `{level}`.", "mm/day")
                for level in RAISED
            },
            **_FAILURE_WINDOW,
            "stale_from": Column("time", "When the station is overdue, unless it is read again."),
            "last_level": Column("text", "The latest level that was not `unknown`."),
            "beyond_forecast_mm": Column(
                "number", "Movement beyond the 95% range. The forecast adds it.", "mm", True
            ),
            **{
                f"{level}_probability": Column(
                    "number",
                    f"The chance of passing the `{level}` threshold. The forecast adds it.",
                    optional=True,
                )
                for level in RAISED
            },
        },
    ),
    "site_alerts": Schema(
        "The site's level in each period. `refresh` writes it.",
        {**_PERIOD, **_LEVEL, "reason": Column("text", "Why the site has that level.")},
    ),
    "failure_windows": Schema(
        "The rows of `alerts` whose readings point to a time of failure. `refresh` writes it.",
        {
            **_PERIOD,
            **_STATION,
            **_LEVEL,
            "reading_time": Column("time", "The time of the newest reading by then."),
        }
        | _FAILURE_WINDOW,
    ),
    "acknowledgements": Schema(
        "People's [decisions](notifications.md#acknowledging-a-level) on raised levels, oldest "
        "first. `acknowledge` writes it.",
        {
            **_STATION,
            "level": Column("text", "The level that was acknowledged."),
            "by": Column("text", "Who decided."),
            "note": Column("text", "Why."),
            "acknowledged_at": Column("time", "When, in UTC."),
            "stand_down": Column("boolean", "The level was lowered until new evidence raises it."),
            "reading_time": Column("time", "The time of the station's newest reading then."),
            "displacement_mm": Column("number", "The displacement at that reading.", "mm"),
        },
    ),
    "forecast": Schema(
        "Each model's [forecast](forecast.md) from the latest origin. `refresh` writes it.",
        _FORECAST,
    ),
    "backtest": Schema(
        "Each model's forecasts from every origin. A trained model has none before its first fit, "
        "so use `--first-origin` to compare models on the same cases. `backtest` and `refresh` "
        "write it.",
        {
            **_FORECAST,
            "observed_mm": _OBSERVED,
            "origin_mm": Column(
                "number", "The last reading that was accepted at the origin.", "mm"
            ),
        },
    ),
    "metrics": Schema(
        "The scores of `backtest`. `backtest` and `refresh` write it.",
        _METRICS,
    ),
    "weights": Schema(
        "The members' weights in `issued` at the latest origin. `refresh` writes it.",
        {**_STATION, **_MODEL, **_HORIZON, "weight": Column("number", "The member's share of 1.")},
    ),
    "explanations": Schema(
        "What models attribute the movement to, which is not proof of a cause. `refresh` "
        "writes it.",
        {
            **_MODEL,
            **_PERIOD,
            **_STATION,
            "part": Column("text", "A driver for `response`, or a branch for `attention_moe`."),
            "value": Column("number", "The driver's contribution, or the branch's weight."),
            "unit": Column("text", "The unit of `value`."),
        },
    ),
    "scenarios": Schema(
        "The issued forecast under [other drivers](forecast.md#scenarios). `refresh` writes it.",
        {
            **_STATION,
            "scenario": Column("text", "The scenario's name."),
            **_ORIGIN_AND_TARGET,
            "outside_training": Column(
                "boolean", "Its drivers go beyond any that the model has seen."
            ),
            "note": Column("text", "How they do."),
        },
    ),
    "verification": Schema(
        "Every forecast that was really issued, beside its outcome. `refresh` writes it.",
        {
            **_FORECAST,
            "issued_at": Column("time", "When it was issued, in UTC."),
            "revision": Column(
                "integer", "It counts the forecasts issued for this origin, from 1."
            ),
            "observed_mm": _OBSERVED,
            "no_change_mm": Column("number", "The reading that the forecast started from.", "mm"),
        },
    ),
    "verification_metrics": Schema(
        "The scores of each origin's last revision in `verification`. `refresh` writes it.",
        _METRICS,
    ),
    "study": Schema(
        "The scores of the [papers' experiments](papers.md). `study` writes it, and also each "
        "experiment's own tables, whose names begin with `study_` and which its report describes.",
        {
            "paper": Column("text", "The paper whose experiment it is."),
            "experiment": Column("text", "The experiment's name."),
            "protocol": Column("text", "`retrospective`, as in the paper, or `operational`."),
            **_STATION,
            "model": Column("text", "The model or the variant that was scored."),
            "seed": Column("integer", "The seed of its training. It is blank for a rule."),
            **_ERRORS,
            "setting": Column("text", "What else the experiment varied, as `name=value`."),
            "quick": Column("boolean", "It was run with small networks, by `--quick`."),
        },
    ),
}
