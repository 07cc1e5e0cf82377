"""The one Jinja environment. All that is put into a page is escaped, unless it is marked safe."""

from typing import Any

import jinja2

from slopecast.models.alerts.levels import LEVELS
from slopecast.models.findings import some_of

from .wording import age, count, moment, utc

# Each of these packages keeps its own pages in `templates/`.
_PACKAGES = "slopecast.tasks.reports.bulletin", "slopecast.tasks.study"
_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in _PACKAGES]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {
    "moment": moment,
    "age": age,
    "counted": count,
    "utc": utc,
    "some_of": some_of,
}
_ENVIRONMENT.globals["LEVELS"] = LEVELS


def render_page(template: str, **values: Any) -> str:
    """The HTML of the template with this file name."""
    return _ENVIRONMENT.get_template(template).render(**values)
