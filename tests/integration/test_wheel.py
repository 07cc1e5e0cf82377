"""The wheel, installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
FOLDERS = "deployments", "flows", "tasks", "storage", "models"


def files_in(package):
    files = [file for folder in FOLDERS for file in (package / folder).rglob("*") if file.is_file()]
    return {file.relative_to(package) for file in files if file.suffix != ".pyc"}


def test_the_wheel_holds_the_whole_package_and_runs_the_demo(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "demo"))
    pip, installed = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "site-packages"
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", installed, wheel], check=True)

    top = {path.name.partition("-")[0] for path in installed.iterdir()}
    assert top == {"bin", "slopecast"}
    assert files_in(installed / "slopecast") == files_in(ROOT)
    assert not (installed / "slopecast" / "tests").exists()

    environment = os.environ | {
        "PYTHONPATH": str(installed),
        "PREFECT_HOME": str(tmp_path / "home"),
    }
    options = {"cwd": tmp_path, "env": environment, "text": True}
    where = [sys.executable, "-c", "import slopecast; print(slopecast.__file__)"]
    assert subprocess.check_output(where, **options).startswith(str(installed))
    summary = subprocess.check_output([installed / "bin/slopecast", "demo"], **options)
    assert "synthetic" in summary
    assert "Missing input" not in summary
    assert "<svg" in (tmp_path / "demo/store/synthetic-demo/bulletin.html").read_text()
