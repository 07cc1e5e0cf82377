"""Write a first site file for a user's tables. Only here is anything guessed, and marked CHECK."""

import glob
import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import DISPLACEMENT, QUANTITIES, Quantity
from slopecast.storage.site.tables import DRIVER_SOURCES, DisplacementSource, TableFormat
from slopecast.storage.sources.files import SourceFile, fetch
from slopecast.storage.sources.tables.clocks import when
from slopecast.storage.sources.tables.headers import Header, find_header
from slopecast.storage.sources.tables.ncdc import year_sheets
from slopecast.storage.sources.tables.read import read_displacement, read_driver
from slopecast.storage.sources.tables.readers import open_sheets
from slopecast.storage.sources.tables.text import EncodingError, likely_encoding
from slopecast.storage.sources.tables.units import (
    NoUnitError,
    has_other_unit,
    plain,
    unit_in,
    without_unit,
)

from .suites import run_suite

_MOVEMENT = QUANTITIES[DISPLACEMENT]
_CLEAR_FALL_MM = 100.0
_INTRODUCTION = """\
# Written by `slopecast init`. Settle each line marked CHECK, then run `slopecast refresh` on this
# file. Paths are relative to it.
"""
_DISPLACEMENT_HINTS = """\
# The files cannot tell these. Use those that apply:
# values = "increments"      # each value is the change since the one before
# yearly_reset = "10-01"     # the counters restart each year
# resets = [{ station = "A", date = 2020-05-01 }]
# exclusions = [{ station = "A", date = 2020-05-01, until = 2020-05-31 }]
"""
_COMMENTS = {
    "step": "month, week or day",
    "horizon": "periods ahead",
    "unit": "CHECK: a guess, as the header gives no unit. For tenths, add `scale = 0.1`.",
    "encoding": "CHECK: a guess, as the file is not UTF-8. Are the names here spelt right?",
}


@dataclass
class _Draft:
    """One section of the site file, with the doubts that are written under it."""

    quantity: Quantity
    paths: list[Path]
    settings: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    guessed: bool = False  # No header names the quantity, so any other draft comes first.


def describe_files(paths: list[Path], output: Path) -> str:
    """The text of a site file for these tables, which is to be saved as `output`."""
    folder = output.absolute().parent
    doubts: list[str] = []
    found = [
        draft
        for path in map(os.path.abspath, paths)  # Unlike `resolve`, this keeps links.
        for draft in _file_drafts(Path(path), fetch(path)[0], doubts)
    ]
    drafts: dict[Quantity, _Draft] = {}
    for draft in sorted(found, key=lambda draft: draft.guessed):
        first = drafts.setdefault(draft.quantity, draft)
        # A file of plain ASCII reads the same in the encoding that another needs.
        differing = {
            key
            for key in first.settings | draft.settings
            if first.settings.get(key) != draft.settings.get(key)
        }
        if differing <= {"encoding"} and _pattern(first.paths + draft.paths):
            first.paths += draft.paths
            first.settings |= draft.settings
        elif first is not draft:
            first.doubts.append(
                f"{draft.paths[0].name} may hold this too ({_inline(draft.settings).as_string()}), "
                "and is not read. Files of one form are read together by a glob, such as "
                "`drops/*.csv`."
            )
    unrecognised = "No displacement was recognised. Give its `path`, and `column` or `stations`."
    drafts.setdefault(_MOVEMENT, _Draft(_MOVEMENT, [paths[0].absolute()], doubts=[unrecognised]))
    tables = {
        quantity: _try_out(drafts[quantity])
        for quantity in QUANTITIES.values()
        if quantity in drafts
    }
    # Site files in one folder share its store, so each needs a name of its own.
    title = folder.name if output.stem == "site" else output.stem
    name = re.sub(r"[\W_]+", "-", title)[:80].strip("-") or "site"
    top = _toml({"name": name, "step": _step(tables[_MOVEMENT]), "horizon": 6}, doubts)
    sections = [_section(drafts[quantity], table, folder) for quantity, table in tables.items()]
    return "\n".join([_INTRODUCTION, top, *sections])


def _file_drafts(path: Path, file: SourceFile, doubts: list[str]) -> list[_Draft]:
    """A draft for each quantity on each sheet. What belongs to none is added to `doubts`."""
    form = TableFormat(path="")
    try:
        sheets = open_sheets(file, form)
    except EncodingError:
        form = TableFormat(path="", encoding=likely_encoding(file.content))
        sheets = open_sheets(file, form)
    sheets = [sheet for sheet in sheets if sheet.head]
    if any("点名" in "".join(sheet.head[0]) for sheet in year_sheets(sheets).values()):
        return [_Draft(_MOVEMENT, [path], {"layout": "ncdc"})]
    drafts: dict[tuple[str | None, Quantity], _Draft] = {}
    faults = []
    for sheet in sheets:
        shared = (
            {"sheet": sheet.title}
            if sheets[1:]
            else form.model_dump(include={"encoding"}, exclude_none=True)
        )
        try:
            for header in find_header(sheet, form).side_by_side():
                for draft in _table_drafts(header, path, doubts):
                    draft.settings = shared | draft.settings
                    first = drafts.setdefault((sheet.title, draft.quantity), draft)
                    # Tables side by side are read together, so they keep only what they share.
                    first.settings = {
                        key: value
                        for key, value in first.settings.items()
                        if draft.settings.get(key) == value
                    }
        except InputError as error:
            faults.append(str(error))
    if not drafts:
        doubts.append(faults[0] if faults else f"Nothing in {file.name} was recognised.")
    return list(drafts.values())


def _table_drafts(header: Header, path: Path, doubts: list[str]) -> Iterator[_Draft]:
    names, station = header.names, header.station_column(None)
    keys = [*header.date_columns(TableFormat(path="")), station]
    free = [
        column
        for column, name in enumerate(names)
        if name and column not in keys and header.may_hold_numbers(column)
    ]
    claimed: set[int] = set()
    for quantity in QUANTITIES.values():
        columns = [column for column in header.columns_of(quantity) if column not in keys]
        if not columns and len(free) == 1 and re.search(quantity.words, plain(path.stem)):
            columns = [] if any(map(header.columns_of, QUANTITIES.values())) else free
        if set(columns) <= claimed:
            continue
        claimed |= set(columns)
        draft = _Draft(quantity, [path], {"column": names[columns[0]]})
        if quantity is _MOVEMENT and station is None:
            draft.settings = _wide_settings(header, columns)
        elif columns[1:]:
            draft.doubts.append(f"`column` could also be {_listing(names, columns[1:])}.")
        if re.match(r"(water )?level|水位", plain(names[columns[0]])):
            draft.doubts.append("This level could be the reservoir's or the groundwater's.")
        yield draft

    free = [column for column in free if column not in claimed]
    lengths = [column for column in free if not has_other_unit(names[column])]
    likely = [column for column in lengths if unit_in(names[column]) in ("mm", "cm")]
    likely = likely or ([] if claimed else lengths)
    if likely and station is None and not header.columns_of(_MOVEMENT):
        doubt = (
            f"These columns were taken for stations: {_listing(names, likely)}. List any that are "
            "not under `ignore`."
        )
        yield _Draft(_MOVEMENT, [path], _wide_settings(header, likely), [doubt], guessed=True)
        free = [column for column in free if column not in likely]
    if free:
        doubts.append(
            f"{header.sheet.place.name}: not recognised, and not read: {_listing(names, free)}. To "
            "read one, give it as `column` under [displacement], [rainfall], [reservoir_level] or "
            "[groundwater_level]. East and north columns go in `components`, with `azimuth_deg`."
        )


def _wide_settings(header: Header, columns: list[int]) -> dict[str, Any]:
    """Settings that read these columns as stations, and any that the file gains later."""
    names = header.names
    if len({header.parts[column][0] for column in columns}) < len(columns):
        return {"stations": {without_unit(names[column]): names[column] for column in columns}}
    others = header.possible_stations(header.date_columns(TableFormat(path="")) + columns)
    return {"layout": "wide"} | ({"ignore": [names[column] for column in others]} if others else {})


def _pattern(paths: list[Path]) -> str | None:
    """A glob that matches these files, and those like them that may follow."""
    if len(set(paths)) < max(len(paths), 2) or len({path.parent for path in paths}) > 1:
        return None
    stems = [path.stem for path in paths]
    shared = os.path.commonprefix(stems)  # noqa: RUF071  Letters are meant, not folders.
    start = re.sub(r"[\d_ .-]*\d[\d_ .-]*$", "", shared)
    pattern = f"{glob.escape(start)}*{paths[0].suffix}"
    siblings = set(paths[0].parent.glob(pattern))
    return str(paths[0].parent / pattern) if siblings >= set(paths) else None


def _location(draft: _Draft) -> str:
    return _pattern(draft.paths) or str(draft.paths[0])


def _try_out(draft: _Draft) -> pd.DataFrame:
    """The usable rows of the files, read as drafted. What that has to say becomes a doubt."""
    try:
        files = fetch(_location(draft))
        if draft.quantity is _MOVEMENT:
            parsed = read_displacement(files, DisplacementSource(path="", **draft.settings))
        else:
            source = DRIVER_SOURCES[draft.quantity.section](path="", **draft.settings)
            parsed = read_driver(files, source)
    except NoUnitError:
        draft.settings["unit"] = draft.quantity.unit
        return _try_out(draft)
    except InputError as error:
        draft.doubts.append(str(error))
        return pd.DataFrame()
    if len(files) > len(draft.paths):
        draft.doubts.append(f"`path` matches {len(files)} files, more than were given.")
    draft.doubts += {
        finding.check: finding.message
        for finding in run_suite(parsed)[1]
        if finding.severity != "note" and finding.check != "gap"
    }.values()
    if draft.quantity is not _MOVEMENT:
        return parsed.table.dropna()
    table = parsed.table[parsed.table["set_aside"].isna()]
    before = table.groupby("station")[DISPLACEMENT].shift()
    if len(falls := table["date"][(before > _CLEAR_FALL_MM) & (table[DISPLACEMENT] < before / 10)]):
        draft.doubts.append(
            f"The readings fall to about zero on {', '.join(map(when, falls[:5]))}. If the "
            "instrument was reset, set `yearly_reset` or `resets`."
        )
    return table


def _step(table: pd.DataFrame) -> str:
    """The finest step that the readings fill, short of days for a long record."""
    if table.empty:
        return "month"
    interval = table.groupby("station")["date"].diff().median()
    short = table["date"].max() - table["date"].min() < pd.Timedelta(days=180)
    if short and interval < pd.Timedelta(days=1.5):
        return "day"
    return "week" if interval <= pd.Timedelta(days=8) else "month"


def _section(draft: _Draft, table: pd.DataFrame, folder: Path) -> str:
    text = f"[{draft.quantity.section}]\n"
    if len(table):
        stations = f" of {', '.join(table['station'].unique()[:30])}" if "station" in table else ""
        first, last = table["date"].min(), table["date"].max()
        text += _comment(f"{len(table):,} values{stations}, from {when(first)} to {when(last)}.")
    path = Path(os.path.relpath(_location(draft), folder)).as_posix()
    hints = _DISPLACEMENT_HINTS if draft.quantity is _MOVEMENT else ""
    return text + _toml({"path": path} | draft.settings, draft.doubts) + hints


def _toml(settings: dict[str, Any], doubts: list[str]) -> str:
    table = tomlkit.table()
    for key, value in settings.items():
        item = _inline(value) if isinstance(value, dict) else tomlkit.item(value)
        table[key] = item.comment(_COMMENTS[key]) if key in _COMMENTS else item
    return table.as_string() + "".join(_comment(f"CHECK: {doubt}") for doubt in doubts)


def _inline(settings: dict[str, Any]) -> tomlkit.items.InlineTable:
    table = tomlkit.inline_table()
    table.update(settings)
    return table


def _listing(names: list[str], columns: list[int]) -> str:
    return ", ".join(f"`{names[column][:60]}`" for column in columns[:20])


def _comment(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "".join(f"# {line}\n" for line in textwrap.wrap(printable, 98, break_long_words=False))
