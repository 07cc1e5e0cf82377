"""A refresh that is killed, or runs out of disk, loses nothing."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from sites import TABLES, append_month, make_site, published, same_tables, slopecast

from slopecast.flows.refresh import refresh
from slopecast.models.simulation.synthetic import simulate

pytestmark = pytest.mark.integration

KILLS = 20
# Each write has two moments to die at: with its temporary file unfinished, and once it is in place.
DYING_REFRESH = """
import itertools, os, signal, sys
from slopecast.flows.refresh import refresh

moments, fatal = itertools.count(1), int(sys.argv[2])

def deadly(call):
    def checked(*arguments):
        result = call(*arguments)
        if next(moments) == fatal:
            os.killpg(0, signal.SIGKILL)
        return result
    return checked

os.fsync, os.replace = deadly(os.fsync), deadly(os.replace)
refresh(sys.argv[1])
print(next(moments) - 1)
"""


def refresh_until(site, moment, api_url):
    return subprocess.run(
        [sys.executable, "-c", DYING_REFRESH, str(site), str(moment)],
        env=os.environ | {"PREFECT_API_URL": api_url},
        capture_output=True,
        start_new_session=True,
    )


@pytest.fixture(scope="module")
def month(tmp_path_factory, prefect_server):
    """A site with a new month that is due a refit; its tables before and after; the moments."""
    folder = tmp_path_factory.mktemp("month")
    site = make_site(folder / "site", simulate(years=2, end="2025-11-30"), ["arima"])
    refresh(str(site))
    append_month(site)
    undisturbed = shutil.copytree(site.parent, folder / "undisturbed")
    moments = int(refresh_until(undisturbed, 0, prefect_server).stdout)
    return site.parent, published(site), published(undisturbed), moments


def assert_whole(site, before, after):
    """Alerts are published on their own, ahead of the rest."""
    tables, rest = published(site), [name for name in TABLES if name != "alerts"]
    assert same_tables(tables, before, rest) or same_tables(tables, after)
    assert len(tables["alerts"]) in (len(before["alerts"]), len(after["alerts"]))
    assert slopecast("export", site, "forecast").stdout.count("\n") == len(tables["forecast"]) + 1


@pytest.mark.parametrize("point", range(KILLS))
def test_sigkill(month, point, tmp_path, prefect_server):
    folder, before, after, moments = month
    site = shutil.copytree(folder, tmp_path / "site")
    # Spread over the run, and then each of the last, where it publishes.
    points = [*np.linspace(1, moments - 6, KILLS - 6, dtype=int), *range(moments - 5, moments + 1)]
    assert refresh_until(site, points[point], prefect_server).returncode == -signal.SIGKILL
    assert_whole(site, before, after)
    refresh(str(site))
    assert same_tables(published(site), after)


@pytest.mark.parametrize("free_kb", [0, 60, 300])
def test_a_full_disk(month, free_kb, tmp_path, prefect_server):
    folder, before, after, _ = month
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]).returncode:
        pytest.skip("Mounting a small disk needs root")
    try:
        site = shutil.copytree(folder, tmp_path / "site")
        filler = tmp_path / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(tmp_path).free - free_kb * 1024))
        run = slopecast("refresh", site, env=os.environ | {"PREFECT_API_URL": prefect_server})
        assert run.returncode == 1
        assert "No space left on device" in run.stderr.splitlines()[-1]
        assert "Traceback" not in run.stderr
        assert_whole(site, before, after)
        filler.unlink()
        refresh(str(site))
        assert same_tables(published(site), after)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
