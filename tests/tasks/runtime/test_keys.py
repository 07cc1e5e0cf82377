import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

import slopecast
from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.registry import Model
from slopecast.storage.site.file import ModelSettings, Site
from slopecast.storage.store.store import Store
from slopecast.tasks.forecast.members import train_members
from slopecast.tasks.forecast.train import fit_key
from slopecast.tasks.runtime import keys

KEYS = """
from slopecast.tasks.runtime.keys import result_key
for module in "models.forecasters.arima", "tasks.ingest.align", "tasks.reports.run":
    print(result_key("stage", f"slopecast.{module}", []))
"""


def test_a_key_changes_with_exactly_the_code_that_its_stage_reaches(tmp_path):
    copy = tmp_path / "slopecast"
    for folder in "models", "storage", "tasks":
        shutil.copytree(Path(slopecast.__file__).parent / folder, copy / folder)
    (copy / "__init__.py").touch()

    def all_keys():
        return subprocess.check_output([sys.executable, "-c", KEYS], cwd=tmp_path).split()

    def changed_by(file):
        before = all_keys()
        with (copy / file).open("a") as source:
            source.write("# edited\n")
        return [old != new for old, new in zip(before, all_keys(), strict=True)]

    assert changed_by("models/record/periods.py") == [True, True, True]
    # It is imported only inside a function.
    assert changed_by("tasks/reports/charts.py") == [False, False, True]


def test_a_fits_key_changes_with_each_thing_that_it_depends_on_and_no_later_data(record):
    history = record.at(30)
    fit = Fit(Model.of("gru", size="compact"), history, horizon=6)
    corrected = history.displacement_mm.copy()
    corrected[3, 1] += 0.1
    wetter = history.drivers | {"rainfall_mm": history.drivers["rainfall_mm"] + 1}
    others = [
        replace(fit, seed=1),
        replace(fit, horizon=5),
        replace(fit, model=Model.of("gru", size="paper")),
        replace(fit, history=replace(history, displacement_mm=corrected)),
        replace(fit, history=replace(history, drivers=wetter)),
    ]
    assert len({fit_key(each) for each in [fit, *others]}) == 1 + len(others)
    assert fit_key(replace(fit, history=record.until(30).at(30))) == fit_key(fit)


def test_every_installed_library_that_the_package_imports_has_a_version_in_keys():
    graph = grimp.build_graph("slopecast", include_external_packages=True, cache_dir=None)
    names = {name.partition(".")[0] for name in graph.modules} - sys.stdlib_module_names
    assert [name for name in names if find_spec(name) and not keys.library_versions(name)] == []


@pytest.mark.parametrize(
    ("library", "module"),
    [("python_calamine", "tasks.ingest.validate"), ("rasterio", "tasks.ingest.ndvi")],
)
def test_a_new_reading_library_changes_its_stages_key_and_no_fits(library, module, monkeypatch):
    digest, modules = keys.code_digest.__wrapped__, [module, "models.forecasters.arima"]
    before = [digest(f"slopecast.{name}") for name in modules]
    real = keys.library_versions
    monkeypatch.setattr(keys, "library_versions", lambda n: ["99"] if n == library else real(n))
    after = [digest(f"slopecast.{name}") for name in modules]
    assert [old != new for old, new in zip(before, after, strict=True)] == [True, False]


def test_other_pretrained_weights_under_the_same_name_are_another_member(record, tmp_path):
    training = ModelSettings.model_construct(chronos_model=str(tmp_path))
    site, versions = Site.model_construct(training=training), []
    for weights in b"old", b"old", b"new":
        (tmp_path / "model.safetensors").write_bytes(weights)
        versions.append(train_members(Store(str(tmp_path)), site, record, ["chronos"])[0].version)
    assert versions[0] == versions[1] != versions[2]
