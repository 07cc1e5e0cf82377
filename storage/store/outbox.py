"""What is to be sent, and what people were told. The manifest holds both, beside the alerts."""

from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

# The receiver of events. Every other receiver is a `[[notify]]` entry.
PREFECT = "Prefect"


class Message(BaseModel):
    """A message or an event that has not yet reached its receiver. It holds no secret."""

    id: UUID = Field(default_factory=uuid4)
    receiver: str
    subject: str
    body: str = ""
    event: dict[str, Any] | None = None


class Told(BaseModel):
    """What has been put into the outbox already, so that a rerun repeats none of it."""

    # The site file's receivers, which must be known when that file is broken.
    receivers: list[str] = []
    # When each receiver was last told of the unacknowledged alarms.
    reminded_at: dict[str, datetime] = {}
    # The newest reading of each station that was reported overdue.
    overdue: dict[str, datetime] = {}
    # The newest reading when every station was last found overdue.
    stale_since: datetime | None = None
    # For each station whose period shows an alarm that has eased since, when that alarm was read.
    eased_alarms: dict[str, datetime] = {}
    # When each station's present level was acknowledged.
    acknowledged_at: dict[str, datetime] = {}
