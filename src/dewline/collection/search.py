"""Facade methods for search, citations and trend charts.

With `private=False`, no result reveals anything about private pages.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from dewline.collection.base import CollectionBase
from dewline.model.units import parse_duration, parse_time

if TYPE_CHECKING:
    from dewline.search.engine import SearchEngine
    from dewline.search.models import Citations, Context, Coverage, SearchResults, SimilarSite
    from dewline.trends.models import Chart, Item, MuteKind
    from dewline.trends.mutes import Mute
    from dewline.trends.reader import TrendsReader


class SearchMethods(CollectionBase):
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        offset: int = 0,
        for_site: str | None = None,
        archive: bool = False,
        explain: bool = False,
        sort: Literal["relevance", "date"] = "relevance",
        boost: Sequence[str] = (),
        hide: Sequence[str] = (),
        prefix: bool = False,
        refine: bool | None = None,
        facets: bool | None = None,
        use: str = "",
        private: bool = True,
    ) -> "SearchResults":
        """Return ranked pages, each with its best sections.

        `for_site` ranks for that blog's interests, and `archive` also searches past versions.
        With `prefix`, the last word may be incomplete. `refine` (which includes `resources`) and
        `facets` select whether those fields are computed; the default is yes, unless `prefix`.
        No label in `refine` is taken from a page that refuses `use`, such as "ai-input".
        """
        from dewline.search.executor import SearchOptions

        options = SearchOptions(
            limit=limit,
            offset=offset,
            for_site=for_site,
            explain=explain,
            sort=sort,
            boost=boost,
            hide=hide,
            prefix=prefix,
            refine=not prefix if refine is None else refine,
            facets=not prefix if facets is None else facets,
            use=use,
        )
        return self._engine.search(query, options, archive=archive, private=private)

    def context(self, query: str, *, max_tokens: int = 2000, private: bool = True) -> "Context":
        """Return the best sections for `query` as Markdown, in at most `max_tokens` tokens."""
        return self._engine.build_context(
            query, self._cached_pages, max_tokens=max_tokens, private=private
        )

    def coverage(self, *, limit: int = 100, private: bool = True) -> "Coverage":
        """Return the `limit` largest sites, as `site:` takes them, and counts for other filters."""
        return self._engine.describe_coverage(limit=limit, private=private)

    def complete(self, prefix: str, *, limit: int = 8, private: bool = True) -> list[str]:
        """Return query completions for `prefix`."""
        return self._engine.complete_query(prefix, limit=limit, private=private)

    def citations(self, target: str, *, limit: int = 100, private: bool = True) -> "Citations":
        """List the pages that link to `target`, a URL or a site, with the date of each link."""
        return self._engine.find_citations(target, limit=limit, private=private)

    def similar(self, site: str, *, limit: int = 10, private: bool = True) -> list["SimilarSite"]:
        """The sites most like this one, by their words and links."""
        return self._engine.find_similar_sites(site, limit=limit, private=private)

    def trends(
        self,
        chart: str = "links",
        *,
        at: datetime | str | None = None,
        window: timedelta | str | float | None = None,
        limit: int | None = None,
        query: str | None = None,
        tag: str | None = None,
        by: Literal["score", "citations"] = "score",
        movement: Literal["24h", "midnight"] = "24h",
        private: bool = True,
    ) -> "Chart":
        """A chart, now or as it stood `at` a time, of the pages that match a query or a tag."""
        return self._trends.get_chart(
            chart,
            at=None if at is None else parse_time(at),
            window=None if window is None else parse_duration(window),
            limit=limit,
            tag=tag,
            matching_page_ids=self._engine.find_matching_pages(query) if query else None,
            private=private,
            by=by,
            movement=movement,
        )

    def blog(
        self,
        site: str,
        *,
        at: datetime | str | None = None,
        by: Literal["score", "citations"] = "score",
        private: bool = True,
    ) -> "Item | None":
        """Return the entry of `site` in the `blogs` chart, with the blogs that cite it."""
        timestamp = None if at is None else parse_time(at)
        return self._trends.get_blog(site, at=timestamp, private=private, by=by)

    def mute(self, kind: "MuteKind", value: str) -> "Mute":
        """Remove a word, a site or a story (by its `id`) from the charts. Search is unaffected."""
        from dewline.writer.commands import AddMute

        mute = self._trends.build_mute(kind, value)
        self._execute_command(AddMute(mute))
        return mute

    def unmute(self, kind: "MuteKind", value: str) -> "Mute":
        from dewline.writer.commands import RemoveMute

        mute = self._trends.find_mute(kind, value)
        self._execute_command(RemoveMute(mute))
        return mute

    def mutes(self) -> "list[Mute]":
        """Return the muted words, sites and stories."""
        from dewline.trends.mutes import list_mutes

        return list_mutes(self._reader.db)

    @property
    def _engine(self) -> "SearchEngine":
        from dewline.cluster.current_index import CurrentIndexShards
        from dewline.search.engine import SearchEngine

        reader = self._reader
        shards = self._get_reader("shards", lambda: CurrentIndexShards(self.data_directory))
        return self._get_reader(
            "engine", lambda: SearchEngine(self.data_directory, self.settings, reader, shards)
        )

    @property
    def _trends(self) -> "TrendsReader":
        from dewline.trends.reader import TrendsReader

        reader = self._reader
        return self._get_reader(
            "trends", lambda: TrendsReader(self.data_directory, self.settings, reader)
        )
