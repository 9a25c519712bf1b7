"""Starts a crawl. It has few imports, so that the spiders start before the rest is imported."""

from contextlib import closing

from dewline.crawl.options import CrawlOptions, require_contact
from dewline.crawl.pool_factory import open_pool
from dewline.crawl.summary import CrawlSummary
from dewline.errors import DewlineError, UsageError
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory


def launch_crawl(
    data_directory: DataDirectory, settings: Settings, options: CrawlOptions
) -> CrawlSummary:
    if not (options.sources or options.forever or data_directory.exists()):
        if options.seed_problems:
            raise DewlineError(f"There is nothing to crawl: {'; '.join(options.seed_problems[:5])}")
        raise UsageError(
            "There is nothing to crawl: name a site, as in `dewline crawl example.org`"
        )
    if options.source_defaults.scope == "web":
        require_contact(settings)
    with closing(open_pool(settings)) as pool:
        from dewline.crawl.runner import run_crawl

        return run_crawl(data_directory, settings, pool, options)
