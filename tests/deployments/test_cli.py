import io

import pandas as pd
import pytest
from servers import free_port
from sites import make_site, slopecast

from slopecast.deployments.server import same_origin_only
from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.demo import write_demo
from slopecast.storage.errors import InputError


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path / "site", simulate(years=2))


def test_help_imports_no_heavy_library(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    run = slopecast("--help")
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "refresh" in run.stdout
    assert "typer" in imported
    assert not imported & {"prefect", "pandas", "torch", "great_expectations"}


def test_prepare_and_export_on_the_embedded_server(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    assert slopecast("prepare", site).returncode == 0
    aligned = pd.read_csv(io.StringIO(slopecast("export", site, "aligned").stdout))
    assert aligned["date"].iloc[-1] == "2025-12-31"
    assert len(aligned) == 3 * 24


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    site = tmp_path / "site.toml"
    site.write_text('name = "白"\n[displacement]\npath = "a.csv"', encoding="utf-8")
    assert "\\u767d" in slopecast("status", site).stdout


def test_bad_data_ends_with_a_message_and_no_traceback(site, prefect_server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    site.with_name("displacement.csv").write_text("date,station\n2020-01-31,A\n")
    run = slopecast("refresh", site)
    assert run.returncode == 1
    assert "Traceback" not in run.stderr
    assert "error: displacement.csv" in run.stderr
    assert "Failed" in slopecast("status", site).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "SITE", "forecast"], "Run `slopecast refresh` first"),
        (["refresh", "nowhere.toml"], "slopecast init"),
        (["backtest", "SITE", "--models", "prophet"], "no model `prophet`"),
        (["up", "SITE", "--host", "0.0.0.0"], "PREFECT_SERVER_API_AUTH_STRING"),
        (["deploy", "SITE"], "No Prefect server answers"),
    ],
)
def test_a_mistake_says_what_to_do(site, arguments, message, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{free_port()}/api")
    run = slopecast(*[site if each == "SITE" else each for each in arguments])
    assert run.returncode == 1
    assert message in run.stderr
    assert "Traceback" not in run.stderr


def test_a_busy_port_is_named(site, prefect_server):
    port = prefect_server.split(":")[2].partition("/")[0]
    assert "Choose another with --port" in slopecast("up", site, "--port", port).stderr


def test_the_demo_never_overwrites_a_users_files(site):
    site.write_text('name = "mine"')
    with pytest.raises(InputError, match="not an empty folder"):
        write_demo(site.parent, pd.Timestamp("2026-01-15"))


@pytest.mark.parametrize(
    ("headers", "has_password", "status"),
    [
        ({}, False, 200),
        ({"origin": "http://127.0.0.1:4200"}, False, 200),
        ({"origin": "https://example.invalid"}, False, 403),
        ({"origin": "null"}, True, 403),
        ({"host": "example.invalid:4200"}, False, 403),
        ({"host": "prefect.invalid:4200"}, True, 200),
    ],
)
def test_the_server_answers_only_its_own_pages(headers, has_password, status):
    from starlette.responses import Response
    from starlette.testclient import TestClient

    client = TestClient(same_origin_only(Response(), has_password), "http://127.0.0.1:4200")
    assert client.post("/api/events", headers=headers).status_code == status
