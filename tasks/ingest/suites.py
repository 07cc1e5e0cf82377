"""Run a table's expectations as a Great Expectations suite. Importing this takes seconds."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.core.expect_column_values_to_be_between import (
    ExpectColumnValuesToBeBetween,
)
from great_expectations.expectations.core.expect_table_row_count_to_be_between import (
    ExpectTableRowCountToBeBetween,
)

from slopecast.models.findings import Finding
from slopecast.storage.sources.tables.expectations import Expectation

# Great Expectations keeps the current context in a global.
_LOCK = threading.Lock()
# It also sets this logger to INFO, and announces each context's scratch folder.
logging.getLogger("great_expectations.data_context.types.base").setLevel(logging.WARNING)


def run_suite(
    source: str, table: pd.DataFrame, column: str, expectations: Sequence[Expectation]
) -> tuple[pd.DataFrame, list[Finding]]:
    """One row for each check, and the findings of those that failed."""
    checks, findings = [], []
    with _LOCK:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas(source).add_dataframe_asset(source)
        batches = asset.add_batch_definition_whole_dataframe(source)

        def check(name: str, frame: pd.DataFrame, expectation: Any) -> bool:
            outcome = batches.get_batch({"dataframe": frame}).validate(expectation)
            if not outcome.success and not outcome.result:
                raise RuntimeError(f"The check `{name}` could not run: {outcome.exception_info}")
            count = outcome.result.get("unexpected_count", int(not outcome.success))
            checks.append((source, name, bool(outcome.success), int(count)))
            return bool(outcome.success)

        check(
            f"there are dated values of {column}",
            table[[column]].dropna().head(),
            ExpectTableRowCountToBeBetween(min_value=1),
        )
        for each in expectations:
            low, high = (bound if np.isfinite(bound) else None for bound in each.bounds)
            # Most measures are 0 in nearly every row, and only float64 is checked at speed.
            passes_zero = each.bounds[0] <= 0 <= each.bounds[1]
            measures = each.measures[each.measures != 0] if passes_zero else each.measures
            frame = pd.DataFrame({"measure": measures.astype(np.float64, copy=False)}, copy=False)
            bounded = ExpectColumnValuesToBeBetween(column="measure", min_value=low, max_value=high)
            if not check(each.name, frame, bounded):
                findings += each.findings(source)
    columns = ["source", "expectation", "success", "unexpected_count"]
    return pd.DataFrame(checks, columns=columns), findings
