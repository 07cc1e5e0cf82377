"""What a published table must look like."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

# The NumPy kinds that each type may have. Text may also be categorical.
_DTYPE_KINDS = {"text": "O", "number": "f", "integer": "iu", "boolean": "b", "time": "M"}


@dataclass(frozen=True)
class Column:
    type: Literal["text", "number", "integer", "boolean", "time"]
    description: str
    unit: str = ""
    # Only some sites or runs have it. Its description says which.
    optional: bool = False


@dataclass(frozen=True)
class Schema:
    description: str
    columns: dict[str, Column]

    def check(self, table_name: str, table: pd.DataFrame) -> None:
        """Raise `TypeError` for other columns or types, which can only be a bug in slopecast."""
        faults = [f"`{name}` is not declared" for name in table if name not in self.columns]
        for name, column in self.columns.items():
            if name not in table:
                faults += [] if column.optional else [f"`{name}` is missing"]
            # A column without values has whichever type pandas fell back on.
            elif table[name].dtype.kind not in _DTYPE_KINDS[column.type] and table[name].count():
                faults.append(f"`{name}` is {table[name].dtype}, not {column.type}")
        if faults:
            raise TypeError(f"The table `{table_name}` breaks its schema: {'; '.join(faults)}.")
