import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from servers import Api, eventually, free_port, program, running

PASSWORD = "admin", "integration"


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """A database's URL."""
    port, folder = free_port(), Path(tempfile.mkdtemp())
    owner = {"cwd": folder}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        shutil.chown(folder, "postgres")
        owner["user"] = "postgres"
    initialise = [program("initdb"), "-D", "data", "-U", "prefect", "-A", "trust", "-E", "UTF8"]
    subprocess.run(initialise, check=True, capture_output=True, **owner)
    serve = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"]
    ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
    with running(serve, tmp_path_factory.mktemp("postgres") / "log", **owner):
        eventually(lambda: subprocess.run(ready).returncode == 0)
        yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def server(postgres, tmp_path_factory):
    """A user's own Prefect server: on PostgreSQL, with a password."""
    folder, port = tmp_path_factory.mktemp("prefect"), free_port()
    api = Api(f"http://127.0.0.1:{port}/api", PASSWORD)
    client = os.environ | {
        "PREFECT_HOME": str(folder),
        "PREFECT_API_URL": api.url,
        "PREFECT_API_AUTH_STRING": ":".join(PASSWORD),
        "PREFECT_WORKER_QUERY_SECONDS": "1",
    }
    settings = client | {
        "PREFECT_SERVER_API_AUTH_STRING": ":".join(PASSWORD),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": postgres,
    }
    start = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1"]
    with running([*start, "--port", port], folder / "server.log", env=settings):
        eventually(lambda: api.http.get("/health").is_success)
        yield SimpleNamespace(api=api, client=client, password=":".join(PASSWORD))
