"""What the names of files, bands and variables say: the layer, the date and the product."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import islice
from pathlib import Path, PurePosixPath

from slopecast.storage.site.ndvi import NdviSource

from .patch import BandLabel, Layer, UnusableRasterError
from .schedule import composite_starts

_WORD = r"(?<![a-z])(?:{})(?![a-z])"
# The first match counts. None marks the layers of a product that are of no use here.
_LAYERS: list[tuple[str, Layer | None]] = [
    ("reliability|summaryqa|" + _WORD.format("rely"), "reliability"),
    ("vi.?quality|detailedqa|" + _WORD.format("vi.qa"), "vi_quality"),
    (r"day.?of.?(the.)?year|(?<![a-z])doy(?![a-z]|.?\d{3}(?!\d)|.?\d{7})", "day_of_year"),
    (_WORD.format("evi2?|qa|qc"), None),
    ("ndvi", "ndvi"),
    (
        "reflectance|sur.refl|zenith|azimuth|" + _WORD.format("red|nir|blue|mir|swir|zen|az|angle"),
        None,
    ),
]
_YEAR = r"(?P<Y>19[89]\d|20\d\d)"
_MONTH = r"(?P<m>0[1-9]|1[0-2])"
_DATES = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR}[-_.]?{_MONTH}[-_.]?(?P<d>[0-3]\d)",
        rf"{_YEAR}[-_.]?(?:doy_?)?(?P<j>[0-3]\d\d)(?:000000)?",
        # Not the tail of a date that begins with its day or month, which could be either.
        rf"(?<!\d\d[-_.]\d\d[-_.]){_YEAR}[-_.]?{_MONTH}",
    )
]
_PRODUCT = re.compile(r"(?:M[OY]D|VNP|VJ[12])13[AQC]\d")
_PRODUCED = re.compile(r"\.\d{3}\.(\d{13})(?!\d)")
_SENSORS = {
    "MODIS": r"m[oyc]d\d\d|modis|month_max",
    "VIIRS": r"(vnp|vj[12])\d\d|viirs",
    "Sentinel-2": r"sentinel|s2[a-d]_msi",
    "Landsat": "landsat",
}


def label_bands(
    path: str, bands: Sequence[str], source: NdviSource, times: Sequence[date] = ()
) -> dict[int, BandLabel]:
    """A label for each useful band, by its position from 0.

    `bands` are the bands' names, which may be empty. A band's date comes from `times`, its name,
    the file's name or the settings for undated stacks: whichever is the first to give one.
    """
    file_name = PurePosixPath(path).name
    layers = {
        position: layer
        for position, band in enumerate(bands)
        if (layer := layer_of(band, file_name))
    }
    starts: Sequence[date | None] = times or [date_in(band, source.date_format) for band in bands]
    if not all(starts[position] for position in layers):
        starts = _undated_starts(path, len(bands), list(layers.values()), source)
    return {
        position: label_of(f"{bands[position]} {file_name}", layer, start)
        for position, layer in layers.items()
        if (start := starts[position])
    }


def label_of(name: str, layer: Layer, start: date) -> BandLabel:
    """Add the product and the production time that a granule's name holds, if it does."""
    product, produced = _PRODUCT.search(name), _PRODUCED.search(name)
    return BandLabel(layer, start, product[0] if product else "", produced[1] if produced else "")


def sensor_of(name: str) -> str:
    """The sensor that the name of a product or file tells of, or "unknown"."""
    sensors = (sensor for sensor, pattern in _SENSORS.items() if re.search(pattern, name.lower()))
    return next(sensors, "unknown")


def layer_of(*names: str) -> Layer | None:
    """By the first name that tells: None for a layer of no use, and NDVI where none tells."""
    for name in filter(None, names):
        for pattern, layer in _LAYERS:
            if re.search(pattern, name.lower()):
                return layer
    return "ndvi"


def date_in(name: str, date_format: str | None = None) -> date | None:
    """The first date in a name. A later one says when the file was made."""
    patterns = [_format_pattern(date_format)] if date_format else _DATES
    matches = [match for pattern in patterns if (match := pattern.search(name))]
    if not matches:
        return None
    match = min(matches, key=re.Match.start)
    parts = {code: int(digits) for code, digits in match.groupdict().items()}
    try:
        day = date(parts["Y"], parts.get("m", 1), parts.get("d", 1))
    except ValueError:
        return None
    day += timedelta(parts.get("j", 1) - 1)
    return day if day.year == parts["Y"] else None


def _format_pattern(date_format: str) -> re.Pattern[str]:
    pattern = re.escape(date_format)
    for code, digits in ("Y", 4), ("j", 3), ("m", 2), ("d", 2):
        pattern = pattern.replace(f"%{code}", rf"(?P<{code}>\d{{{digits}}})")
    return re.compile(pattern)


def _undated_starts(path: str, count: int, layers: list[Layer], source: NdviSource) -> list[date]:
    if len(set(layers)) == len(layers):
        name = path if source.date_format else PurePosixPath(path).name
        if start := date_in(name, source.date_format):
            return [start] * count
        raise UnusableRasterError(
            "its name holds no date that can be told for certain. Set `date_format`, such as "
            '"%d-%m-%Y", or narrow `path` to leave the file out'
        )
    if source.first_band_date:
        return list(islice(composite_starts(source.first_band_date, source.composite_days), count))
    if not source.band_dates:
        raise UnusableRasterError(
            f"its {count} bands have no dates. Set `band_dates` to a file that lists them, or "
            "`first_band_date` if no composite is skipped"
        )
    try:
        lines = Path(source.band_dates).read_text("utf-8-sig").split()
        starts = [date.fromisoformat(line) for line in lines]
    except ValueError as error:
        raise UnusableRasterError(
            f"its dates in {source.band_dates} cannot be read ({error}). Write YYYY-MM-DD lines"
        ) from None
    if len(starts) != count:
        raise UnusableRasterError(
            f"it has {count} bands, but {source.band_dates} lists {len(starts)} dates. "
            "List one for each band"
        )
    return starts
