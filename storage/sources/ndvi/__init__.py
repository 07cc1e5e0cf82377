"""NDVI from local rasters and from remote services."""
