"""Facade methods that add, list, edit and remove sources."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from dewline.collection.arguments import (
    Locations,
    Seeds,
    Strings,
    to_locations,
    to_patterns,
    to_seed_lists,
    to_tuple,
)
from dewline.collection.base import CollectionBase
from dewline.model.settings import Scope
from dewline.model.sources import SourceKind
from dewline.model.states import Tier

if TYPE_CHECKING:
    from dewline.reports.source_progress import SourceProgress
    from dewline.reports.sources import SourceStatus
    from dewline.writer.source_operations import Added


class SourceMethods(CollectionBase):
    def add_sources(
        self,
        urls: Locations = (),
        *,
        seeds: Seeds = (),
        kind: SourceKind | None = None,
        tier: Tier | str | None = None,
        scope: Scope | None = None,
        tags: Strings = (),
        include: Strings | None = None,
        exclude: Strings | None = None,
        private: bool | None = None,
    ) -> "Added":
        """Add sites, feeds, directories and seed lists, or update sources. Nothing is fetched.

        `private` hides their pages from anonymous visitors.
        """
        from dewline.sources.seeds import (
            build_source_defaults,
            build_source_requests,
        )
        from dewline.writer.source_operations import add_sources

        patterns = {"include": to_patterns(include), "exclude": to_patterns(exclude)}
        defaults = build_source_defaults(
            kind=kind, tier=tier, scope=scope, tags=to_tuple(tags), private=private, **patterns
        )
        requests, problems = build_source_requests(
            to_locations(urls), to_seed_lists(seeds), defaults
        )
        return add_sources(
            self.data_directory, self.settings, lambda: self._reader, requests, problems
        )

    def edit_source(
        self,
        url: str,
        *,
        kind: SourceKind | None = None,
        tier: Tier | str | None = None,
        scope: Scope | None = None,
        tags: Strings | None = None,
        include: Strings | None = None,
        exclude: Strings | None = None,
        private: bool | None = None,
        delay: str | float | None = None,
        content_selector: str | None = None,
        exclude_selector: str | None = None,
        render: str | None = None,
    ) -> "SourceStatus":
        """Change the source `url`. None leaves a value unchanged, and an empty value clears it.

        `tags`, `include` and `exclude` replace the existing lists. `delay` and the arguments after
        it apply to the source's whole host, and are saved in dewline.toml.
        """
        from dewline.reports.sources import get_source_statuses
        from dewline.sources.editing import build_settings_changes, find_source, parse_source_url
        from dewline.sources.seeds import build_source_defaults
        from dewline.store.settings_file import edit_settings
        from dewline.writer.commands import AddSources

        source = find_source(self._reader.get_sources(), parse_source_url(url))
        request = build_source_defaults(
            url=source.url,
            kind=kind,
            tier=tier,
            scope=scope,
            tags=to_tuple(tags or ()),
            replace_tags=tags is not None,
            include=to_patterns(include),
            exclude=to_patterns(exclude),
            private=private,
            trusted=source.trusted,
        )
        site_values = {
            "delay": delay,
            "content_selector": content_selector,
            "exclude_selector": exclude_selector,
            "render": render,
        }
        if changes := build_settings_changes(self.settings, source, request, site_values):
            edit_settings(self.data_directory, changes)
            self.settings = replace(self.settings, site=self.data_directory.load_settings().site)
        with self._open_writer(update_index=True) as client:
            sources = client.execute(AddSources([request]))
        return get_source_statuses(self._reader, self.settings, sources)[0]

    def sources(self, *, tag: str | None = None) -> list["SourceStatus"]:
        from dewline.reports.sources import get_source_statuses

        sources = self._reader.get_sources()
        if tag is not None:
            sources = [s for s in sources if tag.casefold() in map(str.casefold, s.tags)]
        return get_source_statuses(self._reader, self.settings, sources)

    def get_source(self, source_id: int) -> "SourceStatus | None":
        from dewline.reports.sources import get_source_statuses

        sources = [source for source in self._reader.get_sources() if source.id == source_id]
        return next(iter(get_source_statuses(self._reader, self.settings, sources)), None)

    def get_source_progress(self, source_id: int) -> "SourceProgress":
        """Count the source's URLs by state, and list those that have a problem."""
        from dewline.reports.source_progress import get_source_progress

        return get_source_progress(self._reader, source_id)

    def remove_sources(self, urls: Locations) -> int:
        """Remove sources, and return how many pages leave the index with them."""
        from dewline.sources.editing import parse_source_url
        from dewline.writer.commands import RemoveSources

        return self._execute_command(
            RemoveSources([parse_source_url(url) for url in to_locations(urls)])
        )
