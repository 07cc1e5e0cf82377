"""Read the ROI's window from a NetCDF file, such as one of AppEEARS."""

from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from slopecast.storage.site.ndvi import NdviSource

from .names import label_bands, layer_of
from .patch import Patch, UnusableRasterError
from .rasters import DAMAGED, cut_patches, grid_of, opened
from .roi import DEGREES, Roi


def read_netcdf(path: str, roi: Roi, source: NdviSource, local_copy: str) -> list[Patch]:
    with opened(local_copy, "netCDF") as container:
        # A file of one variable opens as that variable.
        only = [container.tags(1)["NETCDF_VARNAME"]] if container.count else []
        variables = only or [each.rpartition(":")[2] for each in container.subdatasets]
    # Beside a variable that is called NDVI, one whose name says nothing is something else.
    named = [each for each in variables if "ndvi" in each.lower()]
    _check_length(local_copy, variables)
    patches = []
    for variable in variables:
        if named and variable not in named and layer_of(variable) == "ndvi":
            continue
        with _opened_variable(local_copy, variable) as raster:
            tags = raster.tags()
            if labels := label_bands(path, [variable] * raster.count, source, _times(raster, tags)):
                grid = grid_of(raster, DEGREES if "degrees_east" in tags.values() else "")
                patches += cut_patches(raster, grid, PurePosixPath(path).name, labels, roi)
    return patches


def _opened_variable(path: str, variable: str) -> Any:
    return opened(f'NETCDF:"{path}":{variable}', "netCDF")


def _check_length(path: str, variables: list[str]) -> None:
    """The classic format is uncompressed, and its library reads zeros past the end of a file."""
    with Path(path).open("rb") as file:
        if file.read(3) != b"CDF":
            return
    stored_bytes = 0
    for variable in variables:
        with _opened_variable(path, variable) as raster:
            item_bytes = np.dtype(raster.dtypes[0]).itemsize
            stored_bytes += raster.count * raster.height * raster.width * item_bytes
    if Path(path).stat().st_size < stored_bytes:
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
