"""What changed since the last refresh that finished."""

from collections.abc import Iterator

from slopecast.models.alerts.levels import LEVELS
from slopecast.models.findings import some_of
from slopecast.tasks.reports.overtaken import current_forecast
from slopecast.tasks.reports.published import Published
from slopecast.tasks.reports.wording import count, day, millimetres


def changes(now: Published, before: Published) -> list[str]:
    """A sentence for each change in levels, readings, the forecast and the findings."""
    if before.get("alerts") is None:
        return ["This is the first bulletin, so there is none to compare it with."]
    levels = list(_levels(now, before))
    others = [
        *_readings(now, before),
        *_surprises(now, before),
        *_forecast(now, before),
        *_findings(now, before),
    ]
    if not levels and not others:
        return ["Nothing has changed: there is no new reading, level or forecast."]
    return (levels or ["No station changed its level."]) + others


def _levels(now: Published, before: Published) -> Iterator[str]:
    new, old = (run.rows("alerts").groupby("station")["level"].last() for run in (now, before))
    moves: dict[tuple[str, str], list[str]] = {}
    for station, level in new.items():
        if level != (earlier := old.get(station, "unknown")):
            moves.setdefault((level, earlier), []).append(station)
    for level, earlier in sorted(moves, key=lambda move: -LEVELS.index(move[0])):
        yield f"{some_of(moves[level, earlier])}: from {earlier} to {level}."

    # A level may have come and gone between two refreshes.
    alerts = now.rows("alerts")
    since = alerts[alerts["level_time"] > before.rows("alerts")["reading_time"].max()]
    for level in "alarm", "warning":
        passed = since[(since["level"] == level) & (since["station"].map(new) != level)]
        if len(passed):
            stations, last = some_of(list(passed["station"].unique())), passed["level_time"].max()
            yield f"{stations} reached {level} in between, last on {day(last)}."


def _readings(now: Published, before: Published) -> Iterator[str]:
    new, old = (run.rows("alerts").groupby("station").tail(1) for run in (now, before))
    both = new.merge(old, on="station", suffixes=("", "_before"))
    read = both[both["reading_time"] > both["reading_time_before"]]
    if len(read):
        newest = day(read["reading_time"].max())
        yield f"New readings at {count(len(read), 'station')}, up to {newest}."
    elif now.outputs.get("readings") != before.outputs.get("readings"):
        yield "The readings were revised, and none is newer."


def _surprises(now: Published, before: Published) -> Iterator[str]:
    forecast, aligned = before.rows("forecast", model="issued"), now.rows("aligned")
    if forecast.empty:
        return
    already, overtaken = (
        current_forecast(forecast, run.rows("alerts")).withheld for run in (before, now)
    )
    cases = forecast[:0]
    if len(aligned):
        observed = aligned[["station", "date", "displacement_mm"]].dropna()
        cases = forecast.merge(observed, on=["station", "date"], suffixes=("_forecast", ""))
    cases = cases.groupby("station").tail(1)
    inside = cases["displacement_mm"].between(cases["lower_95_mm"], cases["upper_95_mm"])
    outside = list(cases["station"][~inside])
    if outside:
        yield f"Outside the last forecast's 95% range: {some_of(outside)}."
    if newly := [name for name in overtaken if name not in (*already, *outside)]:
        yield f"Readings have overtaken the last forecast at {some_of(newly)}."
    if len(cases) and not outside and not overtaken:
        yield "Every station that was read lies within the last forecast's 95% range."


def _forecast(now: Published, before: Published) -> Iterator[str]:
    new = current_forecast(now.rows("forecast"), now.rows("alerts")).rows
    old = before.rows("forecast", model="issued")
    if new.empty or old.empty:
        return
    both = new.merge(old, on=["station", "date"], suffixes=("", "_before"))
    shift_mm = both["displacement_mm"] - both["displacement_mm_before"]
    if (shift_mm.abs() >= 0.05).any():
        most = shift_mm.abs().idxmax()
        yield (
            f"The forecast moved most at {both['station'][most]}: "
            f"{millimetres(shift_mm[most])} mm for {day(both['date'][most])}."
        )


def _findings(now: Published, before: Published) -> Iterator[str]:
    new, old = (set(run.rows("findings").get("message", ())) for run in (now, before))
    if new - old:
        yield f"{count(len(new - old), 'new remark')} under Data quality."
