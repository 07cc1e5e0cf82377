from datetime import UTC, datetime

import pytest
from starlette.responses import Response
from starlette.testclient import TestClient

from slopecast.deployments.pages import pages_app
from slopecast.deployments.server import retrying_when_busy
from slopecast.storage.store.links import PAGES_VARIABLE, page_address
from slopecast.storage.store.store import Failure, Store


@pytest.fixture
def stores(tmp_path):
    """Two sites in stores of their own, whose only refresh failed."""
    stores = [Store(f"{tmp_path}/north/白 1"), Store(f"{tmp_path}/south/quarry")]
    for store in stores:
        with store.editing() as manifest:
            manifest.failure = Failure(failed_at=datetime.now(UTC), reason="The file is empty.")
        store.write("reports/tsd-tet.html", b"<p>A report")
        store.write("objects/0123.html", b"<p>An object")
    (tmp_path / "north/outside.html").write_text("<p>No page of a site")
    return stores


def client_of(stores, password=None):
    return TestClient(pages_app([store.url.rpartition("/")[0] for store in stores], password))


def test_the_links_lead_to_the_pages_of_every_store(stores, monkeypatch):
    monkeypatch.setenv(PAGES_VARIABLE, "http://testserver/sites/")
    client = client_of(stores)
    index = client.get("/sites")
    assert "白 1" in index.text
    assert "quarry" in index.text
    assert "default-src 'none'" in index.headers["content-security-policy"]
    for store in stores:
        assert "The file is empty." in client.get(page_address(store)).text
        assert client.get(page_address(store, "reports/tsd-tet.html")).text == "<p>A report"


@pytest.mark.parametrize(
    "path",
    [
        "quarry/manifest.json",
        "quarry/objects/0123.html",
        "quarry/reports/%2E%2E/objects/0123.html",
        "quarry/reports/absent.html",
        "absent/bulletin.html",
        "%2E%2E/bulletin.html",
        "outside.html",
    ],
)
def test_nothing_else_is_served(stores, path):
    assert client_of(stores).get(f"/sites/{path}").status_code == 404


@pytest.mark.parametrize(("auth", "status"), [(None, 401), (("a", "c"), 401), (("a", "b"), 200)])
def test_the_pages_ask_for_the_servers_password(stores, auth, status):
    assert client_of(stores, "a:b").get("/sites/", auth=auth).status_code == status


def test_a_press_in_the_ui_outlasts_a_busy_database():
    bodies = []

    async def busy_twice(scope, receive, send):
        bodies.append((await receive())["body"])
        await Response(status_code=503 if len(bodies) < 3 else 201)(scope, receive, send)

    client = TestClient(retrying_when_busy(busy_twice))
    assert client.post("/", content="run", headers={"origin": "http://a"}).status_code == 201
    assert bodies == [b"run"] * 3
