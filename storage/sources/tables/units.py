"""What a header says of its column's unit. No unit is ever assumed."""

import re
import unicodedata

from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import Unit
from slopecast.storage.site.tables import RainfallSource, TableSource

_UNIT_WORDS: dict[Unit, str] = {
    "mm": "mm|millimet(er|re)s?|毫米",
    "cm": "cm|centimet(er|re)s?|厘米",
    "m": "m|met(er|re)s?|masl|(?<![毫厘分千微])米",
    "in": "in$|inch(es)?",
    "ft": "ft|feet",
}
ANY_UNIT = "|".join(_UNIT_WORDS.values())
_FOREIGN_UNIT = re.compile(r"\b([kmh]?pa|m?bar|psi|[dkμu]m|m?v|hz|deg)\b|分米|千米|微米")
_FRACTION = re.compile(r"(?i)(\b0[.,]0*1|\b1/10+)\s*(mm|cm|m|in|毫米)\b|tenths|hundredths")
_RATE = re.compile(r"(?:m|in|米)\s*(?:/|per )\s*(\w+)", re.I)


class NoUnitError(InputError):
    """Neither a column's header nor the site file gives its unit."""


def plain(text: str) -> str:
    """A header without regard to case, width, punctuation or spacing."""
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()


def unit_in(header: str) -> Unit | None:
    """The one unit of length that a header names. A fraction, such as 0.1 mm, is none."""
    # A capital M or IN alone is more often part of a station's name.
    words = plain(re.sub(r"(?<![(\[（/])\b(M|IN)\b", "", header.replace("_", " ")))
    found = [
        unit
        for unit, pattern in _UNIT_WORDS.items()
        if re.search(rf"(?<![a-z0-9])({pattern})(?![a-z0-9])(?! \d+$)", words)
    ]
    return found[0] if len(found) == 1 and not _FRACTION.search(header) else None


def without_unit(header: str) -> str:
    """`P1 (mm)` as `P1`."""
    bare = re.sub(rf"(?i)([\s_/]+|\s*[(\[（])({ANY_UNIT})(/\w+)?[)\]）]?$", "", header)
    return bare if bare and unit_in(header) else header


def has_other_unit(header: str, is_rain: bool = False) -> bool:
    """A rate or a pressure, which no factor turns into a length. Daily rain is often in mm/d."""
    if rate := _RATE.search(header):
        return not (is_rain and rate[1].lower() in ("d", "day", "天", "日", "month", "月"))
    foreign = _FOREIGN_UNIT.search(plain(header)) or re.search("[°℃%]", header)
    return bool(foreign) and not unit_in(header)


def unit_of(header: str, column: str, source: TableSource) -> Unit:
    """The unit of the values under `header`, or a refusal that calls the column `column`."""
    doubtful_words, settings = source.quantity.doubt or ("", "")
    if (
        settings
        and not getattr(source, "values", None)
        and re.search(doubtful_words, plain(header))
    ):
        raise InputError(f"{column} can be read in two ways. Set {settings}.")
    if not source.unit and has_other_unit(header, isinstance(source, RainfallSource)):
        raise InputError(f"{column} is not a length. Choose another `column`, or set `unit`.")
    if unit := source.unit or unit_in(header):
        return unit
    raise NoUnitError(
        f'{column} gives no unit. Add the line `unit = "{source.quantity.unit}"` to its section '
        "of the site file, with whichever of mm, cm, m, in and ft is right. For tenths, also add "
        "`scale = 0.1`."
    )
