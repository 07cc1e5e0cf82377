"""What a run has made so far, on its way to being published."""

from dataclasses import dataclass, field

import pandas as pd

from slopecast import __version__
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Outputs, Ref, Store

from .runtime.stage import stage

_SEVERITIES = ["error", "warning", "note"]


@dataclass
class Results:
    store: Store
    outputs: Outputs = field(default_factory=dict)
    # Every stage may report, and every source is checked. Each list becomes one table.
    findings: list[Ref] = field(default_factory=list)
    checks: list[Ref] = field(default_factory=list)
    files: Outputs = field(default_factory=dict)

    def add(self, made: Outputs, *names: str, source: str | None = None) -> Outputs:
        """Keep a stage's reports, and those of its outputs that are named for publication."""
        self.outputs |= {name: made[name] for name in names if name in made}
        self.findings += [made["findings"]] if "findings" in made else []
        self.checks += [made["checks"]] if "checks" in made else []
        if source:
            self.files[source] = made["files"]
        return made

    def complete(self, site: Site) -> Outputs:
        """The outputs, with all reports and their `inputs`."""
        reports = gather_reports(self.store, self.findings, self.checks)
        return self.outputs | reports | self.inputs(site)

    def inputs(self, site: Site) -> Outputs:
        """A note of what the outputs were made from."""
        inputs = {
            "version": __version__,
            "settings": site.model_dump(mode="json", exclude_none=True),
            "files": {source: self.store.get(ref) for source, ref in self.files.items()},
        }
        return {"inputs": self.store.put(inputs)}


@stage
def gather_reports(store: Store, findings: list[Ref], checks: list[Ref]) -> dict[str, object]:
    """One table of all findings, the gravest first, and one of all checks."""
    reported = pd.concat(map(store.get, findings), ignore_index=True)
    return {
        "findings": reported.sort_values(
            "severity", key=lambda column: column.map(_SEVERITIES.index), kind="stable"
        ),
        "checks": pd.concat(map(store.get, checks), ignore_index=True),
    }
