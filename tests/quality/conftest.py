import pytest
from quality.helpers import FilteredCrawl

from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import open_session


@pytest.fixture
def crawl(data_directory):
    with open_session(DataDirectory(data_directory), Settings()) as session:
        yield FilteredCrawl(session)
