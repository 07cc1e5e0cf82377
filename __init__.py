"""Landslide displacement forecasts, alert levels and bulletins."""

import os
from typing import Any

__version__ = "0.1.0"

# Prefect reads these when it is first imported, so they are set ahead of every submodule.
# Nothing else in the package changes a global setting on import.
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}
for _name, _value in _NO_TELEMETRY.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    """`slopecast.forecast` loads on first use, so that the command line starts at once."""
    if name != "forecast":
        raise AttributeError(name)
    from .deployments.notebook import forecast

    return forecast
