"""What is measured: how each quantity's column is known, and which values it can take."""

from dataclasses import dataclass
from typing import Literal

from slopecast.models.record.drivers import GROUNDWATER, RAINFALL, RESERVOIR

DISPLACEMENT = "displacement_mm"

Unit = Literal["mm", "cm", "m", "in", "ft"]
MILLIMETRES: dict[Unit, float] = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "ft": 304.8}


@dataclass(frozen=True)
class Quantity:
    """Something that is measured, by its section in the site file and its column in tables."""

    section: str
    column: str
    unit: Unit
    limits: tuple[float, float]  # Beyond anything recorded, so that no real reading is lost.
    words: str  # A pattern that finds the quantity's name in a header.
    # A pattern of words that make a header ambiguous, and the settings that decide it.
    doubt: tuple[str, str] | None = None
    ncdc_sheet: str | None = None  # A driver's sheet in the Three Gorges workbooks.


QUANTITIES = {
    quantity.column: quantity
    for quantity in (
        Quantity(
            "displacement",
            DISPLACEMENT,
            "mm",
            (-1e6, 1e6),
            r"displ|\bdisp\b|movement|deformation|d[eé]placement|verschiebung|spostament"
            r"|desplazamiento|extensometer|位移|变形|形变",
            (
                r"increment|\b(incr?|change|delta)\b|增量|(本次|本期|月|日)(位移|变形)",
                '`values = "increments"` or `values = "totals"`',
            ),
        ),
        Quantity(
            "rainfall",
            RAINFALL,
            "mm",
            (0.0, 10_000.0),
            r"\brain|pr[eé]cip|\bprcp\b|pluie|niederschlag|pioggia|lluvia|降雨|降水|雨量",
            (
                r"cumul|\b(a?c?cum|counter)\b|累计|累积",
                '`values = "totals"` for a counter, or `values = "increments"`',
            ),
            "降雨量",
        ),
        Quantity(
            "reservoir_level",
            RESERVOIR,
            "m",
            (-500.0, 7000.0),
            r"reservoir|\brwl\b|^(water |lake |river )?level\b|库水位|长江水位|^水位",
            ncdc_sheet="长江水位",
        ),
        Quantity(
            "groundwater_level",
            GROUNDWATER,
            "m",
            (-2000.0, 7000.0),
            r"ground ?water|\bgwl\b|water table|piezo|^(water )?level\b|地下水|^水位|埋深",
            (r"depth|below|埋深", '`values = "depths"` or `values = "levels"`'),
        ),
    )
}
