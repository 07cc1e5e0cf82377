"""Tables as CSV that is safe to open in a spreadsheet."""

from typing import BinaryIO

import pandas as pd

# A spreadsheet runs a cell that starts like this as a formula.
_FORMULA = r"^([=+\-@\t\r])"


def write_csv(table: pd.DataFrame, target: BinaryIO) -> None:
    """Write UTF-8 CSV, with a `'` before any text that a spreadsheet would run as a formula."""
    text = table.select_dtypes(["str", "category", "object"])
    guarded = {
        name: text[name].astype("str").str.replace(_FORMULA, r"'\1", regex=True) for name in text
    }
    table.assign(**guarded).to_csv(target, index=False, encoding="utf-8", lineterminator="\n")
