"""A refresh's tables, any of which may be absent."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from slopecast.models.forecasters.registry import ISSUED
from slopecast.storage.store.store import Outputs, Store


@dataclass(frozen=True)
class Published:
    store: Store
    outputs: Outputs
    _read: dict[str, Any] = field(default_factory=dict)

    def get(self, name: str) -> Any:
        """The value of this name, or None."""
        if name not in self._read:
            ref = self.outputs.get(name)
            self._read[name] = self.store.get(ref) if ref and self.store.has(ref) else None
        return self._read[name]

    def rows(self, name: str, **equal: Any) -> pd.DataFrame:
        """The rows with these values. An absent table has no rows, and no columns."""
        table = self.get(name)
        if table is None:
            return pd.DataFrame()
        for column, value in equal.items():
            table = table[table[column] == value] if len(table) else table
        return table

    def issued(self, name: str, station: str, **equal: Any) -> pd.DataFrame:
        """A station's rows of the issued forecast, in a table that has every model's."""
        return self.rows(name, station=station, model=ISSUED, **equal)
