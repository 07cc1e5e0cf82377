"""What the bulletin says of the data: how fresh and how sound it is, and where it came from."""

import json
from datetime import datetime
from typing import Any

import pandas as pd

from slopecast.models.record.drivers import DRIVER_BY_COLUMN
from slopecast.storage.addresses import shown
from slopecast.tasks.reports.published import Published
from slopecast.tasks.reports.wording import day, label, table

_MOST_FINDINGS = 200
_MOST_FILES = 5
_OLD_AFTER = pd.DateOffset(years=1)
# In a bulletin, `warning` is an alert level and nothing else.
_SEVERITIES = {"error": "done without", "warning": "to check", "note": "note"}


def driver_freshness(published: Published) -> list[tuple[str, str]]:
    """The last period for which each driver is known."""
    aligned, ndvi = published.rows("aligned"), published.rows("ndvi")
    tables = dict.fromkeys(DRIVER_BY_COLUMN, aligned) | {"ndvi": ndvi}
    return [
        (label(name), day(source["date"][source[name].notna()].max()))
        for name, source in tables.items()
        if name in source
    ]


def quality(published: Published, newest_reading: datetime | None) -> dict[str, Any]:
    """The findings, with those on old readings apart, and how many checks each source passed."""
    findings, checks = published.rows("findings"), published.rows("checks")
    totals = checks.groupby("source", sort=False)["success"] if len(checks) else ()
    recent = old = findings
    if len(findings):
        is_old = _is_old(findings, newest_reading)
        recent, old = findings[~is_old], findings[is_old]
    return {
        "warnings": int((recent["severity"] == "warning").sum()) if len(recent) else 0,
        "recent": _listed(recent),
        "old": _listed(old),
        "checks": [f"{label(name)} {passed.sum()} of {len(passed)}" for name, passed in totals],
    }


def _is_old(findings: pd.DataFrame, newest_reading: datetime | None) -> pd.Series:
    """A remark with no date that counts further ones of its kind is as old as the oldest listed."""
    oldest_of_kind = findings.groupby(["source", "check"])["date"].transform("min")
    dated = findings["date"].fillna(oldest_of_kind)
    return (dated < pd.Timestamp(newest_reading) - _OLD_AFTER) & (findings["severity"] != "error")


def _listed(findings: pd.DataFrame) -> dict[str, Any]:
    listed = findings.head(_MOST_FINDINGS).itertuples()
    rows = [[_SEVERITIES[row.severity], label(row.source), row.message] for row in listed]
    return {"rows": rows, "total": len(findings)}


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
    if "alerts" in settings:
        settings["alerts"] = {
            name: value for name, value in settings["alerts"].items() if name != "actions"
        }
    return {
        "version": inputs.get("version", ""),
        "files": table(["Source", "File", "Bytes", "Digest"], rows),
        "settings": [
            (name, json.dumps(value, ensure_ascii=False)) for name, value in settings.items()
        ],
    }
