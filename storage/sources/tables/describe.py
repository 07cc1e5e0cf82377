"""Write a first site file for a user's tables, marking what they do not tell."""

import glob
import json
import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import DISPLACEMENT, QUANTITIES
from slopecast.storage.site.tables import DRIVER_SOURCES, DisplacementSource, TableFormat
from slopecast.storage.sources.files import SourceFile, fetch

from .expectations import when
from .grids import open_grids
from .headers import Header, NoUnitError, find_header, has_other_unit, plain, unit_in, without_unit
from .ncdc import year_sheets
from .numbers import MISSING_WORDS
from .read import read_displacement, read_driver
from .rows import spare_columns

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


@dataclass
class _Draft:
    section: str
    paths: list[Path]
    settings: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    guessed: bool = False


def describe_files(paths: list[Path], output: Path) -> str:
    """The text of a site file that is to be saved as `output`."""
    folder = output.absolute().parent
    drafts: dict[str, _Draft] = {}
    found: list[_Draft] = []
    doubts: list[str] = []
    for path in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100  Keeps links.
        found += _drafts(path, fetch(str(path))[0], doubts)
    for draft in sorted(found, key=lambda each: each.guessed):
        first = drafts.setdefault(draft.section, draft)
        if first is draft:
            continue
        if first.settings == draft.settings and _pattern(first.paths + draft.paths):
            first.paths += draft.paths
        else:
            first.doubts.append(
                f"{draft.paths[0].name} may hold this too ({_toml(draft.settings)}), and is not "
                "read. Files of one form are read together by a glob, such as `drops/*.csv`."
            )
    if "displacement" not in drafts:
        doubt = "No displacement was recognised. Give its `path`, and `column` or `stations`."
        drafts["displacement"] = _Draft("displacement", [paths[0].absolute()], doubts=[doubt])

    sections, step = [], "month"
    for quantity in QUANTITIES.values():
        if quantity.section in drafts:
            draft = drafts[quantity.section]
            location = _pattern(draft.paths) or str(draft.paths[0])
            table = _try_out(draft, location)
            sections.append(_section(draft, location, folder, table))
            if quantity.column == DISPLACEMENT and len(table):
                step = _step(table)
    # Site files in one folder share its store, so each needs a name of its own.
    title = folder.name if output.stem == "site" else output.stem
    name = re.sub(r"[\W_]+", "-", title)[:80].strip("-") or "site"
    head = (
        f"name = {_toml(name)}\nstep = {_toml(step)}   # month, week or day\n"
        f"horizon = 6   # periods ahead\n{_checks(doubts)}"
    )
    return "\n".join([_INTRODUCTION, head, *sections])


def _drafts(path: Path, file: SourceFile, doubts: list[str]) -> Iterator[_Draft]:
    form = TableFormat(path="")
    grids = [grid for grid in open_grids(file, form) if grid.head]
    if any("点名" in "".join(grid.head[0]) for grid in year_sheets(grids).values()):
        yield _Draft("displacement", [path], {"layout": "ncdc"})
        return
    drafts, faults = [], []
    for grid in grids:
        try:
            blocks = find_header(grid, form).blocks()
            own = [draft for block in blocks for draft in _drafts_of(block, path, doubts)]
            if blocks[1:]:
                own = _across_blocks(own)
        except InputError as error:
            faults.append(str(error))
            continue
        for draft in own:
            draft.settings = ({"sheet": grid.sheet} if grids[1:] else {}) | draft.settings
        drafts += own
    if not drafts:
        doubts.append(faults[0] if faults else f"Nothing in {file.name} was recognised.")
    yield from drafts


def _across_blocks(drafts: list[_Draft]) -> list[_Draft]:
    """One draft for each quantity, since tables that stand side by side are read together."""
    merged: dict[str, _Draft] = {}
    for draft in drafts:
        first = merged.setdefault(draft.section, draft)
        if first.settings.get("column") != draft.settings.get("column"):
            first.settings.pop("column", None)
        if first is not draft and "ignore" in draft.settings:
            first.settings["ignore"] = first.settings.get("ignore", []) + draft.settings["ignore"]
    return list(merged.values())


def _drafts_of(header: Header, path: Path, doubts: list[str]) -> Iterator[_Draft]:
    names, station = header.names, header.station_column(None)
    keys = [*header.date_columns(TableFormat(path="")), station]
    free = [
        column
        for column, name in enumerate(names)
        if name and column not in keys and _may_hold_numbers(header, column)
    ]
    claimed: set[int] = set()
    for quantity in QUANTITIES.values():
        columns = [column for column in header.columns_of(quantity) if column not in keys]
        if not columns and len(free) == 1 and re.search(quantity.words, plain(path.stem)):
            columns = [] if any(map(header.columns_of, QUANTITIES.values())) else free
        if not columns or set(columns) <= claimed:
            continue
        claimed |= set(columns)
        draft = _Draft(quantity.section, [path], {"column": names[columns[0]]})
        if quantity.column == DISPLACEMENT and station is None:
            draft.settings = _wide(header, columns)
        elif columns[1:]:
            draft.doubts.append(f"`column` could also be {_listing(names, columns[1:])}.")
        if re.match(r"(water )?level|水位", plain(names[columns[0]])):
            draft.doubts.append("This level could be the reservoir's or the groundwater's.")
        yield draft

    free = [column for column in free if column not in claimed]
    if not claimed or (station is None and not any(header.columns_of(QUANTITIES[DISPLACEMENT]))):
        lengths = [each for each in free if not has_other_unit(names[each], is_rain=False)]
        likely = [each for each in lengths if unit_in(names[each]) in ("mm", "cm")]
        likely = likely or ([] if claimed else lengths)
        if likely and station is None:
            doubt = (
                f"These columns were taken for stations: {_listing(names, likely)}. "
                "List any that are not under `ignore`."
            )
            yield _Draft("displacement", [path], _wide(header, likely), [doubt], guessed=True)
            free = [column for column in free if column not in likely]
    if free:
        doubts.append(
            f"{header.grid.place.name}: not recognised, and not read: {_listing(names, free)}. To "
            "read one, give it as `column` under [displacement], [rainfall], [reservoir_level] or "
            "[groundwater_level]. East and north columns go in `components`, with `azimuth_deg`."
        )


def _may_hold_numbers(header: Header, column: int) -> bool:
    """A station that starts late has no value in the first rows."""
    cells = [cell for cell in header.sample(column) if cell.lower() not in MISSING_WORDS]
    if not cells:
        return not header.holds_remarks(column)
    return header.holds_numbers(column)


def _wide(header: Header, columns: list[int]) -> dict[str, Any]:
    """Settings that read these columns as stations, and any that the file gains later."""
    names = header.names
    if len({header.parts[column][0] for column in columns}) < len(columns):
        return {"stations": {without_unit(names[column]): names[column] for column in columns}}
    taken = header.date_columns(TableFormat(path="")) + columns
    others = [names[column] for column in spare_columns(header, DisplacementSource(path=""), taken)]
    return {"layout": "wide"} | ({"ignore": others} if others else {})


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


def _try_out(draft: _Draft, location: str) -> pd.DataFrame:
    """Read the files as drafted. What that has to say becomes a doubt."""
    try:
        files = fetch(location)
        if len(files) > len(draft.paths) and "unit" not in draft.settings:
            draft.doubts.append(f"`path` matches {len(files)} files, more than were given.")
        if draft.section == "displacement":
            parsed = read_displacement(files, DisplacementSource(path="", **draft.settings))
        else:
            parsed = read_driver(files, DRIVER_SOURCES[draft.section](path="", **draft.settings))
    except NoUnitError:
        unit = next(each.unit for each in QUANTITIES.values() if each.section == draft.section)
        draft.settings["unit"] = unit
        draft.doubts.append(
            f'The header gives no unit, so `unit = "{unit}"` is a guess. It may be mm, cm, m, in '
            "or ft; for tenths, add `scale = 0.1`."
        )
        return _try_out(draft, location)
    except InputError as error:
        draft.doubts.append(str(error))
        return pd.DataFrame()
    findings = parsed.remarks + [
        finding for each in parsed.expectations for finding in each.findings(draft.section)[:1]
    ]
    serious = [each for each in findings if each.severity != "note" and each.check != "gap"]
    draft.doubts += {each.check: each.message for each in serious}.values()
    table = parsed.table.dropna(subset=parsed.table.columns.intersection(list(QUANTITIES)))
    table = table[table["set_aside"].isna()] if "set_aside" in table else table
    if table.empty:
        draft.doubts.append("The column holds no values.")
    elif DISPLACEMENT in table:
        before = table.groupby("station", observed=True)[DISPLACEMENT].shift()
        falls = table["date"][(before > _CLEAR_FALL_MM) & (table[DISPLACEMENT] < before / 10)]
        if len(falls):
            draft.doubts.append(
                f"The readings fall to about zero on {', '.join(map(when, falls[:5]))}. If the "
                "instrument was reset, set `yearly_reset` or `resets`."
            )
    return table


def _section(draft: _Draft, location: str, folder: Path, table: pd.DataFrame) -> str:
    path = Path(os.path.relpath(location, folder)).as_posix()
    text = f"[{draft.section}]\n"
    if len(table):
        stations = f" of {', '.join(table['station'].unique()[:30])}" if "station" in table else ""
        first, last = table["date"].min(), table["date"].max()
        text += _comment(f"{len(table):,} values{stations}, from {when(first)} to {when(last)}.")
    settings = {"path": path} | draft.settings
    text += "".join(
        f"{key} = {_toml(value)}{'   # CHECK' * (key == 'unit')}\n"
        for key, value in settings.items()
    )
    return (
        text
        + _checks(draft.doubts)
        + (_DISPLACEMENT_HINTS if draft.section == "displacement" else "")
    )


def _step(table: pd.DataFrame) -> str:
    """The finest step that the readings fill, short of days for a long record."""
    interval = table.groupby("station", observed=True)["date"].diff().median()
    if not interval <= pd.Timedelta(days=8):
        return "month"
    short = table["date"].max() - table["date"].min() < pd.Timedelta(days=180)
    return "day" if short and interval < pd.Timedelta(days=1.5) else "week"


def _listing(names: list[str], columns: list[int]) -> str:
    return ", ".join(f"`{names[column][:60]}`" for column in columns[:20])


def _checks(doubts: list[str]) -> str:
    return "".join(_comment(f"CHECK: {doubt}") for doubt in doubts)


def _comment(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "".join(f"# {line}\n" for line in textwrap.wrap(printable, 98, break_long_words=False))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + " }"
        )
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
