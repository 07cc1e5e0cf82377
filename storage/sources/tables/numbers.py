"""Cells as numbers, in the spellings that people and loggers use."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from slopecast.models.arrays import Floats
from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import TableFormat

from .faults import State, are_stray
from .sheets import Body, cell_text

MISSING_WORDS = (
    *("na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nd", "n.d.", "missing", "no data"),
    *("-", "--", "---", "–", "—", "/", "?", "缺测", "缺", "未测"),
)
_EITHER_SIGN = (
    *(999.9, 999.99, 999.999, 6999, 7999, 9999, 9999.9, 9999.99, 9999.999),
    *(99999, 99999.9, 99999.99, 999999, 9999999),
    *(32766, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1),
)
# Over-range codes, which are compared with the cell as it is written, before any unit or scale. A
# plain 999 is too common a reading to be among them.
_CODES = (-999, *_EITHER_SIGN, *(-code for code in _EITHER_SIGN))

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
    body: Body, column: int, form: TableFormat, unit: str
) -> tuple[Floats, NDArray[np.int8]]:
    """Each cell's number as written, and its `State`. The number is NaN unless READ or CODE.

    A cell may end in `unit`. A decimal mark that is in doubt raises an `InputError`.
    """
    cells = body.cells[column]
    point_is_decimal = form.decimal == "." or (not form.decimal and body.separator == ",")
    values = _plain_numbers(cells, point_is_decimal)
    if values is not None:
        states = np.isnan(values).astype(np.int8)
    else:
        codes, distinct = cells.factorize(use_na_sentinel=False)
        values, states = _spelled_numbers(pd.Series(distinct), body, column, form, unit)
        values, states = values[codes], states[codes]
    states[(states == State.READ) & np.isin(values, _CODES)] = State.CODE
    states[np.isin(values, pd.to_numeric(form.missing, errors="coerce"))] = State.MISSING
    states[np.isinf(values)] = State.UNREADABLE
    return np.where((states == State.READ) | (states == State.CODE), values, np.nan), states


def _plain_numbers(cells: pd.Series, point_is_decimal: bool) -> Floats | None:
    """A column that Arrow can read whole, as a logger writes it, and None for any other."""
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
    distinct: pd.Series, body: Body, column: int, form: TableFormat, unit: str
) -> tuple[Floats, NDArray[np.int8]]:
    """The same for a column's distinct cells, whose decimal mark is the one that most show."""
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
        in_doubt = not any(votes.values()) and _may_be_thousands(text[fits["."]], body.separator)
        if in_doubt or all(votes.values()):
            fits[mark] &= ~either
        if in_doubt and not are_stray(either.sum(), (fits[mark] | typed).sum()):
            example = distinct[either.idxmax()]
            raise InputError(
                f"{body.place.address((body.cells[column] == example).idxmax(), column)}: the mark "
                f'in `{example}` may set off decimals or thousands. Set `decimal = "."` or '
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


def _may_be_thousands(numbers: pd.Series, separator: str | None) -> bool:
    """For a column whose marks all stand before three digits, as in 1,234 and 1.234."""
    hundreds = numbers.str.fullmatch(r"-?\d{3}").any()
    small = numbers.str.fullmatch(r"-?\d\.\d{3}").any()
    return bool(separator == ";" or numbers.str.contains(",").any() or (hundreds and small))
