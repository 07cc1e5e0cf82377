"""The templates. Everything put into them is escaped, except charts."""

from functools import cache
from typing import Any

import jinja2

from slopecast.models.alerts.levels import LEVELS

from .wording import age, count, moment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"moment": moment, "age": age, "counted": count}
    environment.globals["LEVELS"] = LEVELS
    return environment
