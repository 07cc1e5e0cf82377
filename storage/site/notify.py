"""The site file's `[[notify]]` entries."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from slopecast.models.alerts.levels import LEVELS

from .section import Section


class Receiver(Section):
    """Someone to [tell](notifications.md) of raised levels, failed refreshes and overdue data."""

    url_env: str | None = Field(
        None, description="The environment variable that holds an Apprise URL."
    )
    block: str | None = Field(
        None, description="In its place, a Prefect notification block, as `slack-webhook/duty`."
    )
    least_level: Literal["watch", "warning", "alarm"] = Field(
        "warning", description="The lowest level that this receiver is told of."
    )
    repeat_minutes: float = Field(
        60.0,
        ge=0,
        allow_inf_nan=False,
        description="How often an alarm is repeated until it is acknowledged. 0 is never.",
    )

    @model_validator(mode="after")
    def _names_one_address(self) -> Self:
        if (self.url_env is None) == (self.block is None):
            raise ValueError("give either `url_env` or `block`")
        if self.url_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.url_env, re.ASCII):
            raise ValueError(
                "`url_env` takes the name of an environment variable, such as `DUTY_PHONE`. "
                "The URL is a secret, so put it in that variable"
            )
        if self.block is not None and not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", self.block):
            raise ValueError("write `block` as its type and name, such as `slack-webhook/duty`")
        return self

    @property
    def name(self) -> str:
        """The variable or the block. Only a block's name has a slash."""
        return self.block or f"${self.url_env}"

    def hears_of(self, *levels: str) -> bool:
        """Whether any of these levels is high enough to tell it of."""
        return max(map(LEVELS.index, levels)) >= LEVELS.index(self.least_level)


def distinct_receivers(receivers: list[Receiver]) -> list[Receiver]:
    """Refuse a receiver that is listed twice, which would get each message twice."""
    names = [receiver.name for receiver in receivers]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{repeated[0]} is listed twice. Keep one entry")
    return receivers
