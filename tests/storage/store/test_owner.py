import shutil
from datetime import date

import pandas as pd
import pytest
from sites import slopecast

from slopecast.storage.errors import InputError
from slopecast.storage.site import open_site
from slopecast.storage.site.file import record_move


def write_site(folder):
    folder.mkdir()
    (folder / "site.toml").write_text('name = "slope"\n[displacement]\npath = "a.csv"')
    return folder


def publish(site):
    store = open_site(site)[1]
    store.publish("refresh", {"notes": store.put(pd.DataFrame({"site": [site.name]}))})
    return site


def publisher(site):
    return open_site(site)[1].table("notes")["site"].item()


@pytest.fixture(params=["{}/store", "memory://{}"])
def north(request, tmp_path, monkeypatch):
    monkeypatch.setenv("SLOPECAST_STORE", request.param.format(tmp_path))
    return publish(write_site(tmp_path / "north"))


def test_a_namesake_can_neither_read_nor_write_nor_take_the_store(north, tmp_path):
    south = write_site(tmp_path / "south")
    for use in publish, publisher, lambda site: open_site(site, date(2020, 1, 1))[1].manifest():
        with pytest.raises(InputError, match=r"north.*another `name`.*slopecast moved .*south"):
            use(south)
    with pytest.raises(InputError, match="still there"):
        record_move(south)
    assert publisher(north) == "north"


def test_a_moved_site_can_say_so(north, tmp_path):
    moved = north.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="slopecast moved"):
        publisher(moved)
    record_move(moved)
    assert publisher(moved) == "north"
    with pytest.raises(InputError, match=r"belongs to the site .*moved"):
        publisher(write_site(north))


def test_another_path_to_the_same_file_is_the_same_site(north, tmp_path):
    (tmp_path / "link").symlink_to(north)
    assert publisher(tmp_path / "link") == publisher(north / ".." / "north") == "north"


def test_a_site_that_is_copied_with_its_store_keeps_it(tmp_path):
    copy = shutil.copytree(publish(write_site(tmp_path / "first")), tmp_path / "copy")
    assert publisher(copy) == "first"
    assert publisher(publish(copy)) == "copy"


@pytest.mark.parametrize("command", ["export notes", "status", "prune", "deploy", "notify"])
def test_commands_refuse_a_namesake(tmp_path, monkeypatch, command):
    monkeypatch.setenv("SLOPECAST_STORE", str(tmp_path / "store"))
    publish(write_site(tmp_path / "north"))
    name, *options = command.split()
    run = slopecast(name, write_site(tmp_path / "south"), *options)
    assert "belongs to the site" in run.stdout + run.stderr
