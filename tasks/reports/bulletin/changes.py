"""What changed since the last refresh that had other data."""

from collections.abc import Iterator

from slopecast.models.alerts.levels import LEVELS
from slopecast.models.findings import some_of
from slopecast.tasks.reports.wording import count, day, millimetres

from .published import Published


def changes(now: Published, before: Published) -> list[str]:
    """A sentence for each change in levels, readings, the forecast and the findings."""
    if before.get("alerts") is None:
        return ["This is the first bulletin, so there is none to compare it with."]
    return [
        *_levels(now, before),
        *_readings(now, before),
        *_surprises(now, before),
        *_forecast(now, before),
        *_findings(now, before),
    ]


def _levels(now: Published, before: Published) -> Iterator[str]:
    new, old = (run.rows("alerts").groupby("station")["level"].last() for run in (now, before))
    moves: dict[tuple[str, str], list[str]] = {}
    for station, level in new.items():
        if level != (earlier := old.get(station, "unknown")):
            moves.setdefault((level, earlier), []).append(station)
    for level, earlier in sorted(moves, key=lambda move: -LEVELS.index(move[0])):
        yield f"{some_of(moves[level, earlier])}: from {earlier} to {level}."
    if not moves:
        yield "No station changed its level."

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
    if forecast.empty or aligned.empty:
        return
    observed = aligned[["station", "date", "displacement_mm"]].dropna()
    cases = forecast.merge(observed, on=["station", "date"], suffixes=("_forecast", ""))
    cases = cases.groupby("station").tail(1)
    inside = cases["displacement_mm"].between(cases["lower_95_mm"], cases["upper_95_mm"])
    if not inside.all():
        yield f"Outside the last forecast's 95% range: {some_of(list(cases['station'][~inside]))}."
    elif len(cases):
        yield "Every station that was read lies within the last forecast's 95% range."


def _forecast(now: Published, before: Published) -> Iterator[str]:
    new, old = (run.rows("forecast", model="issued") for run in (now, before))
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
