import pytest
from simulated_crawl import open_simulated_crawl


@pytest.fixture
def crawl(data_directory):
    with open_simulated_crawl(data_directory) as simulated_crawl:
        yield simulated_crawl
