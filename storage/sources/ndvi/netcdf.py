"""Read the ROI's window from a NetCDF file, such as one of AppEEARS."""

from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from slopecast.storage.site.ndvi import NdviSource

from .names import label_bands, layer_of
from .patch import Patch, UnusableRasterError
from .rasters import DAMAGED, grid_of, open_raster, read_patches
from .roi import DEGREES, Roi


def read_netcdf(path: str, location: str, roi: Roi, source: NdviSource) -> list[Patch]:
    """A patch for each useful variable and time. The file called `path` lies at `location`."""
    with open_raster(location, "netCDF") as container:
        # A file of one variable opens as that variable.
        only = [container.tags(1)["NETCDF_VARNAME"]] if container.count else []
        variables = only or [name.rpartition(":")[2] for name in container.subdatasets]
    # Beside a variable that is called NDVI, one whose name says nothing is something else.
    called_ndvi = [variable for variable in variables if "ndvi" in variable.lower()]
    _check_length(location, variables)
    patches = []
    for variable in variables:
        if called_ndvi and variable not in called_ndvi and layer_of(variable) == "ndvi":
            continue
        with _open_variable(location, variable) as raster:
            tags = raster.tags()
            if labels := label_bands(path, [variable] * raster.count, source, _times(raster, tags)):
                grid = grid_of(raster, DEGREES if "degrees_east" in tags.values() else "")
                patches += read_patches(raster, grid, PurePosixPath(path).name, labels, roi)
    return patches


def _open_variable(location: str, variable: str) -> Any:
    return open_raster(f'NETCDF:"{location}":{variable}', "netCDF")


def _check_length(location: str, variables: list[str]) -> None:
    """The classic format is uncompressed, and its library reads zeros past the end of a file."""
    with Path(location).open("rb") as file:
        if file.read(3) != b"CDF":
            return
    stored_bytes = 0
    for variable in variables:
        with _open_variable(location, variable) as raster:
            item_bytes = np.dtype(raster.dtypes[0]).itemsize
            stored_bytes += raster.count * raster.height * raster.width * item_bytes
    if Path(location).stat().st_size < stored_bytes:
        raise UnusableRasterError(DAMAGED)


def _times(raster: Any, tags: dict[str, str]) -> list[date]:
    """AppEEARS calls its calendar Julian, but counts ordinary days."""
    dimension = tags.get("NETCDF_DIM_EXTRA", "").strip("{}")
    unit, since, origin = tags.get(f"{dimension}#units", "").partition(" since ")
    if not since:
        return []
    elapsed = [float(raster.tags(band)[f"NETCDF_DIM_{dimension}"]) for band in raster.indexes]
    try:
        return list((pd.Timestamp(origin) + pd.to_timedelta(elapsed, unit=unit)).date)
    except ValueError:
        raise UnusableRasterError(
            f"its times are in `{unit} since {origin}`. Save them as days since a date"
        ) from None
