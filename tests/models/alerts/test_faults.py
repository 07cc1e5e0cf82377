"""Run-ups and calm slopes, crossed with the faults of the field, from the file's text on."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from table_helpers import files_of

from slopecast.models.alerts.levels import LEVELS, WARNING
from slopecast.models.alerts.status import site_levels
from slopecast.models.alerts.table import alerts_table
from slopecast.models.record.screening import record_clock, screen
from slopecast.models.simulation.run_ups import failing_mm, noise_mm
from slopecast.storage.site.tables import DisplacementSource
from slopecast.storage.sources.tables.read import read_displacement

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

READINGS, RUN_UP = 110, 30
# The days between readings, the step, and the creep in mm/day.
CADENCES = [(1 / 24, "day", 12.0), (1, "day", 0.6), (7, "week", 0.3), (30.44, "month", 0.15)]


def unreadable(rows, start, _):
    rows.loc[start, rows.columns[2]] = "2.5O"
    return rows


def conflict(rows, start, _):
    return pd.concat([rows, rows.loc[[start]].assign(**dict.fromkeys(rows.columns[2:], "17.17"))])


def future(rows, start, _):
    rows.loc[start, "date"] = "2099-01-01 00:00"
    return rows


def over_range(rows, start, length):
    rows.loc[rows.index.isin(range(start, start + length)), rows.columns[2:]] = "7999"
    return rows


def dropout(rows, start, length):
    rows.loc[rows.index.isin(range(start, start + length)), rows.columns[2:]] = "0"
    return rows


def stuck(rows, start, length):
    frozen = rows.index.isin(range(start, start + length))
    rows.loc[frozen, rows.columns[2:]] = rows.loc[[start - 1]].iloc[0, 2:].to_numpy()
    return rows


def silence(rows, start, length):
    length = min(length, 11)  # A station that is silent for a year counts as retired.
    rows.loc[rows.index.isin(range(start, start + length)), rows.columns[2:]] = ""
    return rows


FAULTS = [unreadable, conflict, future, over_range, dropout, stuck, silence]
CASES = [*combinations(FAULTS, 1), *combinations(FAULTS, 2)]


@dataclass
class Site:
    """Station A, which may be failing, and B, which creeps; in any direction, with 1 or 2 axes."""

    seed: int
    failing: bool

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        self.interval, self.step, creep = CADENCES[self.seed % 4]
        days = np.arange(READINGS) * self.interval
        onset, failure = days[-RUN_UP], days[-1] + self.interval
        run_up = failing_mm(days, onset, failure, creep, self.random.uniform(1, 1.6))
        angle = self.random.uniform(0, 2 * np.pi)
        heading = {"displacement_mm": self.random.choice([-1, 1])}
        self.settings = {}
        if self.random.random() < 0.4:
            heading = {"east_mm": np.sin(angle), "north_mm": np.cos(angle)}
            self.settings = {"components": {"east": "east_mm", "north": "north_mm"}}
            self.settings["azimuth_deg"] = 0.0
        dates = pd.Timestamp("2012-01-15") + pd.to_timedelta(days, unit="D")
        self.rows = {}
        for name, moved in ("A", run_up if self.failing else creep * days), ("B", creep * days):
            self.rows[name] = pd.DataFrame({"date": dates.strftime("%F %H:%M"), "station": name})
            for axis, share in heading.items():
                noise = noise_mm(days, "white", 0.5, self.random.integers(10**9))
                self.rows[name][axis] = (share * moved + noise).round(2).astype(str)

    def alerts(self, faults=(), station="A"):
        rows = self.rows[station].copy()
        for fault in faults:
            start = READINGS - int(self.random.choice([1, 2, 4, 9, 20, 45]))
            rows = fault(rows, start, int(self.random.choice([1, 3, 8, 45])))
        text = pd.concat((self.rows | {station: rows}).values()).to_csv(index=False)
        source = DisplacementSource(path="", **self.settings)
        readings = screen(read_displacement(files_of(text), source).table)[0]
        return alerts_table(readings, self.step, record_clock(readings))


def ranks(table):
    return table.set_index("date")["level"].map(LEVELS.index)


def cases(per_fault):
    numbered = enumerate(faults for faults in CASES for _ in range(per_fault))
    return [
        pytest.param(seed, faults, id=f"{'+'.join(fault.__name__ for fault in faults)}-{seed}")
        for seed, faults in numbered
    ]


@pytest.mark.parametrize(("seed", "faults"), cases(per_fault=3))
def test_no_fault_hides_a_run_up(seed, faults):
    site = Site(seed, failing=True)
    clean = site.alerts()
    failing = ranks(clean.query("station == 'A'"))
    assert failing.iloc[-1] >= WARNING

    at_failing = ranks(site_levels(site.alerts(faults, "A")))
    assert LEVELS.index("normal") not in set(at_failing.reindex(failing.index[failing >= WARNING]))
    at_other = ranks(site.alerts(faults, "B").query("station == 'A'"))
    assert (at_other.reindex(failing.index) >= failing).all()


@pytest.mark.parametrize(("seed", "faults"), cases(per_fault=3))
def test_no_fault_invents_an_alarm(seed, faults):
    assert "alarm" not in set(Site(seed, failing=False).alerts(faults)["level"])


@pytest.mark.parametrize("fault", [unreadable, conflict, future, over_range, dropout])
def test_a_station_whose_newest_reading_is_set_aside_is_not_normal(fault):
    site = Site(1, failing=False)
    site.step, site.rows["A"] = "month", fault(site.rows["A"], READINGS - 1, 1)
    last = site.alerts().groupby("station").last()
    assert list(last["level"]) == ["unknown", "normal"]
    assert last["reason"]["A"].startswith("Its newest reading is set aside")


def test_a_station_with_no_usable_reading_is_unknown():
    site = Site(1, failing=False)
    site.rows["A"] = site.rows["A"].tail(3).assign(**{site.rows["A"].columns[2]: "iced"})
    alerts = site.alerts()
    assert list(alerts.query("station == 'A'")["level"]) == ["unknown"]
    assert site_levels(alerts)["level"].iloc[-1] == "unknown"


@pytest.mark.parametrize("fault", [stuck, silence, dropout])
def test_an_alarm_stands_through_a_fault_and_names_it(fault):
    site = Site(1, failing=True)
    site.rows["A"].loc[READINGS - 8 :, site.rows["A"].columns[2]] = (
        200 * 1.5 ** np.arange(8)
    ).astype(str)
    site.rows["A"] = fault(site.rows["A"], READINGS - 3, 3)
    last = site.alerts().query("station == 'A'").iloc[-1]
    words = {stuck: "looks stuck", silence: "No reading since", dropout: "dropout"}[fault]
    assert (last["level"], words in last["reason"]) == ("alarm", True)
