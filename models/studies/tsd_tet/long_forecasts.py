"""The two things that "forecasting N months" can mean, which the paper does not tell apart."""

import pandas as pd

from slopecast.models.studies.result import Figure, Table
from slopecast.models.studies.scoring import rmse_lines

from .split import PROPOSED

ONE_STEP, MULTI_STEP = "one-step run", "true multi-step"
EXPLANATION = (
    "A one-step run forecasts each of the first test months from the month before, with its "
    "reading in hand. A true multi-step forecast covers the same months from the last validation "
    "month, and feeds on its own output; drivers then repeat the previous year's low frequencies."
)


def first_months(forecasts: pd.DataFrame, months: int) -> pd.DataFrame:
    """Both kinds of forecast of the first test months."""
    first = forecasts[forecasts["date"].rank(method="dense") <= months]
    return pd.concat(
        [
            first[first["horizon"] == 1].assign(forecast=ONE_STEP),
            first[first["origin"] == forecasts["origin"].min()].assign(forecast=MULTI_STEP),
        ]
    )


def long_forecast_figure(scored: pd.DataFrame, x: str, x_label: str, caption: str) -> Figure:
    """RMSE against the column `x`, with a panel for each protocol and kind of forecast."""
    panels = [
        rmse_lines(f"{str(protocol).capitalize()}, {kind}", rows, x, x_label)
        for (protocol, kind), rows in scored.groupby(["protocol", "forecast"], sort=False)
    ]
    return Figure("rmse", caption, panels)


def advantage_table(scored: pd.DataFrame, x: str) -> Table:
    """The paper states TET's advantage as its relative gain in R² over the Transformer."""
    by_model = scored.groupby(["protocol", "forecast", x, "model"], sort=False)[
        ["rmse_mm", "r2"]
    ].mean()
    tet, rival = (by_model.xs(name, level="model") for name in (PROPOSED, "tsd_transformer"))
    rows = pd.DataFrame(
        {
            "tet_r2": tet["r2"],
            "transformer_r2": rival["r2"],
            "r2_gain_percent": 100
            * (tet["r2"].where(tet["r2"] > 0) / rival["r2"].where(rival["r2"] > 0) - 1),
            "rmse_gain_percent": 100 * (1 - tet["rmse_mm"] / rival["rmse_mm"]),
        }
    )
    caption = (
        "TET's gain over the Transformer, from their mean scores over the seeds. That in R² is "
        "blank unless both R² are positive."
    )
    return Table("advantage", caption, rows.reset_index())
