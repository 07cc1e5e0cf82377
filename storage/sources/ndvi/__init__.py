"""NDVI from the user's rasters and from remote services.

`gather` brings two archives of patches up to date: one from `user_rasters`, which reads `formats`,
and one from `remote`, which asks `planetary` and `ornl`. `summary` turns the patches into
`composites`, and those into the monthly table.
"""
