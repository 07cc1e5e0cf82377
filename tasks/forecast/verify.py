"""Score the forecasts that were really issued, as readings arrive."""

import pandas as pd

from slopecast.models.findings import Finding, findings_table
from slopecast.models.issuing.verification import verification_metrics, verification_table
from slopecast.models.record.record import Record
from slopecast.storage.store.store import Issue, Ref, Store
from slopecast.tasks.runtime.stage import stage


@stage
def verify(store: Store, record: Record, forecast: Ref, issues: list[Issue]) -> dict[str, object]:
    """Each issued forecast beside its outcome. `forecast`, the newest, only gives the columns."""
    never = pd.Series(dtype="datetime64[us, UTC]")
    tables = [store.get(forecast)[:0].assign(issued_at=never, revision=0)]
    findings = []
    for issue in issues:
        if store.has(issue.forecast):
            table = store.get(issue.forecast)
            tables.append(table.assign(issued_at=issue.issued_at, revision=issue.revision))
        else:
            message = (
                f"The forecast issued for {issue.origin} cannot be verified: its file, "
                f"objects/{issue.forecast}, was deleted from the store. Restore it from a backup."
            )
            findings.append(Finding("forecast", "lost forecast", "warning", message))
    forecasts = pd.concat(tables, ignore_index=True).astype({"issued_at": never.dtype})
    verification = verification_table(record, forecasts)
    return {
        "verification": verification,
        "verification_metrics": verification_metrics(verification),
        "findings": findings_table(findings),
    }
