"""One seed of the legitimate sites in bench/, crawled over real sockets."""

import importlib
import sys
from pathlib import Path

import pytest
from support import skip_unless


@pytest.mark.slow
def test_no_real_page_is_lost(data_directory, monkeypatch):
    skip_unless(sys.platform == "linux", "the sites need the loopback addresses 127.77.x.1")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    harness, sites = map(importlib.import_module, ("hostile", "awkward_sites"))

    rows = harness.run_seed(harness.crawl_with_dewline, 0, sites.AWKWARD, data_directory)

    assert {name: row["lost"] for name, row in rows.items() if row["lost"]} == {}
    assert max(row["wasted"] for row in rows.values()) < 500
