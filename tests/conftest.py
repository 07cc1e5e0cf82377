import os
from pathlib import Path

import pytest
from hypothesis import settings

import slopecast  # noqa: F401  Switches telemetry off before Prefect is imported.
from slopecast.models.simulation.synthetic import simulate

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    """Real records, which may not be redistributed and are read where they lie."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SLOPECAST_REFERENCE_DATA", default))
    if not folder.is_dir():
        pytest.skip("No reference data: set SLOPECAST_REFERENCE_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def slope():
    return simulate()


@pytest.fixture(scope="session")
def record(slope):
    return slope.record()


@pytest.fixture(scope="session")
def prefect_server():
    """One real Prefect server for all tests. Its address is the fixture's value."""
    from prefect.settings import PREFECT_API_URL
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=180):
        yield PREFECT_API_URL.value()


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    """Tests never write to the store, or call the server, that the developer has configured."""
    with pytest.MonkeyPatch.context() as patch:
        for name in "SLOPECAST_STORE", "PREFECT_API_URL", "PREFECT_API_AUTH_STRING":
            patch.delenv(name, raising=False)
        yield
