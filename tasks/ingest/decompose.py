"""Split each station's displacement into a trend, a periodic part and a random part."""

import pandas as pd

from slopecast.models.record.record import Record
from slopecast.storage.store.store import Store
from slopecast.tasks.runtime.stage import stage


@stage
def decompose(store: Store, record: Record) -> dict[str, pd.DataFrame]:
    """Describe the record as a whole. No forecast reads this table, since TSD looks ahead."""
    from slopecast.models.decomposition.table import components_table

    return {"components": components_table(record)}
