"""A refresh's tables, any of which may be absent."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from slopecast.models.forecasters.registry import ISSUED
from slopecast.storage.errors import InputError
from slopecast.storage.store.store import Outputs, Store

# What reading a lost or damaged file of the store raises.
UNREADABLE = InputError, FileNotFoundError, ValueError


@dataclass(frozen=True)
class Published:
    store: Store
    outputs: Outputs
    _read: dict[str, Any] = field(default_factory=dict)

    def get(self, name: str) -> Any:
        """Its value, or None. A lost or damaged table costs a page only its part."""
        if name not in self._read:
            self._read[name] = None
            with suppress(*UNREADABLE):
                if ref := self.outputs.get(name):
                    self._read[name] = self.store.get(ref)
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
