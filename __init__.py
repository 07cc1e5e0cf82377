"""Landslide displacement forecasts, alert levels and bulletins."""

import os
from typing import Any

__version__ = "0.1.0"

# Prefect reads these when it is first imported, so they are set ahead of every submodule.
_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # The embedded server migrates its database on first use, which a busy machine is slow to do.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # Prefect's own default lets any web page call a server on this machine.
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "https://none.invalid",
}
for _name, _value in _DEFAULTS.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    """`slopecast.forecast` loads on first use, so that the command line starts at once."""
    if name != "forecast":
        raise AttributeError(name)
    from .deployments.notebook import forecast

    return forecast
