"""A finished run of a study."""

from collections.abc import Mapping
from dataclasses import dataclass

from slopecast.models.studies.papers import Paper
from slopecast.models.studies.plan import Experiment, Subject
from slopecast.models.studies.result import Result
from slopecast.storage.site.file import Site


@dataclass(frozen=True, eq=False)
class StudyRun:
    """The results of the chosen experiments on one station."""

    site: Site
    paper: Paper
    subject: Subject
    results: Mapping[Experiment, Result]

    @property
    def title(self) -> str:
        """It carries its caveats, so that no table or figure goes out without them."""
        caveats = ["synthetic data"] * self.site.synthetic + ["quick run"] * self.subject.quick
        title = f"{self.site.name}, station {self.subject.station}"
        return f"{title} ({', '.join(caveats)})" if caveats else title

    def table_name(self, experiment: Experiment, table: str) -> str:
        """The name under which an experiment's table is exported."""
        return f"study_{self.paper}_{experiment.name}_{table}".replace("-", "_")
