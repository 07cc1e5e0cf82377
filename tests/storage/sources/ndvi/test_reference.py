"""Real MODIS samples, against values worked out apart from slopecast in plain numpy.

Most of those count a pixel when its centre is in the ROI. So each is checked twice: exactly, with
that rule in place of area weights, and as published, within the difference that the weights make.
"""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from ndvi_rasters import load
from rasterio import Affine

from slopecast.models.record.ndvi import good_vi_quality, savitzky_golay
from slopecast.storage.sources.ndvi import summary
from slopecast.storage.sources.ndvi.modis import LAYERS
from slopecast.storage.sources.ndvi.roi import Roi

ITALY = [9.25, 45.75, 9.45, 46.00]
YELLOWSTONE = {"path": "appeears_netcdf_yellowstone", "roi": [-110.56, 44.935, -110.52, 44.965]}
BAVARIA = {"path": "hdf4_mod13a2_subset", "roi": [10.5, 49.4, 11.2, 49.9]}
MATO_GROSSO = {
    "path": "stack_ndvi_doy_mato_grosso",
    "roi": [-55.97, -12.03, -55.93, -12.00],
    "band_dates": "stack_ndvi_doy_mato_grosso/timeline",
}
MOHINORA = [-107.3, 25.8, -106.8, 26.2]


def italian(day):
    return {"path": f"per_date_tifs_2016/*_{day}.tif", "roi": ITALY}


@pytest.fixture
def sample(reference_data, tmp_path):
    def run(**settings):
        for name in "path", "band_dates", "roi":
            if isinstance(settings.get(name), str):
                settings[name] = str(reference_data / "ndvi" / settings[name])
        return load(tmp_path, **settings)

    return run


def by_centres(roi, grid):
    rows, columns = np.indices((grid.height, grid.width)) + 0.5
    return (
        shapely.contains_xy(roi.projected(grid.crs), *Affine(*grid.transform) @ (columns, rows))
        * 1.0
    )


@pytest.fixture(params=["centres", "areas"])
def tolerance(request, monkeypatch):
    if request.param == "centres":
        monkeypatch.setattr(Roi, "coverage", by_centres)
    return {"centres": 1e-6, "areas": 0.005}[request.param]


@pytest.fixture
def only(monkeypatch):
    """Keep one composite of a stack, so that its month's value is its own."""

    def keep(start):
        build = summary.build_composites
        monkeypatch.setattr(
            summary,
            "build_composites",
            lambda patches, source: build(
                [it for it in patches if it.label.start == start], source
            ),
        )

    return keep


@pytest.mark.parametrize(
    ("settings", "months"),
    [
        (
            YELLOWSTONE,
            {"2016-01": np.nan, "2016-04": 0.345892, "2016-05": 0.503107, "2016-06": 0.546308}
            | {"2016-07": 0.491145, "2016-10": 0.365992},
        ),
        (BAVARIA | {"mask_quality": False}, {"2016-05": 0.747708}),
        (BAVARIA, {"2016-05": 0.748031}),
        (BAVARIA | {"good_reliability": [0]}, {"2016-05": 0.742331}),
        (
            MATO_GROSSO | {"use_day_of_year": False},
            {"2007-10": 0.587433, "2007-11": 0.732238, "2007-12": 0.559690, "2008-01": 0.677475},
        ),
        (
            MATO_GROSSO,
            {"2007-10": 0.587450, "2007-11": 0.732238, "2007-12": 0.529888, "2008-01": 0.677475},
        ),
        (italian("001"), {"2016-01": 0.478774}),
        (italian("193"), {"2016-07": 0.721504}),
        (italian("321"), {"2016-11": 0.491155}),
        (italian("337"), {"2016-12": 0.523612}),
        (italian("353"), {"2016-12": 0.500926}),
    ],
)
def test_months(sample, tolerance, settings, months):
    ndvi = sample(**settings).ndvi
    assert {each: ndvi[each] for each in months} == pytest.approx(
        months, abs=tolerance, nan_ok=True
    )


@pytest.mark.parametrize(
    ("settings", "start", "value"),
    [
        (YELLOWSTONE | {"mask_quality": False}, date(2016, 1, 1), 0.005963),
        (YELLOWSTONE, date(2016, 1, 1), np.nan),
        (YELLOWSTONE, date(2016, 4, 22), 0.342521),
        (YELLOWSTONE, date(2016, 7, 11), 0.486345),
        (MATO_GROSSO | {"use_day_of_year": False}, date(2007, 12, 19), 0.518986),
    ],
)
def test_single_composites(sample, tolerance, only, settings, start, value):
    only(start)
    assert sample(**settings).table["ndvi"].item() == pytest.approx(
        value, abs=tolerance, nan_ok=True
    )


@pytest.mark.parametrize(
    ("settings", "start", "value"),
    [
        (
            {"path": "stack_mohinora_2001", "first_band_date": date(2001, 1, 1)},
            date(2001, 7, 28),
            0.714342,
        ),
        ({"path": "stack_mohinora_v061"}, date(2022, 1, 17), 0.624097),
        ({"path": "stack_mohinora_v061"}, date(2022, 2, 2), 0.596100),
        ({"path": "stack_mohinora_v061"}, date(2023, 1, 17), 0.616467),
        ({"path": "stack_mohinora_v061"}, date(2023, 2, 2), 0.601341),
    ],
)
def test_whole_bands(sample, only, settings, start, value):
    only(start)
    assert sample(roi=MOHINORA, **settings).table["ndvi"].item() == pytest.approx(value, abs=1e-6)


def test_area_weighted_months_of_raw_and_scaled_files(sample):
    expected = [
        0.5076,
        0.4821,
        0.5365,
        0.6703,
        0.7388,
        0.7465,
        0.7578,
        0.738,
        0.715,
        0.6418,
        0.4913,
    ]
    *months, december = sample(**italian("*")).table["ndvi"]
    assert months == pytest.approx(expected, abs=1e-4)
    # The reference's December drops the valid -0.2, which float32 holds as -0.200000003. Its
    # values for the two dates alone keep it, and so does slopecast.
    assert december == pytest.approx(0.5442, abs=0.002)
    without = sample(**italian("*"), valid_range=[-0.1999, 1.0])
    assert without.ndvi["2016-12"] == pytest.approx(0.5442, abs=1e-4)


def test_a_shapefile_equals_its_box(sample, reference_data):
    shapefile = "appeears_netcdf_yellowstone/yellowstone_subset_geo.shp"
    box = list(Roi(str(reference_data / "ndvi" / shapefile)).shape.bounds)
    from_file, from_box = (sample(**YELLOWSTONE | {"roi": roi}).table for roi in (shapefile, box))
    assert from_file["ndvi"].count() > 15
    pd.testing.assert_frame_equal(from_file, from_box, atol=0.005)


def test_the_missing_composite_of_a_stack_is_reported(sample):
    assert "2013-07-28" in sample(**MATO_GROSSO).said("gaps", "note")


def test_a_truncated_netcdf_file_is_named(sample):
    said = sample(path="truncated_netcdf", roi=ITALY).said("raster", "error")
    assert "site_dataMOD13Q1.006_250m_aid0001.nc: it is cut short" in said


def test_the_catalogue_has_the_layers_that_are_asked_for(reference_data):
    collection = json.loads((reference_data / "ndvi/stac_collection/template.json").read_text())
    assert collection["item_assets"].keys() >= LAYERS.keys()


def test_vi_quality_agrees_with_the_decoding_of_appeears(reference_data):
    codes = pd.read_csv(next(reference_data.glob("ndvi/appeears_csv/*lookup.csv")))
    good = codes["MODLAND"].str.startswith("VI produced") & codes["Possible snow/ice"].eq("No")
    assert 0 < good.sum() < len(codes)
    assert list(good_vi_quality(codes["Value"].to_numpy(np.float32))) == list(good)


def test_reconstruction_errors_are_as_documented(reference_data):
    folder = reference_data / "ndvi" / MATO_GROSSO["path"]
    starts = np.array((folder / "timeline").read_text().split(), "datetime64[D]")
    with rasterio.open(folder / "ndvi.tif") as stack:
        truth = stack.read(masked=True).filled(np.nan).reshape(len(starts), -1).astype(np.float32)
    hidden = np.random.default_rng(0).random(truth.shape) < 0.2
    seen = np.where(hidden, np.nan, truth)
    fills = [savitzky_golay(starts, seen, causal) for causal in (True, False)]
    errors = np.array([*fills, pd.DataFrame(seen).ffill()]) - truth
    scored = errors[:, hidden & np.isfinite(errors).all(axis=0)]
    assert np.sqrt((scored**2).mean(axis=1)) == pytest.approx([0.19, 0.13, 0.17], abs=0.005)
