"""Have Great Expectations judge a parsed table. Importing it takes seconds, so import this late."""

import difflib
import threading
from functools import partial
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from pydantic.alias_generators import to_snake

from slopecast.models.findings import Finding
from slopecast.storage.sources.tables.expectations import Expectation, capped
from slopecast.storage.sources.tables.read import Parsed
from slopecast.storage.sources.tables.rows import Rows

# Great Expectations keeps the current context in a global.
_LOCK = threading.Lock()
_TYPES = {
    to_snake(name): kind
    for name, kind in vars(gx.expectations).items()
    if name.startswith(
        ("ExpectColumn", "ExpectCompound", "ExpectMulti", "ExpectSelect", "ExpectTable")
    )
}
_UNEXPECTED_ROWS = {"result_format": "COMPLETE", "return_unexpected_index_query": False}


def run_suite(parsed: Parsed) -> tuple[pd.DataFrame, list[Finding]]:
    """The rows of `checks` for a table's expectations, and all the findings about the table."""
    source = parsed.rows.source.quantity.section
    remarks = dict.fromkeys(parsed.remarks)
    checks, findings = [], []
    for check in dict.fromkeys(remark.check for remark in remarks):
        findings += capped([remark for remark in remarks if remark.check == check], lambda it: it)
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    with _LOCK:
        context = gx.get_context(config, mode="ephemeral")
        asset = context.data_sources.add_pandas(source).add_dataframe_asset(source)
        batches = asset.add_batch_definition_whole_dataframe(source)
        for expectation in parsed.expectations:
            try:
                success, result = _judge(batches, expectation)
                found = [] if success else _findings(expectation, result, parsed.rows)
            except Exception as error:  # Whatever is wrong with a user's must hide no alarm.
                if not expectation.is_users:
                    raise
                message = (
                    f"[{source}] `{expectation.name}` could not be checked: "
                    f"{' '.join(str(error).split())[:400].rstrip('.')}. Correct it in the site "
                    f"file. The columns are {', '.join(expectation.table)}."
                )
                success, result, found = (
                    False,
                    {},
                    [Finding(source, "expectation", "warning", message)],
                )
            count = result.get("unexpected_count", int(not success))
            checks.append(
                {
                    "source": source,
                    "expectation": expectation.name,
                    "success": success,
                    "unexpected_count": int(count),
                }
            )
            findings += found
    return pd.DataFrame(checks), findings


def _judge(batches: Any, expectation: Expectation) -> tuple[bool, dict[str, Any]]:
    """Great Expectations' verdict, and its result with the positions of the unexpected rows."""
    if expectation.type not in _TYPES:
        closest = difflib.get_close_matches(expectation.type, _TYPES, n=1, cutoff=0)[0]
        raise ValueError(f"Great Expectations has no such type. The closest is `{closest}`")
    table, arguments = expectation.table, expectation.arguments
    if expectation.is_users and table.empty:
        raise ValueError("there is no usable row that it applies to")
    if not expectation.is_users and "column" in arguments:
        # Nulls are never unexpected, and each batch is hashed whole, so they are left out.
        table = table[arguments["column"]].dropna().to_frame()
        if table.empty:
            return True, {}
    outcome = batches.get_batch({"dataframe": table}).validate(
        _TYPES[expectation.type](**arguments), result_format=_UNEXPECTED_ROWS
    )
    if not outcome.success and not outcome.result:
        # There is one report, or one for each metric that could not be worked out.
        reports = outcome.exception_info
        report = reports if "exception_message" in reports else next(iter(reports.values()))
        raise RuntimeError(report["exception_message"])
    return bool(outcome.success), outcome.result


def _findings(expectation: Expectation, result: dict[str, Any], rows: Rows) -> list[Finding]:
    """One for each unexpected row, or one for the table if the expectation is of the whole."""
    finding = partial(
        Finding, rows.source.quantity.section, expectation.check, expectation.severity
    )
    table, message = expectation.table, expectation.message
    unexpected = result.get("unexpected_index_list")
    if expectation.is_users:
        observed = str(result.get("observed_value"))[:200].replace("{", "(").replace("}", ")")
        value = f"{{{rows.source.quantity.column}:.10g}} {{unit}} on {{date}}"
        table = rows.table
        message = (
            f"{{cell}}: {message}, by {value}." if unexpected else f"{message}: found {observed}."
        )

    def finding_of(position: int) -> Finding:
        row = table.loc[position]
        return finding(rows.say(message, row), row["station"] or None, row.get("date"))

    return (
        capped(unexpected, finding_of) if unexpected else [finding(rows.say(message, pd.Series()))]
    )
