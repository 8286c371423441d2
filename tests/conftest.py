import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from simkit._cli import command
from simkit._engine.pools.local.keeping import end_kept_cluster

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure():
    # A script's background jobs ignore Ctrl-C, and the tests that send it would then wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public reference data, which its licences keep out of this repository."""
    folder = os.environ.get("SIMKIT_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SIMKIT_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(autouse=True)
def no_cluster_outlives_its_test():
    yield
    end_kept_cluster()


@pytest.fixture
def simkit(tmp_path, monkeypatch):
    """Call the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **options: CliRunner().invoke(
        command, list(map(str, arguments)), catch_exceptions=False, **options
    )
