"""For tests of what a network is given and what is done with it, not of how well it learns."""

from contextlib import contextmanager
from unittest.mock import patch

from slopecast.models.networks.trainer import Job


@contextmanager
def brief_training(steps=3):
    with patch.object(Job, "steps", steps):
        yield
