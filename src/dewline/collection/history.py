"""Facade methods for cached pages, changes, export and backup.

No method returns the content of a withdrawn page, or with `private=False` of a private page.
"""

import os
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dewline.collection.base import CollectionBase
from dewline.errors import UsageError
from dewline.model.blocklist import Blocklist, parse_block_target
from dewline.model.units import parse_time
from dewline.store.data_directory import DataDirectory

if TYPE_CHECKING:
    from dewline.export.directory import Exported
    from dewline.export.lines import ExportLine
    from dewline.history.cached_pages import KeptVersion, PageText, StoredCopy
    from dewline.history.change_feed import Change, Diff
    from dewline.history.outline import Outline
    from dewline.maintenance.backup import Backup
    from dewline.maintenance.verify import Verification


class HistoryMethods(CollectionBase):
    def export(
        self,
        *,
        since: str | None = None,
        format: Literal["text", "markdown", "chunks"] = "text",
        private: bool = True,
        links: bool = True,
    ) -> Iterator["ExportLine"]:
        """Yield the indexed pages, or those changed or removed after the cursor `since`.

        The format "chunks" yields sections. `links=False` omits link destinations from Markdown.
        """
        from dewline.export.stream import iter_export_lines, parse_cursor

        if format not in ("text", "markdown", "chunks"):
            raise UsageError(f"format must be text, markdown or chunks, not {format!r}")
        self.data_directory.require_collection()
        position = 0 if since is None else parse_cursor(self._reader, since)
        return iter_export_lines(
            self.data_directory, self.settings, position, format, private, links
        )

    def export_llms(
        self, *, full: bool = False, private: bool = True, links: bool = True
    ) -> Iterator[str]:
        """Yield the text of `llms.txt`, or with `full` of `llms-full.txt`, in pieces."""
        from dewline.export.llms import iter_full_text, iter_index

        if full:
            return iter_full_text(self.export(format="markdown", private=private, links=links))
        return iter_index(self.export(private=private), self.settings.web.name)

    def export_to(
        self,
        directory: str | os.PathLike[str],
        *,
        format: Literal["text", "markdown", "llms"] = "markdown",
        private: bool = True,
        links: bool = True,
    ) -> "Exported":
        """Synchronize `directory`, which holds one file per indexed page, with the collection.

        The format "llms" writes `llms.txt` and `llms-full.txt` instead.
        """
        from dewline.export.directory import export_to_directory
        from dewline.export.llms import write_files

        path = Path(directory).expanduser()
        if format == "llms":
            return write_files(
                path, lambda full: self.export_llms(full=full, private=private, links=links)
            )
        if format not in ("text", "markdown"):
            raise UsageError(
                f"format must be text, markdown or llms for a directory, not {format!r}"
            )
        return export_to_directory(
            path,
            lambda cursor: self.export(since=cursor, format=format, private=private, links=links),
            collection=self._reader.get_meta("collection"),
            format=format,
            private=private,
            links=links,
        )

    def read(self, url: str, *, version: int | None = None, private: bool = True) -> "PageText":
        """Return a page, or the section `url#fragment`, as Markdown and as plain text."""
        return self._cached_pages.read(url, version, private)

    def outline(self, url: str, *, version: int | None = None, private: bool = True) -> "Outline":
        """Return a page's headings, each with its fragment and its size in tokens."""
        return self._cached_pages.get_outline(url, version, private)

    def is_use_refused(self, url: str, use: str, *, version: int | None = None) -> bool:
        """Whether the site refuses `use`, such as "ai-input", for the page at the exact `url`."""
        from dewline.history.usage import is_use_refused

        return is_use_refused(self._reader, url, use, version)

    def stored_copy(
        self, url: str, *, version: int | None = None, private: bool = True
    ) -> "StoredCopy":
        """A page's bytes as they were archived, unless it says `noarchive`."""
        return self._cached_pages.get_stored_copy(url, version, private)

    def versions(self, url: str, *, private: bool = True) -> list["KeptVersion"]:
        """List the stored versions of a page, oldest first."""
        return self._cached_pages.list_versions(url, private)

    def diff(self, url: str, version: int, *, private: bool = True) -> "Diff":
        """Return the word diff between `version` of a page and the version before it."""
        from dewline.history.change_feed import compute_diff

        return compute_diff(self._reader, self._cached_pages, url, version, private)

    def changes(
        self,
        *,
        since: datetime | str | None = None,
        limit: int = 100,
        site: str | None = None,
        private: bool = True,
    ) -> list["Change"]:
        """Significant edits to pages seen before, newest first. `site` is a host or a prefix."""
        from dewline.history.change_feed import iter_changes

        if not 0 <= limit < 2**63:
            raise UsageError("limit must be 0 or more")
        start = 0.0 if since is None else parse_time(since)
        url_filter = Blocklist([parse_block_target(site)]) if site else None
        return list(islice(iter_changes(self._reader, start, url_filter, private), limit))

    def verify(self, *, repair: bool = False) -> "Verification":
        """Check the database, the archive and the derived data. `repair` drops lost records."""
        if repair:
            from dewline.writer.operations import repair_collection

            return repair_collection(self.data_directory, self.settings)
        from dewline.maintenance.verify import verify_collection

        return verify_collection(self.data_directory, self.settings)[0]

    def backup(self, destination: str | os.PathLike[str]) -> "Backup":
        """Copy the collection to the data directory `destination`, even during a crawl."""
        from dewline.maintenance.backup import create_backup

        return create_backup(self.data_directory, self.settings, DataDirectory(destination))
