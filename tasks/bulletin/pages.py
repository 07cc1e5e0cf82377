"""The templates. Everything put into them is escaped, except charts."""

from datetime import datetime
from functools import cache
from typing import Any

import jinja2

from ...models.alerts.levels import LEVELS
from .wording import count, moment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def age(time: datetime, now: datetime) -> str:
    days = (now.date() - time.date()).days
    return "today" if days <= 0 else f"{count(days, 'day')} ago"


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
