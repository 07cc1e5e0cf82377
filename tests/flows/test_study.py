from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import pytest
from prefect import flow
from prefect.client.orchestration import get_client
from sites import make_site

from slopecast.flows.study import study
from slopecast.models.simulation.synthetic import simulate
from slopecast.models.studies.plan import Experiment, Subject
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table
from slopecast.storage.errors import InputError
from slopecast.storage.site import open_site
from slopecast.tasks.pipeline import align_with_drivers, read_and_screen
from slopecast.tasks.study.experiments import choose_experiments, choose_subject, with_centred_ndvi
from slopecast.tasks.study.figures import draw
from slopecast.tasks.study.report import render, report_name
from slopecast.tasks.study.run import StudyRun
from slopecast.tasks.study.tables import publish_tables

EXPERIMENT = Experiment("horizon", "Long horizons", print)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.delenv("SLOPECAST_STORE", raising=False)
    return make_site(tmp_path, simulate(years=3))


def scored(rmse_mm):
    row = {"protocol": "operational", "months": 12, "model": "drift", "seed": None}
    scores = pd.DataFrame([row | {"rmse_mm": rmse_mm, "mae_mm": 1.0, "r2": 0.5}])
    return Result(scores, [Table("extra", "More.", pd.DataFrame({"value": [rmse_mm]}))])


def run_of(site, record, result, station="SYN-1", quick=False, paper="tsd-tet"):
    subject = Subject(record, station, quick, process_time)
    return StudyRun(open_site(site)[0], paper, subject, {EXPERIMENT: result})


def test_a_run_replaces_only_its_own_rows_and_a_quick_one_never_full_size_ones(site, record):
    store = open_site(site)[1]

    def publish(result, **options):
        publish_tables.fn(store, run_of(site, record, result, **options))
        names = {"study": "rmse_mm", "study_tsd_tet_horizon_extra": "value"}
        return [sorted(store.table(name)[column]) for name, column in names.items()]

    assert publish(scored(1.0), quick=True) == [[1], [1]]
    assert store.table("study")[["quick", "setting"]].values.tolist() == [[True, "months=12"]]
    assert publish(scored(2.0)) == [[2], [2]]
    assert publish(scored(3.0), quick=True) == [[2], [2]]
    assert publish(scored(4.0), station="SYN-2") == [[2, 4], [2, 4]]
    assert publish(scored(5.0), paper="attention-moe") == [[2, 4, 5], [2, 4]]
    assert publish(Result(not_run="Too short.")) == [[4, 5], [4]]


def test_a_stations_name_stays_text_in_the_page_and_its_path(site, record):
    name = "../<script>alert(1)</script> $x_1$"
    readings = record.readings.replace({"station": {"SYN-1": name}})
    kinds = ["line", "observed", "reference", "bars", "band", "stack"]
    panels = [Panel(name, "mm", [Series(name, [0, 1], [1, 2], kind, [2, 3])]) for kind in kinds]
    figure = Figure("all", name, panels, columns=3)
    result = Result(tables=[Table("t", name, pd.DataFrame({name: [name]}))], figures=[figure])
    run = run_of(site, replace(record, readings=readings), result, station=name)
    page = render(run, {figure: draw(figure)})
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert 'src="data:image/png;base64,iVBOR' in page
    assert Path(report_name(run)).parent == Path("reports")


def test_a_wrong_name_is_answered_with_the_choices(record):
    with pytest.raises(InputError, match=r"no experiment `seeds`.*decomposition, factors"):
        choose_experiments("tsd-tet", "factors, seeds")
    with pytest.raises(InputError, match=r"station `X`. Choose from SYN-1, SYN-2, SYN-3"):
        choose_subject("site", record, "X", quick=True)


def test_a_study_publishes_tables_a_report_and_artifacts_and_resumes(site, prefect_server):
    store = open_site(site)[1]
    report = Path(study(str(site), "tsd-tet", "SYN-2", only="components", quick=True))
    page = report.read_text()
    assert report.parent == Path(store.path("reports"))
    assert all(text in page for text in ("Synthetic data.", "Quick run.", "Diebold-Mariano"))
    rows = store.table("study")
    assert len(rows) == 20
    assert rows[["paper", "station", "quick"]].eq(["tsd-tet", "SYN-2", True]).all(axis=None)
    assert len(store.table("study_tsd_tet_components_parts")) == 24
    with get_client(sync_client=True) as client:
        (made,) = [each.data for each in client.read_artifacts() if "tsd-tet" in (each.key or "")]
    assert f"[Open the report]({report.as_uri()})" in made
    assert "| --- |" in made
    assert "](data:image/png" in made

    lost, *others = sorted(Path(store.path("stages")).glob("fit-*"))
    written = {path: path.stat().st_mtime_ns for path in others}
    lost.unlink()
    study(str(site), "tsd-tet", "SYN-2", only="components", quick=True)
    assert lost.exists()
    assert written == {path: path.stat().st_mtime_ns for path in others}
    pd.testing.assert_frame_equal(store.table("study"), rows)


def test_centred_ndvi_reaches_the_retrospective_protocol_alone(tmp_path, prefect_server):
    site = make_site(tmp_path, simulate(years=3), ndvi=True)
    site.write_text(site.read_text().replace("[ndvi]", "[ndvi]\nreconstruct = true"))
    settings, store = open_site(site)
    prepared = flow(
        lambda: align_with_drivers(store, settings, read_and_screen(store, settings), "month"),
        name="prepare",
    )()
    causal = prepared.record
    centred = with_centred_ndvi(store, causal, prepared.centred_ndvi)
    assert 0 < (centred.drivers["ndvi"] - causal.drivers["ndvi"]).abs().max() < 0.1
    np.testing.assert_equal(centred.at(-1).drivers, causal.at(-1).drivers)
