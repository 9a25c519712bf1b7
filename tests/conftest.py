import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from guard import sitecustomize
from hypothesis import settings
from support import Site

import dewline

# A test that uses one of these starts processes or servers.
SLOW_FIXTURES = {
    "open_collection",
    "run_cli",
    "create_site",
    "sample_collection",
    "bilingual_server",
    "server",
    "browser",
}

os.environ["PYTHONPATH"] = str(Path(sitecustomize.__file__).parent)
os.environ.pop("DEWLINE_DATA", None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def network_violation_log(tmp_path_factory):
    log = tmp_path_factory.mktemp("guard") / "violations"
    log.touch()
    os.environ["DEWLINE_TEST_VIOLATIONS"] = str(log)
    return log


@pytest.fixture(autouse=True)
def forbid_external_network(network_violation_log):
    yield
    attempts = network_violation_log.read_text()
    network_violation_log.write_text("")
    assert not attempts, f"non-loopback network access was attempted:\n{attempts}"


@pytest.fixture
def create_site():
    """Return a factory of web servers, each on its own loopback address unless one is given."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(Site(*args, **kwargs))


@pytest.fixture
def site(create_site):
    return create_site()


@pytest.fixture
def data_directory(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def open_collection(data_directory):
    """Return a function that opens the collection with the settings `toml`, plus fast defaults."""
    with ExitStack() as stack:

        def open_with_settings(toml="", delay=0):
            data_directory.mkdir(exist_ok=True)
            (data_directory / "dewline.toml").write_text(f"delay = {delay}\nworkers = 1\n{toml}")
            return stack.enter_context(dewline.open(data_directory))

        yield open_with_settings


@pytest.fixture
def collection(open_collection):
    return open_collection()


@pytest.fixture
def run_cli(data_directory):
    """Return a function that runs `dewline` on the test collection.

    With --json, `.json` is the parsed output.
    """

    def run_command(*arguments, code=0):
        command = [
            sys.executable,
            "-m",
            "dewline",
            *map(str, arguments),
            "--data",
            str(data_directory),
        ]
        process = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert process.returncode == code, process.stdout + process.stderr
        assert "Traceback" not in process.stderr, process.stderr
        process.json = (
            json.loads(process.stdout) if "--json" in arguments and process.stdout else None
        )
        return process

    return run_command


def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
