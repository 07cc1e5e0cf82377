import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from prefect import flow
from sites import append_month, make_site, replace_in

from slopecast.deployments import watcher as watcher_module
from slopecast.deployments.watcher import Watcher
from slopecast.flows.refresh import refresh
from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.errors import RunError
from slopecast.storage.sources.landing import seconds_at_rest
from slopecast.tasks.ingest.fetch import fetch_files
from slopecast.tasks.runtime import stage


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path, simulate(years=2))


@pytest.fixture
def announces(monkeypatch):
    """Whether a watcher announces data, when it looks so many seconds later."""
    clock, sent = SimpleNamespace(now=1000.0), []
    monkeypatch.setattr(watcher_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(watcher_module, "announce", lambda *event: sent.append(event))

    def check(watcher, later_s=2):
        sent.clear()
        clock.now += later_s
        watcher.check()
        return bool(sent)

    return check


@pytest.fixture
def web(tmp_path):
    """Serves the site's folder, after answering with the statuses in `faults`."""
    faults = []

    class Files(SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(faults.pop()) if faults else super().send_head()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", faults=faults)
        server.shutdown()


def test_on_start_it_announces_only_what_the_last_refresh_missed(site, announces, prefect_server):
    refresh(str(site))
    assert not announces(Watcher(site))
    append_month(site)
    watcher = Watcher(site)
    assert [announces(watcher), announces(watcher)] == [True, False]


def test_a_url_is_polled_at_its_own_pace(site, announces, web):
    replace_in(site, '"displacement.csv"', f'"{web.url}/displacement.csv"')
    watcher = Watcher(site)
    announces(watcher)
    web.faults += [503, 503]
    assert not announces(watcher, 1000)
    web.faults.clear()
    append_month(site)
    assert [announces(watcher, 10), announces(watcher, 1000)] == [False, True]


def test_a_source_that_never_rests_still_gets_its_run(site, announces):
    watcher, said = Watcher(site), ""
    for _ in range(70):
        append_month(site)
        said += "x" if announces(watcher, 10) else " "
    assert "x   x" in said
    assert seconds_at_rest([str(site.with_name("*.csv"))]) < 60


def test_a_network_fault_is_retried_and_a_wrong_address_is_not(site, web, prefect_server):
    fetch = flow(lambda: fetch_files("displacement", f"{web.url}/displacement.csv"), name="fetch")
    web.faults.append(503)
    assert fetch()[0].size > 0
    web.faults += [404] * (1 + len(stage.RETRY_DELAYS_S))
    with pytest.raises(RunError, match="404"):
        fetch()
    assert len(web.faults) == len(stage.RETRY_DELAYS_S)
