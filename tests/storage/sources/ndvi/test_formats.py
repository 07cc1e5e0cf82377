"""Rasters as users have them, each made from known values."""

import json
import re
from datetime import date

import fsspec
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from ndvi_rasters import (
    CORNER,
    PIXEL_M,
    ROI,
    SHAPE,
    indices,
    load,
    modis_pixel,
    modis_transform,
    sampled_pixels,
    texture,
    write_raster,
)
from pydantic import ValidationError
from pyhdf.SD import SD, SDC
from pyogrio import raw
from rasterio import CRS, Affine, warp

from slopecast.storage.site.ndvi import NdviSource, Product
from slopecast.storage.sources.ndvi.names import date_in, layer_of

TEXTURE = texture(*indices())
JANUARY = pytest.approx({"2020-01": texture(*sampled_pixels()).mean() / 1e4}, abs=1e-3)
DATED = "ndvi/MOD13Q1_NDVI_2020_017.tif"
IN_DEGREES = {"crs": "EPSG:4326", "transform": Affine(0.002, 0, 110.51, 0, -0.002, 31.06)}


@pytest.mark.parametrize(
    ("name", "start", "layer"),
    [
        ("MOD13Q1_NDVI_2020_017.tif", "2020-01-17", "ndvi"),
        ("MOD13Q1.A2016145.h18v04.061.2021166145124.hdf", "2016-05-24", "ndvi"),
        ("MOD13Q1.061__250m_16_days_NDVI_doy2005193_aid0001.tif", "2005-07-12", "ndvi"),
        (
            "MOD13Q1.061__250m_16_days_VI_Quality_doy2000049000000_aid0001.tif",
            "2000-02-18",
            "vi_quality",
        ),
        (
            "MOD13Q1.061__250m_16_days_pixel_reliability_20250626T000000_aid0001.tif",
            "2025-06-26",
            "reliability",
        ),
        (
            "MOD13Q1.061__250m_16_days_composite_day_of_the_year_doy2005193_aid0001.tif",
            "2005-07-12",
            "day_of_year",
        ),
        ("MOD13Q1.061__250m_16_days_EVI_doy2005193_aid0001.tif", "2005-07-12", None),
        ("MOD13Q1_DOY_2020_017.tif", "2020-01-17", "day_of_year"),
        ("MOD13Q1_b2_NIR_2020_017.tif", "2020-01-17", None),
        ("ndvi_2020_doy_017.tif", "2020-01-17", "ndvi"),
        ("HXPT_NDVI_MONTH_MAX_250m_200703_National_20230915.tif", "2007-03-01", "ndvi"),
        ("red_cliff_ndvi_2016-04-22.tif", "2016-04-22", "ndvi"),
        ("2016_04.tif", "2016-04-01", "ndvi"),
        ("ndvi_03-04-2016_01.tif", None, "ndvi"),
        ("ndvi_2016-02-30.tif", None, "ndvi"),
        ("ndvi_2019_366.tif", None, "ndvi"),
        ("ndvi_2016.tif", None, "ndvi"),
    ],
)
def test_names(name, start, layer):
    assert (date_in(name), layer_of(name)) == (start and date.fromisoformat(start), layer)


def test_a_date_format_reads_names_and_folders_that_are_not_guessed(tmp_path):
    write_raster(tmp_path / "ndvi/2020/03-01.tif", TEXTURE)
    path = tmp_path / "ndvi/*/*.tif"
    assert "Set `date_format`" in load(tmp_path, path=path).said("raster", "error")
    assert load(tmp_path, path=path, date_format="%Y/%d-%m").ndvi == JANUARY


@pytest.mark.parametrize(
    ("values", "profile"),
    [
        (TEXTURE, {}),
        (TEXTURE, {"scale": 1e4}),
        (TEXTURE, {"scale": 1e-4, "BIGTIFF": "YES"}),
        (TEXTURE, {"dtype": "float32", "ENDIANNESS": "BIG"}),
        (TEXTURE / 1e4, {"dtype": "float32", "scale": 1e-4}),
        (TEXTURE / 1e4, {"dtype": "float64", "nodata": -1.7e308}),
        (TEXTURE / 10 + 0.5, {"scale": 1e-3}),
    ],
)
def test_values_are_scaled_exactly_once(tmp_path, values, profile):
    write_raster(tmp_path / DATED, values, **profile)
    assert load(tmp_path).ndvi == JANUARY


@pytest.mark.parametrize(
    ("fill", "profile", "settings"),
    [
        (-3000, {}, {}),
        (32767, {"nodata": -32768}, {}),
        (0, {"nodata": 0}, {}),
        (0, {}, {"fill": [0]}),
        (0, {}, {}),
        (np.nan, {"dtype": "float32"}, {}),
    ],
)
def test_fill_is_left_out(tmp_path, fill, profile, settings):
    write_raster(tmp_path / DATED, np.where(indices()[0] % 2, fill, 6000), **profile)
    [month] = load(tmp_path, **settings).table.itertuples()
    assert month.ndvi == pytest.approx(0.6)
    assert month.valid_fraction == pytest.approx((sampled_pixels()[0] % 2 == 0).mean(), abs=0.005)


@pytest.mark.parametrize(
    ("crs", "size"),
    [("EPSG:4490", 0.002), ("EPSG:32649", 200), ("EPSG:3857", 250), ("EPSG:4546", 200)],
)
@pytest.mark.parametrize("angle", [0, 20])
def test_any_crs_and_a_rotated_grid(tmp_path, crs, size, angle):
    west, south, east, north = ROI
    [x], [y] = warp.transform("EPSG:4326", crs, [(west + east) / 2], [(south + north) / 2])
    transform = Affine.translation(x, y) @ Affine.rotation(angle) @ Affine.scale(size, -size)
    transform @= Affine.translation(-15.3, -16.2)
    write_raster(tmp_path / DATED, TEXTURE, crs=crs, transform=transform)
    points = np.random.default_rng(0).uniform((west, south), (east, north), (40_000, 2))
    columns, rows = np.int64(~transform @ np.array(warp.transform("EPSG:4326", crs, *points.T)))
    expected = TEXTURE[rows, columns].mean() / 1e4
    assert load(tmp_path).ndvi["2020-01"] == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize(
    ("clear", "profile", "settings"),
    [
        (6000, {}, {}),
        (6000, {"nodata": -3000}, {}),
        (0.6, {"dtype": "float32"}, {}),
        (170, {"dtype": "uint8"}, {"scale": 0.004, "offset": -0.08}),
    ],
)
def test_masked_pixels_written_as_zero_are_no_data(tmp_path, clear, profile, settings):
    one_masked = np.full(SHAPE, clear)
    one_masked[15, 16] = 0
    for month, values in enumerate([clear, 0, one_masked, clear], 1):
        write_raster(tmp_path / f"ndvi/2020_{month:02}_01.tif", values, **profile)
    loaded = load(tmp_path, **settings)
    assert list(loaded.table["ndvi"]) == pytest.approx([0.6, np.nan, 0.6, 0.6], nan_ok=True)
    first, masked, partly, _ = loaded.table["valid_fraction"]
    assert masked == 0 < partly < first
    assert list(loaded.table["sensor"].fillna("")) == ["unknown", "", "unknown", "unknown"]
    assert loaded.said("fill", "note").startswith("2020_02_01.tif: pixels of exactly 0")


def test_a_zero_among_values_near_zero_is_kept(tmp_path):
    snow = np.full(SHAPE, 300)
    snow[15, 16] = 0
    write_raster(tmp_path / DATED, snow)
    [month] = load(tmp_path, roi=[110.54, 31.03, 110.54001, 31.03001]).table.itertuples()
    assert (month.ndvi, month.valid_fraction) == (0, 1)


def sinusoidal_on(ellipsoid, name="unknown"):
    wkt = CRS.from_string(f"+proj=sinu {ellipsoid} +units=m").wkt
    return CRS.from_wkt(re.sub(r'^PROJCS\["[^"]*"', f'PROJCS["{name}"', wkt))


@pytest.mark.parametrize(
    ("crs", "pixel_m"),
    [
        (sinusoidal_on("+datum=WGS84", "MODIS Sinusoidal"), PIXEL_M),
        (sinusoidal_on("+datum=WGS84", "MODIS Sinusoidal"), 250),
        (sinusoidal_on("+datum=WGS84"), PIXEL_M),
        (sinusoidal_on("+ellps=clrk66"), 2 * PIXEL_M),
    ],
)
def test_the_modis_grid_labelled_with_an_ellipsoid_is_read_on_its_sphere(tmp_path, crs, pixel_m):
    """The raster is large enough to hold the wrong place too."""
    corner = CORNER[0] - 200, CORNER[1] - 200
    transform = modis_transform(*corner) @ Affine.scale(pixel_m / PIXEL_M)
    metres = np.indices((432, 432)) * pixel_m
    near_roi = (np.abs(metres - 216 * PIXEL_M) < 2000).all(axis=0)
    write_raster(tmp_path / DATED, np.where(near_roi, 8000, 2000), crs=crs, transform=transform)
    assert load(tmp_path).ndvi == pytest.approx({"2020-01": 0.8})


def test_another_sinusoidal_grid_is_trusted_only_where_it_is_named(tmp_path):
    [x], [y] = warp.transform("EPSG:4326", "ESRI:54008", [110.54], [31.03])
    transform = Affine(250, 0, x - 4000, 0, -250, y + 4000)
    write_raster(tmp_path / DATED, 8000, crs="ESRI:54008", transform=transform)
    assert load(tmp_path).ndvi == pytest.approx({"2020-01": 0.8})
    write_raster(tmp_path / DATED, 8000, crs=sinusoidal_on("+datum=WGS84"), transform=transform)
    assert "Export it again in EPSG:4326" in load(tmp_path).said("raster")


def test_an_roi_smaller_than_a_pixel_takes_that_pixel(tmp_path):
    write_raster(tmp_path / DATED, TEXTURE)
    assert np.mod(modis_pixel(110.54, 31.03), 4800).tolist() == [4305, 2266]
    loaded = load(tmp_path, roi=[110.54, 31.03, 110.54001, 31.03001])
    assert loaded.ndvi["2020-01"] == pytest.approx(TEXTURE[15, 16] / 1e4)


def test_an_roi_across_two_tiles(tmp_path):
    write_raster(tmp_path / "ndvi/MOD13Q1.A2020017.h27v05.tif", TEXTURE[:, :16])
    assert "add the neighbouring tile" in load(tmp_path).said("coverage")
    east = CORNER[0], CORNER[1] + 16
    write_raster(tmp_path / "ndvi/MOD13Q1.A2020017.h28v05.tif", TEXTURE[:, 16:], corner=east)
    loaded = load(tmp_path)
    assert loaded.ndvi == JANUARY
    assert loaded.findings.empty


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.shp", "EPSG:32649"),
        ("a.gpkg", "EPSG:4490"),
        ("a.geojson", "EPSG:4326"),
        ("a.kml", "EPSG:4326"),
    ],
)
def test_an_roi_from_a_vector_file(tmp_path, name, crs):
    write_raster(tmp_path / DATED, TEXTURE)
    west, south, east, north = ROI
    halves = shapely.box([west, 110.54], south, [110.54, east], north)
    shapes = [shapely.geometry.shape(warp.transform_geom("EPSG:4326", crs, it)) for it in halves]
    options = {"geometry_type": "Polygon", "crs": crs, "driver": "KML" if "kml" in name else None}
    raw.write(str(tmp_path / name), shapely.to_wkb(shapes), [], [], **options)
    assert load(tmp_path, roi=str(tmp_path / name)).ndvi == JANUARY


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (None, "Correct its path"),
        ("{", "Export the ROI again"),
        (shapely.to_geojson(shapely.Point(110.54, 31.03)), "holds no polygon"),
        (json.dumps({"type": "FeatureCollection", "features": []}), "holds no polygon"),
        (shapely.to_geojson(shapely.box(456e3, 3432e3, 457e3, 3433e3)), "in WGS 84"),
    ],
)
def test_an_unusable_vector_file_is_a_finding(tmp_path, content, remedy):
    write_raster(tmp_path / DATED, TEXTURE)
    if content:
        (tmp_path / "roi.geojson").write_text(content)
    said = load(tmp_path, roi=str(tmp_path / "roi.geojson")).said("settings", "error")
    assert "roi.geojson" in said and remedy in said


@pytest.mark.parametrize(
    ("layer", "dtype", "good", "bad"),
    [
        ("pixel_reliability", "int8", 1, -1),
        ("pixel_reliability", "uint8", 0, 255),
        ("pixel_reliability", "int8", 0, 2),
        ("VI_Quality", "uint16", 2113, 2114),
        ("VI_Quality", "uint16", 34880, 2112 | 1 << 14),
    ],
)
def test_appeears_layers_mask_their_own_date(tmp_path, layer, dtype, good, bad):
    def write(layer, day, value, **profile):
        name = f"ndvi/MOD13Q1.061__250m_16_days_{layer}_doy2020{day}_aid0001.tif"
        write_raster(tmp_path / name, value, **profile)

    for day, ndvi, code in ("001", 4000, good), ("017", 9000, bad):
        write("NDVI", day, ndvi)
        write("EVI", day, 9900)
        write(layer, day, code, dtype=dtype, nodata=0)
    write("NDVI", "033", 5000)
    loaded = load(tmp_path)
    assert loaded.ndvi == pytest.approx({"2020-01": 0.4, "2020-02": 0.5})
    assert "doy2020033_aid0001.tif: unlike other dates" in loaded.said("quality")
    assert load(tmp_path, mask_quality=False).ndvi["2020-01"] == pytest.approx(0.9)


def test_an_earth_engine_export_with_named_bands(tmp_path):
    names = ["EVI", "NDVI", "SummaryQA", "DayOfYear"]
    write_raster(tmp_path / "ndvi/2019_12_19.tif", [9900, 6000, 0, 2], names=names, **IN_DEGREES)
    write_raster(tmp_path / "ndvi/2020_01_01.tif", [9900, 8000, 3, 9], names=names, **IN_DEGREES)
    assert load(tmp_path).ndvi == pytest.approx({"2019-12": np.nan, "2020-01": 0.6}, nan_ok=True)


def test_the_bands_of_a_stack_are_dated_by_name_list_or_calendar(tmp_path):
    expected = pytest.approx({"2019-12": 0.3, "2020-01": 0.5})
    stack, dates = tmp_path / "ndvi/stack_2019-12-19.tif", tmp_path / "dates.txt"
    write_raster(stack, [3000, 5000, 4000])
    assert "Set `band_dates`" in load(tmp_path).said("raster", "error")
    assert load(tmp_path, first_band_date=date(2019, 12, 19)).ndvi == expected
    dates.write_text("2019-12-19\n2020-01-01\n")
    assert "lists 2 dates" in load(tmp_path, band_dates=str(dates)).said("raster", "error")
    dates.write_text("2019-12-19\n2020-01-01\n2020-01-17\n")
    assert load(tmp_path, band_dates=str(dates)).ndvi == expected
    write_raster(stack, [3000, 5000], names=["2019_12_19_NDVI", "2020_01_01_NDVI"])
    assert load(tmp_path).ndvi == expected


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_netcdf_file_saved_by_xarray(tmp_path, form):
    latitude, longitude = 31 + np.arange(32) * 0.002, 110.51 + np.arange(32) * 0.002
    ramp = np.broadcast_to((latitude[:, None] - 31) * 10, SHAPE)
    dimensions = "time", "lat", "lon"
    cube = xr.Dataset(
        {
            "NDVI": (dimensions, [ramp, ramp + 0.2]),
            "count": (dimensions, np.full((2, *SHAPE), 9e3)),
        },
        {
            "time": pd.to_datetime(["2020-01-17", "2020-02-02"]),
            "lat": ("lat", latitude, {"units": "degrees_north"}),
            "lon": ("lon", longitude, {"units": "degrees_east"}),
        },
    )
    file = tmp_path / "cube.nc"
    for variables in ["NDVI"], ["NDVI", "count"]:
        cube[variables].to_netcdf(file, format=form)
        ndvi = load(tmp_path, path=file).ndvi
        assert ndvi == pytest.approx({"2020-01": 0.305, "2020-02": 0.505}, abs=0.002)
    file.write_bytes(file.read_bytes()[:-9000])
    assert "cut short" in load(tmp_path, path=file).said("raster")


def test_an_hdf4_granule(tmp_path):
    file = tmp_path / "MOD13Q1.A2020017.h27v05.061.2020034233611.hdf"
    granule = SD(str(file), SDC.WRITE | SDC.CREATE)
    west, north = modis_transform(*CORNER) @ (0, 0)
    granule.attr("StructMetadata.0").set(
        SDC.CHAR,
        f"XDim=32\n\tYDim=32\n\tUpperLeftPointMtrs=({west},{north})\n\t"
        f"LowerRightMtrs=({west + 32 * PIXEL_M},{north - 32 * PIXEL_M})\n\tProjection=GCTP_SNSOID",
    )
    for name, values in (
        ("NDVI", TEXTURE),
        ("EVI", TEXTURE + 500),
        ("pixel reliability", TEXTURE * 0),
    ):
        layer = granule.create(f"250m 16 days {name}", SDC.INT16, SHAPE)
        layer.scale_factor = 10000.0
        layer[:] = values
        layer.endaccess()
    granule.end()
    assert load(tmp_path, path=file).ndvi == JANUARY
    file.write_bytes(file.read_bytes()[:3000])
    assert "cut short" in load(tmp_path, path=file).said("raster")


def test_the_china_monthly_product_raw_or_scaled(tmp_path):
    holes = indices()[0] % 2 == 0
    profile = IN_DEGREES | {"crs": "EPSG:4490"}
    name = "ndvi/HXPT_NDVI_MONTH_MAX_250m_2020{}_National_20230915.tif"
    write_raster(tmp_path / name.format("01"), np.where(holes, -3000, 4500), **profile)
    write_raster(tmp_path / name.format("02"), np.where(holes, -0.3, 0.55), "float32", **profile)
    loaded = load(tmp_path)
    assert loaded.ndvi == pytest.approx({"2020-01": 0.45, "2020-02": 0.55})
    assert "smoothed with later dates" in loaded.said("look-ahead")
    assert not loaded.said("gaps", "note")


def test_viirs_follows_modis_with_its_own_codes_and_grid(tmp_path):
    coarse = {"transform": modis_transform(*CORNER) @ Affine.scale(2)}
    layers = ["NDVI", "pixel_reliability"]
    write_raster(tmp_path / "ndvi/MOD13Q1_2020_001.tif", [4000, 1], names=layers)
    write_raster(tmp_path / "ndvi/MOD13Q1_2020_017.tif", [9000, 3], names=layers)
    write_raster(tmp_path / "ndvi/VJ113A1_2020_033.tif", [TEXTURE, 3], names=layers, **coarse)
    viirs = Product(fill=[-15000, -13000], good_reliability=[0, 1, 2, 3])
    rows, columns = (np.array(sampled_pixels()) - np.reshape(CORNER, (2, 1, 1))) // 2
    expected = {"2020-01": 0.4, "2020-02": TEXTURE[rows, columns].mean() / 1e4}
    loaded = load(tmp_path, products={"VJ113A1": viirs})
    assert loaded.ndvi == pytest.approx(expected, abs=1e-3)
    assert list(loaded.table["sensor"]) == ["MODIS", "VIIRS"]


def test_eight_bit_values_need_a_scale(tmp_path):
    write_raster(tmp_path / DATED, 170, "uint8")
    assert "Set the product's `scale`" in load(tmp_path).said("scale")
    assert load(tmp_path, scale=0.004, offset=-0.08).ndvi == pytest.approx({"2020-01": 0.6})


def test_a_reprocessed_granule_replaces_the_older_one(tmp_path):
    for stamp, value in ("2020034233611", 9000), ("2021100000000", 5000):
        write_raster(tmp_path / f"ndvi/MOD13Q1.A2020017.h27v05.061.{stamp}_NDVI.tif", value)
    assert load(tmp_path).ndvi == pytest.approx({"2020-01": 0.5})


def test_rasters_at_an_fsspec_url(tmp_path):
    url = f"memory://{tmp_path.name}"
    with fsspec.open(f"{url}/{DATED}", "wb") as file:
        file.write(write_raster(tmp_path / DATED, TEXTURE).read_bytes())
    assert load(tmp_path, path=f"{url}/ndvi/*.tif").ndvi == JANUARY


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"roi": [31.028, 110.537, 31.033, 110.543]}, "longitude first"),
        ({"roi": [110.543, 31.028, 110.537, 31.033]}, "west, south, east, north"),
        ({"roi": [110.54, 31.03]}, "west, south, east, north"),
        ({"path": None}, "set `path`"),
        ({"date_format": "%d%m"}, "use `%Y`"),
        ({"valid_range": [-2000, 10000]}, "such as \\[-0.2, 1.0\\]"),
        ({"scale": 10000}, "less than or equal to 1"),
        ({"source": "ornl", "scale": 0.001}, "ndvi.products"),
    ],
)
def test_mistaken_settings_are_refused(settings, remedy):
    with pytest.raises(ValidationError, match=remedy):
        NdviSource(**{"path": "*.tif", "roi": ROI} | settings)
