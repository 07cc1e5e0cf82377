import shutil
import subprocess
import sys
from pathlib import Path

import slopecast

KEYS = """
from slopecast.tasks.keys import code_digest
for module in "models.forecasters.arima", "tasks.align", "tasks.report":
    print(code_digest(f"slopecast.{module}"))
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

    assert changed_by("models/periods.py") == [True, True, True]
    # It is imported only inside a function.
    assert changed_by("tasks/charts.py") == [False, False, True]
