import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import slopecast
from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.registry import Model
from slopecast.tasks.forecast.train import fit_key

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

    def keys():
        return subprocess.check_output([sys.executable, "-c", KEYS], cwd=tmp_path).split()

    def changed_by(file):
        before = keys()
        with (copy / file).open("a") as source:
            source.write("# edited\n")
        return [old != new for old, new in zip(before, keys(), strict=True)]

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
