import hashlib
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem

from slopecast.storage.addresses import shown
from slopecast.storage.errors import InputError, SourceUnavailableError
from slopecast.storage.sources import files as sources
from slopecast.storage.sources.files import SourceFile, fetch, signature


@pytest.fixture
def server():
    """Answers with its `status`, `headers` and `body`. Its `url` carries secrets."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(http.status)
            for header in http.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(http.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.status, http.headers, http.body = 200, {}, b"one"
        http.url = f"http://me:secret@127.0.0.1:{http.server_port}/rain%201.csv?token=secret"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def test_a_glob_is_in_natural_order_without_lock_hidden_or_partial_files(tmp_path):
    folder = tmp_path / "slope [north]"
    folder.mkdir()
    wanted = ["m2.csv", "m2-corrected.csv", "m10.csv"]
    for name in [*wanted, "~$m2.csv", ".m3.csv", "m4.csv.part"]:
        (folder / name).write_text(name)
    files = fetch(f"{folder}/*")
    assert [file.name for file in files] == wanted
    assert files[0].digest == hashlib.sha256(b"m2.csv").hexdigest()


def test_content_stays_out_of_keys_and_logs():
    file = SourceFile.of("a.csv", b"readings")
    assert "readings" not in repr(file) + file.model_dump_json()


def test_any_fsspec_url(tmp_path):
    folder = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe({f"{folder}/a.csv": b"a", f"{folder}/b.csv": b"b"})
    assert [(f.name, f.content) for f in fetch(f"{folder}/*.csv")] == [
        ("a.csv", b"a"),
        ("b.csv", b"b"),
    ]


@pytest.mark.parametrize(
    ("location", "cause"),
    [("{}/no.csv", "no file"), ("{}/no/*.csv", "no file"), ("{}", "folder"), ("nope://x", "URL")],
)
def test_a_wrong_path_is_an_input_error(tmp_path, location, cause):
    with pytest.raises(InputError, match=cause):
        fetch(location.format(tmp_path))


def test_a_file_that_grows_while_it_is_read_is_tried_again(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text("half")
    monkeypatch.setattr(
        LocalFileSystem, "cat_file", lambda *_: path.write_text("the whole") and b""
    )
    with pytest.raises(SourceUnavailableError, match="changed while"):
        fetch(str(path))


def test_the_size_limit_holds_before_reading_and_without_a_declared_length(
    tmp_path, server, monkeypatch
):
    monkeypatch.setattr(sources, "MAX_BYTES", 2)
    monkeypatch.setattr(LocalFileSystem, "cat_file", None)
    (tmp_path / "a.csv").write_text("three")
    for location in str(tmp_path / "a.csv"), server.url:
        with pytest.raises(InputError, match="limit"):
            fetch(location)


def test_a_download_is_named_without_its_secrets(server):
    assert [(file.name, file.content) for file in fetch(server.url)] == [("rain 1.csv", b"one")]
    assert shown("ftp://me:se/cr@t@host/a.csv") == "ftp://host/a.csv"
    assert shown("https://host:8080/a.csv?mail=me@secret") == "https://host:8080/a.csv"


@pytest.mark.parametrize(
    ("status", "headers", "kind"),
    [
        (404, {}, InputError),
        (403, {}, InputError),
        (429, {}, SourceUnavailableError),
        (503, {}, SourceUnavailableError),
        (200, {"Content-Length": "99"}, SourceUnavailableError),
    ],
)
def test_faults_are_sorted_and_quote_no_secret(server, status, headers, kind):
    server.status, server.headers = status, headers
    with pytest.raises(kind, match=r"127\.0\.0\.1") as raised:
        fetch(server.url)
    assert "secret" not in str(raised.value)


def test_no_secret_reaches_the_log_and_no_filter_is_left_behind(server, caplog):
    caplog.set_level(logging.DEBUG, "urllib3")
    fetch(server.url)
    assert "rain%201.csv" in caplog.text
    assert "secret" not in caplog.text
    assert not logging.getLogger("urllib3.connectionpool").filters


@pytest.mark.parametrize(
    ("fault", "reported"),
    [
        (KeyError, KeyError),
        (TypeError, TypeError),
        (AttributeError, AttributeError),
        (ConnectionResetError, SourceUnavailableError),
        (type("EndpointConnectionError", (Exception,), {}), SourceUnavailableError),
    ],
)
def test_a_bug_is_not_called_an_outage(tmp_path, monkeypatch, fault, reported):
    (tmp_path / "a.csv").write_text("a")
    monkeypatch.setattr(LocalFileSystem, "cat_file", Mock(side_effect=fault))
    with pytest.raises(reported):
        fetch(str(tmp_path / "a.csv"))


def test_a_signature_follows_the_files(tmp_path, server):
    (tmp_path / "a.csv").write_text("a")
    before = signature(f"{tmp_path}/*.csv"), signature(server.url)
    (tmp_path / "~$a.csv").write_text("lock")
    assert (signature(f"{tmp_path}/*.csv"), signature(server.url)) == before
    (tmp_path / "b.csv").write_text("b")
    server.body = b"two"
    assert not {signature(f"{tmp_path}/*.csv"), signature(server.url)} & set(before)
    server.headers = {"ETag": "1"}
    tagged = signature(server.url)
    server.body = b"not read"
    assert signature(server.url) == tagged
