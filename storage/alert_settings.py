"""The site file's `[alerts]` section."""

from .settings import Section


class AlertSettings(Section):
    """The engineer's thresholds."""
