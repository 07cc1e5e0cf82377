"""The bulletin's figures and tables. None of them depends on the wall clock."""

import json
from typing import Any

import pandas as pd

from slopecast.models.alerts.levels import LEVELS, RAISED, THRESHOLD_COLUMNS
from slopecast.models.evaluation.scoring import metrics_table
from slopecast.models.findings import unused_readings
from slopecast.models.forecasters.registry import ISSUED
from slopecast.models.record.drivers import DRIVER_BY_COLUMN
from slopecast.storage.addresses import shown
from slopecast.tasks.reports.wording import (
    BLANK,
    Table,
    chance,
    day,
    label,
    millimetres,
    moment,
    number,
    percent,
    table,
)

from .published import Published

_MOST_FINDINGS = 200
_MOST_FILES = 5
_ISSUES_SHOWN = 6
_SCORED = pd.DateOffset(years=3)
# In a bulletin, `warning` is an alert level and nothing else.
_SEVERITIES = {"error": "done without", "warning": "to check", "note": "note"}


def station_facts(published: Published, station: str) -> dict[str, Any]:
    """The figures and tables of one station's section, as text."""
    alerts = published.rows("alerts", station=station)
    latest, forecast = alerts.iloc[-1], published.issued("forecast", station)
    known, angle = latest["level"] != "unknown", latest["tangential_angle_deg"]
    return {
        "name": station,
        "level": latest["level"],
        "velocity": number(latest["velocity_mm_per_day"]),
        "velocity_class": latest["velocity_class"] if known else "",
        "angle": "" if pd.isna(angle) else f"{angle:.0f}",
        "thresholds": " / ".join(number(latest[name]) for name in THRESHOLD_COLUMNS),
        "displacement": f"{latest['displacement_mm']:,.1f}".replace("nan", BLANK),
        "failure": _failure(latest),
        "counts": [int((alerts["level"] == level).sum()) for level in LEVELS],
        "outlook": _outlook(alerts, forecast),
        "forecast": _forecast(forecast),
        "skill": _skill(published, station),
        "verification": _verification(published.rows("verification", station=station)),
        "weights": _weights(published.rows("weights", station=station)),
    }


def _failure(latest: pd.Series) -> str:
    if pd.isna(latest["failure_likeliest"]):
        return ""
    earliest = moment(latest["failure_earliest"].floor("min"))
    if pd.isna(latest["failure_latest"]):
        return f"at any time from {earliest}"
    return f"between {earliest} and {moment(latest['failure_latest'].ceil('min'))}"


def _outlook(alerts: pd.DataFrame, forecast: pd.DataFrame) -> dict[str, Any] | None:
    """Movement from the origin's reading to the first and the last period of the forecast."""
    if forecast.empty:
        return None
    origin = alerts[alerts["date"] <= forecast["origin"].iloc[0]].iloc[-1]
    ends = forecast.iloc[sorted({0, len(forecast) - 1})]
    start_mm = origin["displacement_mm"]
    return {
        "origin": day(forecast["origin"].iloc[0]),
        "ends": [
            {
                "date": day(row.date),
                "movement": millimetres(row.displacement_mm - start_mm),
                "range": " to ".join(
                    millimetres(bound - start_mm) for bound in (row.lower_80_mm, row.upper_80_mm)
                ),
            }
            for row in ends.itertuples()
        ],
        "chances": [chance(origin.get(f"{level}_probability")) for level in RAISED],
    }


def _forecast(forecast: pd.DataFrame) -> Table:
    rows = [
        (
            day(row.date),
            f"{row.displacement_mm:,.1f}",
            f"{row.lower_80_mm:,.1f} to {row.upper_80_mm:,.1f}",
            f"{row.lower_95_mm:,.1f} to {row.upper_95_mm:,.1f}",
        )
        for row in forecast.itertuples()
    ]
    return table(["Date", "Forecast (mm)", "80% range", "95% range"], rows)


def _skill(published: Published, station: str) -> Table:
    head = ["Periods ahead", "Cases", "RMSE (mm)", "No change (mm)", "Skill", "In 80% range"]
    cases = published.rows("backtest", station=station)
    if cases.empty:
        return table(head, [])
    # A record's first forecasts had little to learn from, and say little about the next.
    metrics = metrics_table(cases[cases["origin"] > cases["origin"].max() - _SCORED])
    issued, naive = (metrics[metrics["model"] == model] for model in (ISSUED, "no_change"))
    both = issued.merge(naive, on="horizon", suffixes=("", "_naive")).sort_values("horizon")
    rows = [
        (
            row.horizon,
            row.cases,
            number(row.rmse_mm),
            number(row.rmse_mm_naive),
            percent(row.skill),
            percent(row.coverage_80),
        )
        for row in both.itertuples()
    ]
    return table(head, rows)


def _verification(issued: pd.DataFrame) -> Table:
    """The forecasts that were really issued, one period ahead, against what then happened."""
    head = ["For", "Issued", "Observed (mm)", "Error (mm)", "No change's error (mm)"]
    if issued.empty:
        return table(head, [])
    cases = issued[issued["horizon"] == 1].dropna(subset="observed_mm")
    rows = [
        (
            day(row.date),
            day(row.issued_at) + (f" (revision {row.revision})" if row.revision > 1 else ""),
            f"{row.observed_mm:,.1f}",
            millimetres(row.displacement_mm - row.observed_mm),
            millimetres(row.no_change_mm - row.observed_mm),
        )
        for row in cases.sort_values(["date", "revision"]).tail(_ISSUES_SHOWN).itertuples()
    ]
    return table(head, rows)


def _weights(weights: pd.DataFrame) -> str:
    if weights.empty:
        return ""
    shares = weights.groupby("model")["weight"].mean().sort_values(ascending=False)
    return ", ".join(f"{model} {percent(share)}" for model, share in shares.items() if share > 0.01)


def driver_freshness(published: Published) -> list[tuple[str, str]]:
    """The last period for which each driver is known."""
    aligned, ndvi = published.rows("aligned"), published.rows("ndvi")
    tables = dict.fromkeys(DRIVER_BY_COLUMN, aligned) | {"ndvi": ndvi}
    return [
        (label(name), day(source["date"][source[name].notna()].max()))
        for name, source in tables.items()
        if name in source
    ]


def quality(published: Published) -> dict[str, Any]:
    """The findings, and how many checks each source passed."""
    findings, checks = published.rows("findings"), published.rows("checks")
    totals = checks.groupby("source", sort=False)["success"] if len(checks) else ()
    listed = list(findings.head(_MOST_FINDINGS).itertuples())
    return {
        "errors": [row.message for row in listed if row.severity == "error"],
        "unused": unused_readings(findings) if len(findings) else [],
        "warnings": len(published.rows("findings", severity="warning")),
        "findings": [[_SEVERITIES[row.severity], label(row.source), row.message] for row in listed],
        "not_listed": len(findings) - len(listed),
        "checks": [f"{label(name)} {passed.sum()} of {len(passed)}" for name, passed in totals],
    }


def provenance(published: Published) -> dict[str, Any]:
    """The version, the files and the settings that the run was made from."""
    inputs = published.get("inputs") or {}
    rows = []
    for source, files in inputs.get("files", {}).items():
        for file in files[:_MOST_FILES]:
            described = file if isinstance(file, dict) else {"name": file}
            size = f"{described['size']:,}" if "size" in described else ""
            digest = described.get("digest", "")[:12]
            rows.append((label(source), shown(described["name"]), size, digest))
        if len(files) > _MOST_FILES:
            rows.append((label(source), f"and {len(files) - _MOST_FILES:,} more", "", ""))
    # The sources' sections are left out: their addresses may hold credentials.
    settings = {
        name: value
        for name, value in inputs.get("settings", {}).items()
        if name in ("step", "horizon", "training", "alerts")
    }
    settings.get("alerts", {}).pop("actions", None)
    return {
        "version": inputs.get("version", ""),
        "files": table(["Source", "File", "Bytes", "Digest"], rows),
        "settings": [
            (name, json.dumps(value, ensure_ascii=False)) for name, value in settings.items()
        ],
    }
