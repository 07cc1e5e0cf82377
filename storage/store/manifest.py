"""The manifest: the one file of a store that says what is published."""

from datetime import UTC, date, datetime

from pydantic import BaseModel

from .outbox import Message, Told

FORMAT_VERSION = 1

# The name of a stored object, which is a hash of its content.
Ref = str
# Stored objects by the names that they are published or recalled under.
Outputs = dict[str, Ref]


class Issue(BaseModel):
    """A forecast that was really issued. It is kept for good, with what it was made from."""

    origin: date
    revision: int
    issued_at: datetime
    version: str
    forecast: Ref
    inputs: Outputs


class Failure(BaseModel):
    """Why the last refresh failed."""

    failed_at: datetime
    reason: str
    started_at: datetime | None = None


class Manifest(BaseModel):
    """What the store publishes. It is written last, so readers never see half of a run."""

    format_version: int = FORMAT_VERSION
    published: Outputs = {}
    # When each command last published.
    published_at: dict[str, datetime] = {}
    # For each command, the list of keys that its last run used.
    keys_used: Outputs = {}
    issues: list[Issue] = []
    # The outputs of the last two refreshes whose data differed, oldest first.
    refreshes: list[Outputs] = []
    # The alerts that were last raised from readings alone. Published ones may add to them.
    raised_alerts: Ref = ""
    # The readings, findings and inputs of the published alerts, until a refresh publishes them.
    ahead: Outputs = {}
    # When the sources of the published alerts, and of the published refresh, were read.
    alerts_read_at: datetime | None = None
    refresh_read_at: datetime | None = None
    # The alert levels that events last announced, by station.
    announced_levels: dict[str, str] = {}
    # What the sources looked like when the last refresh began, for the watcher.
    sources_signature: str = ""
    failure: Failure | None = None
    outbox: list[Message] = []
    told: Told = Told()

    @property
    def current(self) -> Outputs:
        """What a page shows: the published outputs, with the readings that the alerts are of."""
        return self.published | self.ahead

    @property
    def has_news(self) -> bool:
        """Whether anything waits to be sent, or alerts are out that no refresh has caught up on."""
        return bool(self.outbox or self.ahead) or self.published.get("alerts") == self.raised_alerts

    @property
    def last_published_at(self) -> datetime:
        """When any command last published."""
        return max(self.published_at.values(), default=datetime.min.replace(tzinfo=UTC))

    def add(self, command: str, outputs: Outputs, keys_used: Ref) -> None:
        """Publish a command's outputs over any of the same names."""
        self.published |= outputs
        self.published_at[command] = datetime.now(UTC)
        self.keys_used[command] = keys_used

    def refs(self) -> set[Ref]:
        """Every object that the manifest names."""
        named = [self.published, self.ahead, self.keys_used, *self.refreshes]
        named += [issue.inputs | {"forecast": issue.forecast} for issue in self.issues]
        return {ref for outputs in named for ref in outputs.values()}
