"""A fleet on a Dask cluster, with its store and sources on an S3 server."""

import json
import sys
import threading
import time
from contextlib import ExitStack, suppress

import fsspec
import pytest
from servers import eventually, free_port, program, running, wait_for_port
from sites import make_site, published, same_tables, slopecast

from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.store.lock import writing
from slopecast.storage.store.prune import prune
from slopecast.storage.store.store import Store

pytestmark = pytest.mark.integration

KEY, SECRET = "integration", "not-a-real-secret"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The variables that point fsspec at a SeaweedFS server with the bucket `stores`."""
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    parts = "master", "volume", "filer", "s3"
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    command = [program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-s3"]
    command += [f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.preStopSeconds=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    options = {"endpoint_url": f"http://127.0.0.1:{ports['s3.port']}", "key": KEY, "secret": SECRET}
    with running(command, folder / "log", cwd=folder), pytest.MonkeyPatch.context() as patch:
        wait_for_port(ports["s3.port"])
        region = {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        for name, value in region.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", options)

        def writable():
            with suppress(OSError):
                fsspec.filesystem("s3").makedirs("stores", exist_ok=True)
                return Store("s3://stores/probe").put([1])

        eventually(writable)
        yield region | {f"FSSPEC_S3_{name.upper()}": value for name, value in options.items()}


def test_writers_take_turns_on_an_object_store(s3):
    def count():
        store = Store("s3://stores/counted")
        with writing(store), store.editing() as manifest:
            time.sleep(0.3)
            manifest.sources_signature += "x"

    writers = [threading.Thread(target=count) for _ in range(5)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert Store("s3://stores/counted").manifest().sources_signature == "xxxxx"


def test_a_page_on_s3_opens_as_a_page(s3):
    store = Store("s3://stores/paged")
    store.write("bulletin.html", b"<p>")
    assert store.files.info(store.path("bulletin.html"))["ContentType"].startswith("text/html")


def test_tables_and_rasters_on_s3_give_the_figures_of_local_files(server, s3, tmp_path):
    local = make_site(tmp_path / "local", simulate(years=2), ndvi=True)
    fsspec.filesystem("s3").put(f"{local.parent}/", "stores/sources", recursive=True)
    remote = tmp_path / "site.toml"
    remote.write_text(local.read_text().replace('path = "', 'path = "s3://stores/sources/'))
    for site in local, remote:
        run = slopecast("refresh", site, env=server.client | s3)
        assert (run.returncode, "Missing input" in run.stdout) == (0, False), run.stderr
    assert same_tables(published(local), published(remote))


def test_a_fleet_on_dask_and_s3_gives_the_figures_of_a_local_run(server, s3, tmp_path, monkeypatch):
    sites = [
        make_site(tmp_path / name, simulate(seed, years=2), ["attention_moe"], name)
        for seed, name in enumerate(["north", "south", "broken"])
    ]
    sites[2].with_name("displacement.csv").write_text("nothing here")
    assert slopecast("refresh", sites[0], env=server.client).returncode == 0
    local = published(sites[0])

    environment = server.client | s3 | {"SLOPECAST_STORE": "s3://stores/fleet"}
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as cluster:
        for command in (
            ["scheduler", "--port", port],
            ["worker", address, "--nworkers", 2, "--nthreads", 1],
        ):
            log = tmp_path / "dask.log"
            cluster.enter_context(running([*dask, *command, *loopback], log, env=environment))
        wait_for_port(port)
        run = slopecast("refresh", *sites, "--dask-scheduler", address, env=environment)

    assert "1 of 3 sites failed" in run.stderr
    assert SECRET not in run.stderr + log.read_text()
    assert "south is at" in log.read_text()
    monkeypatch.setenv("SLOPECAST_STORE", "s3://stores/fleet")
    assert same_tables(published(sites[0]), local)
    assert "south" in Store("s3://stores/fleet").read("index.html").decode()

    south = Store("s3://stores/fleet/south")
    unused = south.put(["unused"])
    time.sleep(1)
    assert prune(south, keep_days=0)[0] >= 1
    assert not south.has(unused)
    assert len(published(sites[1])["forecast"])
