"""Split each station's displacement into a trend, a periodic part and a random part."""

import pandas as pd

from ..models.record import Record
from ..storage.store import Store
from .stage import stage


@stage
def decompose(store: Store, record: Record) -> dict[str, pd.DataFrame]:
    """Describe the record as a whole. No forecast reads this table, since TSD looks ahead."""
    from ..models.decomposition.table import components_table

    return {"components": components_table(record)}
