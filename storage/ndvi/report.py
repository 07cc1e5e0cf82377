"""Findings about NDVI."""

from functools import partial

from ...models.findings import Finding

finding = partial(Finding, "ndvi")
