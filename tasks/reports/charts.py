"""The look that all charts share. Import this inside a stage: matplotlib is slow to load."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib import dates, font_manager
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, INK, GREY = "#CC79A7", "#56B4E9", "#222222", "#888888"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY]

_CHINESE_FONTS = [
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "WenQuanYi Zen Hei",
]
_INSTALLED = set(font_manager.get_font_names())

_STYLE: Any = {
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "date.converter": "concise",
    "font.family": [
        "DejaVu Sans",
        *(font for font in _CHINESE_FONTS if font in _INSTALLED),
        "sans-serif",
    ],
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    # The browser then draws the text, in any script that it has a font for.
    "svg.fonttype": "none",
    "svg.hashsalt": "slopecast",
    # A `$` in a station's name is not mathematics.
    "text.parse_math": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """A context or decorator for drawing and saving. It then restores matplotlib's settings."""
    with mpl.rc_context(_STYLE):
        yield


def figure(rows: int = 1, columns: int = 1, *, size: tuple[float, float], **layout: Any) -> Any:
    """A figure of `size` inches and its axes, as `subplots` gives them, without pyplot's state."""
    canvas = Figure(figsize=size, layout="constrained")
    return canvas, canvas.subplots(rows, columns, **layout)


def few_dates(axes: Any) -> None:
    """Label the x axis with three to seven short dates."""
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def png(chart: Figure, dpi: int = 110) -> bytes:
    """The chart as a PNG file's content."""
    buffer = io.BytesIO()
    chart.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def svg(chart: Figure) -> str:
    """An `<svg>` element, to be placed in a page."""
    buffer = io.StringIO()
    with warnings.catch_warnings():
        # matplotlib only measures the text. The browser draws it, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        chart.savefig(
            buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    document = buffer.getvalue()
    return document[document.index("<svg") :]
