"""NDVI from the user's rasters and from remote services.

`gather` brings three archives of patches up to date: from `user_rasters`, which reads `formats`;
from `remote`, which asks `planetary` and `ornl` for MODIS; and from `continuation`, which asks for
`sentinel2`. `summary` turns the patches into `composites`, and those into the monthly table.
"""
