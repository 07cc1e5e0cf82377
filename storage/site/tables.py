"""The site file's sections for monitoring tables."""

import codecs
import datetime as dt
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from slopecast.models.record.drivers import GROUNDWATER, RAINFALL, RESERVOIR, Blank

from .quantities import DISPLACEMENT, QUANTITIES, Quantity, Unit
from .section import Location, Section

# A header, or a position counted from 1.
Column = str | int
DateOrder = Literal["dmy", "mdy", "ymd"]
Sign = Literal["positive", "negative"]
Value = TypeVar("Value")


def for_station(setting: Value | Mapping[str, Value] | None, station: str) -> Value | None:
    """A station's share of a setting that is either one value or a table by station."""
    if not isinstance(setting, Mapping):
        return setting
    return {name.casefold(): value for name, value in setting.items()}.get(station.casefold())


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError("write an IANA name, such as `Asia/Shanghai`") from None
    return name


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("write an encoding's name, such as `gb18030` or `cp1250`") from None


def _day_of_year(text: str) -> str:
    try:
        dt.datetime.strptime(f"2001-{text}", "%Y-%m-%d")
    except ValueError:
        raise ValueError('write the month and the day, such as "10-01"') from None
    return text


def _moment(value: object) -> object:
    if isinstance(value, str):
        value = (dt.datetime if ":" in value else dt.date).fromisoformat(value)
    if isinstance(value, dt.datetime) and value.tzinfo:
        raise ValueError("write the site's local time, without an offset")
    return value


TimeZone = Annotated[str, AfterValidator(_known_zone)]
Moment = Annotated[dt.datetime | dt.date, BeforeValidator(_moment)]


class TableFormat(Section):
    """How a table is written. Only what the file cannot tell needs to be set."""

    path: Location = Field(description="A file, a glob or a URL, relative to the site file.")
    sheet: str | None = Field(
        None, description="A workbook's sheet, or a pattern such as `20*` for several."
    )
    date_column: Column | list[Column] | None = Field(
        None, description="The dates' header or position; a list joins several, as date and time."
    )
    date_order: DateOrder | None = Field(
        None, description="The order of day, month and year in dates such as 01/02/2024."
    )
    date_format: str | None = Field(
        None, description="A strptime format, or `excel`, `unix` or `unix_ms` for numbered dates."
    )
    timezone: TimeZone | None = Field(
        None, description="The zone of the site's clock. Times with an offset are converted to it."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    separator: str | None = Field(
        None, pattern=r"^[\t !#-~]$", description="The character between a text file's cells."
    )
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = Field(
        None, description="A text file's encoding. Unset, UTF-8. A byte-order mark overrules it."
    )
    unit: Unit | None = Field(None, description="The values' unit, if the header does not give it.")
    scale: float = Field(
        1.0,
        gt=0,
        allow_inf_nan=False,
        description="Multiplies the values, before the unit: 0.1 for tenths of a millimetre.",
    )
    ignore: list[str] = Field(
        [], description="Headers of columns, and names of stations, that are left out on purpose."
    )
    missing: list[str | float] = Field(
        [], description="Texts and numbers that mean no reading, besides the usual ones."
    )
    duplicates: Literal["report", "last"] = Field(
        "report", description="`last` takes the later of one file's rows that disagree."
    )

    def ignores(self, *names: str) -> bool:
        """Whether `ignore` lists any of these names for one column or station."""
        return not {name.casefold() for name in self.ignore}.isdisjoint(map(str.casefold, names))


class StationRule(Section):
    """A setting for one station, or for all."""

    station: str | None = Field(None, description="Unset, every station.")

    def concerns(self, station: str) -> bool:
        return not self.station or self.station.casefold() == station.casefold()


class StatedExpectation(StationRule):
    """One of Great Expectations' own, with its arguments beside `type`. It only reports."""

    model_config = ConfigDict(extra="allow")

    type: str = Field(description="Its name, such as `expect_column_values_to_be_between`.")

    def __str__(self) -> str:
        given = self.model_dump(exclude={"type"}, exclude_none=True)
        return f"{self.type}({', '.join(f'{name}={value}' for name, value in given.items())})"


class TableSource(TableFormat):
    """A table of one quantity."""

    quantity: ClassVar[Quantity]

    layout: Literal["long", "ncdc"] = Field(
        "long", description="`ncdc` reads the Three Gorges workbooks."
    )
    column: Column | None = Field(None, description="The values' header or position.")
    station_column: Column | None = Field(None, description="The stations' header or position.")
    station: str | None = Field(
        None, description="The one station to read, or the name of a table's only station."
    )
    expectations: list[StatedExpectation] = Field(
        [], description="Your own checks of the table, each with its arguments beside `type`."
    )

    @property
    def holds_amounts(self) -> bool:
        """Whether each value is the change since the one before."""
        return False


class Components(Section):
    """The columns of a movement that is recorded along the compass axes."""

    east: Column = Field(description="The header or position of the eastward movement.")
    north: Column = Field(description="That of the northward movement.")
    up: Column | None = Field(None, description="That of the upward movement.")


class Reset(StationRule):
    """An instrument was reset or replaced, so the step to its next reading is not movement."""

    date: Moment = Field(description="The first reading at or after this is on the new level.")


class Exclusion(StationRule):
    """Readings that are known to be wrong."""

    date: Moment = Field(description="A day or a time; with `until`, the first of a span.")
    until: Moment | None = Field(None, description="The span's last day or time.")

    @property
    def span(self) -> tuple[dt.datetime, dt.datetime]:
        """Its first and last moments. A day counts whole."""
        first, last = self.date, self.until or self.date
        return (
            first if isinstance(first, dt.datetime) else dt.datetime.combine(first, dt.time.min),
            last if isinstance(last, dt.datetime) else dt.datetime.combine(last, dt.time.max),
        )

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.span[0] > self.span[1]:
            raise ValueError("`until` lies before `date`")
        return self


class DisplacementSource(TableSource):
    """Columns date, station and displacement_mm."""

    quantity = QUANTITIES[DISPLACEMENT]

    layout: Literal["long", "wide", "ncdc"] = Field(  # type: ignore[assignment]
        "long",
        description="`wide` takes each column for a station; `ncdc` reads the Three Gorges "
        "workbooks.",
    )
    stations: dict[str, Column | Components] | list[str] | None = Field(
        None, description="A wide table's column for each station, or a list of stations to keep."
    )
    file_per_station: bool = Field(False, description="Each file's name is its station's.")
    components: Components | None = Field(
        None, description="East, north and up columns, to be projected on the sliding direction."
    )
    azimuth_deg: float | dict[str, float] | None = Field(
        None, description="The sliding direction, clockwise from north: one, or one per station."
    )
    plunge_deg: float = Field(0.0, ge=0, le=90, description="Its dip below the horizontal.")
    downslope: Sign | dict[str, Sign] | None = Field(
        None, description="The sign of movement down the slope: one, or one per station."
    )
    values: Literal["totals", "increments", "positions"] | None = Field(
        None, description="Unset, totals. `positions` are counted from each station's first."
    )
    yearly_reset: Annotated[str, AfterValidator(_day_of_year)] | None = Field(
        None, description="The month and day on which the counters restart, such as `10-01`."
    )
    restarts_at_zero: bool = Field(
        True,
        description="`false` if the first reading after a yearly reset is only a new baseline.",
    )
    resets: list[Reset] = Field([], description="Instrument resets and replacements.")
    exclusions: list[Exclusion] = Field([], description="Readings to leave out.")

    @property
    def holds_amounts(self) -> bool:
        return self.values == "increments"

    def has_components(self, station: str) -> bool:
        """Whether the station's movement is read from east and north columns."""
        if isinstance(self.stations, dict):
            return isinstance(self.stations.get(station), Components)
        return self.azimuth_deg is not None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        wide = self.stations if isinstance(self.stations, dict) else {}
        axes = [axis for axis in (self.components, *wide.values()) if isinstance(axis, Components)]
        forms = self.column, self.components, wide or self.layout == "wide", self.layout == "ncdc"
        mistakes = {
            "give one of `column`, `components`, `layout` and `stations = {...}`": sum(
                map(bool, forms)
            )
            > 1,
            "`station` does not go with `stations` or `file_per_station`": self.station
            and (self.stations or self.file_per_station),
            "east and north columns need `azimuth_deg`, the sliding direction": axes
            and self.azimuth_deg is None,
            "`azimuth_deg` needs `components`, the east and north columns": self.azimuth_deg
            is not None
            and not axes
            and self.layout != "ncdc",
            "`plunge_deg` needs an `up` column": self.plunge_deg
            and not (axes and all(axis.up for axis in axes)),
            "increments have no `yearly_reset`": self.yearly_reset and self.holds_amounts,
        }
        if made := [mistake for mistake, is_made in mistakes.items() if is_made]:
            raise ValueError("; ".join(made))
        return self


class RainfallSource(TableSource):
    """Columns date and rainfall_mm."""

    quantity = QUANTITIES[RAINFALL]

    blank: Blank | None = Field(
        None,
        description="What a blank cell means. Unset, dry if a daily record's first year has no 0.",
    )
    values: Literal["increments", "totals"] | None = Field(
        None, description="Unset, increments. `totals` are a counter's, which may restart."
    )

    @property
    def holds_amounts(self) -> bool:
        return self.values != "totals"


class ReservoirSource(TableSource):
    """Columns date and reservoir_level_m."""

    quantity = QUANTITIES[RESERVOIR]


class GroundwaterSource(TableSource):
    """Columns date and groundwater_level_m."""

    quantity = QUANTITIES[GROUNDWATER]

    values: Literal["levels", "depths"] | None = Field(
        None, description="Unset, levels. `depths` count down from the ground."
    )
    ground_level_m: float = Field(0.0, description="The level that depths are taken from.")


DRIVER_SOURCES: dict[str, type[TableSource]] = {
    "rainfall": RainfallSource,
    "reservoir_level": ReservoirSource,
    "groundwater_level": GroundwaterSource,
}
