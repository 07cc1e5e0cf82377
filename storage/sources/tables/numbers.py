"""Cells as numbers, in the spellings that people and loggers use."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from slopecast.models.arrays import Floats
from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import TableFormat

from .codes import CODES
from .faults import State, are_stray
from .grids import Grid, cell_text

MISSING_WORDS = (
    *("na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nd", "n.d.", "missing", "no data"),
    *("-", "--", "---", "–", "—", "/", "?", "缺测", "缺", "未测"),
)

_NUMBER = {
    mark: rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[-+]?\d+)?"
    for mark, group in (".,", ",.")
}


def as_text(cells: pd.Series) -> pd.Series:
    """Trimmed text, with full-width characters made plain. A blank cell is empty."""
    if cells.dtype != "str":
        cells = cells.astype(object).map(cell_text, na_action="ignore").astype("str")
    plain = pc.utf8_normalize(pa.array(cells.fillna(""), pa.large_string()), "NFKC")
    return pc.utf8_trim_whitespace(plain).to_pandas().set_axis(cells.index).astype("str")


def parse_numbers(
    cells: pd.Series, grid: Grid, column: int, form: TableFormat, unit: str
) -> tuple[Floats, NDArray[np.int8]]:
    """Each cell's value, which is NaN unless its state is READ or CODE."""
    values = _plain_numbers(
        cells, form.decimal == "." or (not form.decimal and grid.separator == ",")
    )
    if values is not None:
        states = np.isnan(values).astype(np.int8)
    else:
        codes, distinct = cells.factorize(use_na_sentinel=False)
        values, states = _spelled_numbers(pd.Series(distinct), cells, grid, column, form, unit)
        values, states = values[codes], states[codes]
    states[(states == State.READ) & np.isin(values, CODES)] = State.CODE
    states[np.isin(values, _declared_numbers(form.missing))] = State.MISSING
    states[np.isinf(values)] = State.UNREADABLE
    return np.where((states == State.READ) | (states == State.CODE), values, np.nan), states


def _plain_numbers(cells: pd.Series, point_is_decimal: bool) -> Floats | None:
    if cells.dtype == np.float32:  # Through text, so that -999.9 is still -999.9.
        cells, point_is_decimal = pa.array(cells).cast(pa.string()).to_pandas(), True
    if cells.dtype.kind in "fiu":
        return np.asarray(cells, dtype=np.float64)
    if cells.dtype == "str" and point_is_decimal:
        with suppress(pa.ArrowInvalid):
            numbers = pa.array(cells).cast(pa.float64())
            if not pc.any(pc.is_nan(numbers)).as_py():
                return np.asarray(numbers.to_numpy(zero_copy_only=False))
    return None


def _spelled_numbers(
    distinct: pd.Series, cells: pd.Series, grid: Grid, column: int, form: TableFormat, unit: str
) -> tuple[Floats, NDArray[np.int8]]:
    words = as_text(distinct).str.lower()
    text = words.str.replace("−", "-").str.replace(rf"(\d) ?{unit}$", r"\1", regex=True)
    # A workbook's own numbers have no spelling to judge.
    typed = pd.Series(False, distinct.index)
    if distinct.dtype == object:
        typed = distinct.map(lambda cell: not isinstance(cell, str)) & text.str.fullmatch(
            _NUMBER["."]
        )
    fits = {mark: text.str.fullmatch(pattern) & ~typed for mark, pattern in _NUMBER.items()}
    either = fits["."] & fits[","] & text.str.contains("[.,]")
    votes = {mark: int((fits[mark] & ~fits[other]).sum()) for mark, other in (".,", ",.")}
    mark = form.decimal or ("," if votes[","] > votes["."] else ".")
    if not form.decimal and either.any():
        doubtful = False
        if all(votes.values()):
            fits[mark] &= ~either
        elif not any(votes.values()) and _may_be_thousands(text[fits["."]], grid):
            fits[mark] &= ~either
            doubtful = not are_stray(either.sum(), (fits[mark] | typed).sum())
        if doubtful:
            example = distinct[either.idxmax()]
            raise InputError(
                f"{grid.place.address((cells == example).idxmax(), column)}: the mark in "
                f'`{example}` may set off decimals or thousands. Set `decimal = "."` or '
                '`decimal = ","`.'
            )
    digits = text.where(fits[mark]).str.replace(rf"[^-+\de{mark}]", "", regex=True)
    digits = digits.str.replace(",", ".").mask(typed, text)
    values = np.asarray(pa.array(digits).cast(pa.float64()).to_numpy(zero_copy_only=False))
    markers = as_text(pd.Series([*MISSING_WORDS, *form.missing], dtype=object)).str.lower()
    states = np.select(
        [words == "", words.isin(markers), np.isnan(values)],
        [State.BLANK, State.MISSING, State.UNREADABLE],
        State.READ,
    )
    return values, states.astype(np.int8)


def _may_be_thousands(numbers: pd.Series, grid: Grid) -> bool:
    """For a column whose marks all stand before three digits, as in 1,234 and 1.234."""
    hundreds = numbers.str.fullmatch(r"-?\d{3}").any()
    small = numbers.str.fullmatch(r"-?\d\.\d{3}").any()
    return bool(grid.separator == ";" or numbers.str.contains(",").any() or (hundreds and small))


def _declared_numbers(missing: Sequence[str | float]) -> list[float]:
    return list(pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna())
