"""Findings about NDVI."""

from functools import partial

from slopecast.models.findings import Finding

finding = partial(Finding, "ndvi")
