"""The site file's `[ndvi]` section."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from .section import Location, Section

Address = Annotated[str, Field(pattern=r"^https?://")]
Satellite = Literal["terra", "aqua"]


class Product(Section):
    """How a product's stored numbers become NDVI. The defaults are those of MODIS."""

    scale: float | None = Field(
        None,
        gt=0,
        le=1,
        description="NDVI is the stored value times this, plus `offset`. Unset, it is the file's "
        "own scale tag, or 0.0001. A raster that already holds NDVI is never scaled again.",
    )
    offset: float = Field(0.0, description="Added after `scale`, where that is set.")
    fill: list[float] = Field(
        [], description="Stored values that mean no data, besides the file's own nodata tag."
    )
    valid_range: list[float] = Field(
        [-0.2, 1.0],
        min_length=2,
        max_length=2,
        description="The lowest and highest NDVI, after scaling. Other pixels are dropped.",
    )
    good_reliability: list[int] = Field(
        [0, 1], min_length=1, description="The pixel reliability codes to keep."
    )

    @field_validator("valid_range")
    @classmethod
    def _is_ndvi(cls, limits: list[float]) -> list[float]:
        if not -1 <= limits[0] < limits[1] <= 1:
            raise ValueError("write the lowest and highest NDVI, such as [-0.2, 1.0]")
        return limits


class Services(Section):
    """Where the remote services are, and how long to wait for them."""

    stac_url: Address = Field(
        "https://planetarycomputer.microsoft.com/api/stac/v1", description="The STAC catalogue."
    )
    token_url: Address = Field(
        "https://planetarycomputer.microsoft.com/api/sas/v1/token/modiseuwest/modis-061-cogs",
        description="Gives the token that MODIS rasters are read with. For Sentinel-2, its last "
        "two parts are replaced by that collection's storage account and container.",
    )
    ornl_url: Address = Field(
        "https://modis.ornl.gov/rst/api/v1", description="The ORNL DAAC MODIS web service."
    )
    fill_gaps: bool = Field(
        True, description="Ask ORNL for the composites that Planetary Computer did not give."
    )
    connections: int = Field(8, ge=1, le=32, description="How many requests run at once.")
    timeout_s: float = Field(90.0, gt=0, description="How long a silent service is waited for.")
    retries: int = Field(3, ge=0, le=10, description="How often a failed request is repeated.")
    backoff_s: float = Field(
        1.0, ge=0, description="The pauses between retries start near this, and double."
    )
    deadline_s: float = Field(
        900.0,
        gt=0,
        description="How long one run spends on one service. The next run fetches the rest.",
    )


class NdviSource(Product):
    """NDVI over the landslide, from rasters, from a service, or from both."""

    path: Location | None = Field(
        None, description="GeoTIFF, NetCDF or HDF4 rasters: a file, a folder, a glob or a URL."
    )
    source: Literal["planetary-computer", "ornl"] | None = Field(
        None, description="The service to fetch the 250 m MODIS composites from."
    )
    roi: list[float] | Location = Field(
        description="The landslide: [west, south, east, north] in degrees, or the path of a "
        "shapefile, GeoPackage, GeoJSON or KML file of polygons."
    )
    date_format: str | None = Field(
        None,
        description="Where a raster's path or band name holds its date, such as `MAX_%Y%m_`: "
        "text with `%Y` and either `%j`, or `%m` and perhaps `%d`. Usual names need none.",
    )
    band_dates: Location | None = Field(
        None, description="For a stack of undated bands: a text file, one YYYY-MM-DD a line."
    )
    first_band_date: date | None = Field(
        None, description="For a stack of undated bands that skips no composite: its first date."
    )
    mask_quality: bool = Field(
        True, description="Drop pixels by the reliability layer, or failing that by VI Quality."
    )
    use_day_of_year: bool = Field(
        True, description="Put each pixel in the month when it was seen, where a layer says so."
    )
    reconstruct: bool = Field(
        False, description="Fill dropped pixels by a Savitzky-Golay fit to earlier composites."
    )
    composite_days: int = Field(16, ge=1, le=31, description="How many days a composite spans.")
    publication_delay_days: int = Field(
        9, ge=0, le=730, description="How long after its last day a composite is in hand."
    )
    satellites: list[Satellite] = Field(
        ["terra", "aqua"], min_length=1, description="Whose composites a service is asked for."
    )
    continue_with_sentinel2: bool = Field(
        True,
        description="With either `source`, take the months after MODIS from Sentinel-2 on "
        "Planetary Computer, matched to the months before.",
    )
    products: dict[str, Product] = Field(
        {}, description="Other products, each under a word that its files' names contain."
    )
    services: Services = Services()

    def product_of(self, file_name: str) -> Product:
        """The first of `products` whose word the name contains, or else this section itself."""
        words = (word for word in self.products if word.casefold() in file_name.casefold())
        return next((self.products[word] for word in words), self)

    @field_validator("path")
    @classmethod
    def _as_glob(cls, path: str | None) -> str | None:
        return str(Path(path, "*")) if path and Path(path).is_dir() else path

    @field_validator("roi", mode="wrap")
    @classmethod
    def _is_region(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        if isinstance(value, str):
            return validate(value)
        match value:
            case [int() | float(), int() | float(), int() | float(), int() | float()]:
                west, south, east, north = value
                if -180 <= west < east <= 180 and -90 <= south < north <= 90:
                    return validate(value)
        raise ValueError(
            "write [west, south, east, north] in degrees, longitude first, such as "
            "[110.537, 31.028, 110.543, 31.033], or the path of a vector file"
        )

    @field_validator("date_format")
    @classmethod
    def _is_date_format(cls, text: str | None) -> str | None:
        if text is not None:
            codes = "".join(sorted(part[:1] or "%" for part in text.split("%")[1:]))
            if codes not in ("Yj", "Ym", "Ydm"):
                raise ValueError("use `%Y` and either `%j`, or `%m` and perhaps `%d`, once each")
        return text

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.path and not self.source:
            raise ValueError('set `path` to rasters, or `source` to "planetary-computer" or "ornl"')
        if self.source and (self.scale or self.composite_days < 16):
            raise ValueError(
                "a `source` gives 16-day MODIS composites: leave `composite_days` at 16 or more, "
                "and set another product's `scale` under `[ndvi.products.NAME]`"
            )
        if self.band_dates and self.first_band_date:
            raise ValueError("set `band_dates` or `first_band_date`, not both")
        return self
