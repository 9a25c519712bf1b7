"""Facade methods for the census and per-site crawl reports."""

from typing import TYPE_CHECKING, Literal, overload

from dewline.collection.base import CollectionBase
from dewline.errors import UsageError
from dewline.model.blocklist import parse_block_target
from dewline.urls.normalize import parse_user_url

if TYPE_CHECKING:
    from dewline.reports.block_preview import BlockPreview
    from dewline.reports.census import Census
    from dewline.reports.queries import QueryReport
    from dewline.reports.site_report import SiteReport
    from dewline.reports.sources import SourceLabel
    from dewline.reports.url_list import UrlStatus


class ReportMethods(CollectionBase):
    @overload
    def report(self, site: None = None, *, private: bool = True, limit: int = 100) -> "Census": ...

    @overload
    def report(self, site: str, *, private: bool = True, limit: int = 100) -> "SiteReport": ...

    @overload
    def report(self, *, queries: Literal[True], limit: int = 100) -> "QueryReport": ...

    def report(
        self,
        site: str | None = None,
        *,
        queries: bool = False,
        private: bool = True,
        limit: int = 100,
    ) -> "Census | SiteReport | QueryReport":
        """Return the census, the crawl problems of `site`, or with `queries` the query report.

        `limit` bounds each list of problems. With `private=False`, private sites are omitted.
        """
        from dewline.reports.census import build_census
        from dewline.reports.site_report import build_site_report

        if limit < 1:
            raise UsageError("limit must be at least 1")
        if queries:
            from dewline.reports.queries import build_query_report

            if site is not None or not private:
                raise UsageError("The query report is for the operator, and takes no site")
            self.data_directory.require_collection()
            return build_query_report(
                self.data_directory, limit, enabled=self.settings.search.log_queries
            )
        if site is None:
            return build_census(self._reader, self.settings, private=private)
        url = parse_user_url(site)
        return build_site_report(self._reader, self.settings, url, private=private, limit=limit)

    def list_urls(
        self, state: str, site: str | None = None, *, limit: int = 100, offset: int = 0
    ) -> list["UrlStatus"]:
        """List the URLs in `state`, such as "trap" or "postponed", with the reason for each.

        `site` restricts the list to a host or a URL prefix.
        """
        from dewline.reports.url_list import list_urls

        if limit < 1 or offset < 0:
            raise UsageError(
                f"limit must be positive and offset not negative, got {limit}, {offset}"
            )
        prefix = parse_user_url(site) if site else None
        return list_urls(self._reader, state, prefix, limit=limit, offset=offset)

    def list_source_labels(self, *, private: bool = True) -> list["SourceLabel"]:
        """Return each source's title and tags. With `private=False`, private ones are omitted."""
        from dewline.reports.sources import list_source_labels

        return list_source_labels(self._reader, self.settings, private=private)

    def preview_block(self, target: str) -> "BlockPreview":
        """Return the pages that `block(target)` would withdraw. Nothing is changed."""
        from dewline.reports.block_preview import preview_block

        return preview_block(self._reader, parse_block_target(target))
