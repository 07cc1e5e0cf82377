"""Read the ROI's window from a remote cloud-optimised GeoTIFF.

The header and the blocks under the window are copied to their places in an otherwise empty local
file. So GDAL never sees a signed address, which it would quote in its errors.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .patch import Label, Patch, UnusableRasterError
from .rasters import DAMAGED, block_span, cut_patches, gdal_session, grid_of, opened
from .roi import Roi

# From a start and an end to those bytes and the size of the file.
ReadRange = Callable[[int, int], tuple[bytes, int]]

_HEADER_BYTES = 65_536
# A COG frames each block with its length and its last bytes, which GDAL may check.
_FRAME_BYTES = 4


def read_cog(read_range: ReadRange, name: str, label: Label, roi: Roi) -> list[Patch]:
    """Nothing, where the ROI is off the raster."""
    header, size = read_range(0, _HEADER_BYTES)
    with TemporaryDirectory() as folder, gdal_session():
        path = Path(folder, "layer.tif")
        with path.open("wb", buffering=0) as copy:
            copy.write(header)
            copy.truncate(size)
            with opened(str(path), "GTiff") as raster:
                grid = grid_of(raster)
                if not (cut := roi.cut(grid)):
                    return []
                spans = _row_spans(raster, cut.inside, size)
            for start, end in spans:
                if end > len(header):
                    copy.seek(start)
                    copy.write(read_range(start, end)[0])
        with opened(str(path), "GTiff", GEOREF_SOURCES="NONE") as raster:
            return cut_patches(raster, grid, name, {0: label}, roi)


def _row_spans(raster: Any, window: Any, size: int) -> list[tuple[int, int]]:
    """The bytes of each row of blocks under the window, which lie together."""
    rows, columns = (
        range(first // side, (end - 1) // side + 1)
        for (first, end), side in zip(window.toranges(), raster.block_shapes[0], strict=True)
    )
    spans = []
    for row in rows:
        starts, ends = zip(*(block_span(raster, row, column) for column in columns), strict=True)
        if min(starts) < _FRAME_BYTES or max(ends) > size:
            raise UnusableRasterError(DAMAGED)
        spans.append((min(starts) - _FRAME_BYTES, max(ends) + _FRAME_BYTES))
    return spans
