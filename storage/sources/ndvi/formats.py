"""Hand a raster file to the reader of its format, wherever the file lies."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from slopecast.storage.errors import SourceUnavailableError
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.files import explained, fetch

from .files import RasterFile
from .geotiff import GeoTiffReader
from .netcdf import read_netcdf
from .patch import Patch, UnusableRasterError
from .roi import Roi


class Reader:
    def __init__(self, source: NdviSource) -> None:
        self._source, self._roi = source, Roi(source.roi)
        self._geotiffs = GeoTiffReader(self._roi, source)

    def read(self, file: RasterFile) -> list[Patch]:
        suffix = PurePosixPath(file.path).suffix.lower()
        if file.is_local:
            return self._read(file.path, suffix, file.path)
        if file.system and suffix in (".tif", ".tiff"):
            return self._read_in_place(file)
        with TemporaryDirectory() as folder:
            copy = Path(folder, f"raster{suffix}")
            if file.system:
                with explained(file.path):
                    file.system.get_file(file.path, str(copy))
            else:
                copy.write_bytes(fetch(str(self._source.path))[0].content)
            return self._read(file.path, suffix, str(copy))

    def _read_in_place(self, file: RasterFile) -> list[Patch]:
        """GDAL cannot tell a damaged file from a broken connection, so any fault is retried."""
        with explained(file.path):
            try:
                return self._geotiffs.read(file.path, file.path, file.system)
            except UnusableRasterError as error:
                raise SourceUnavailableError(str(error)) from None

    def _read(self, path: str, suffix: str, local_copy: str) -> list[Patch]:
        try:
            # The format libraries would call a file that cannot be opened corrupt.
            Path(local_copy).open("rb").close()
            if suffix == ".hdf":
                from .hdf4 import read_hdf4

                return read_hdf4(path, self._roi, self._source, local_copy)
            if suffix in (".nc", ".nc4"):
                return read_netcdf(path, self._roi, self._source, local_copy)
            return self._geotiffs.read(path, local_copy)
        except OSError as error:
            raise SourceUnavailableError(f"{error.strerror}. Check access to it.") from None
