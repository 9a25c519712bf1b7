"""Converts a page's new links into citations of pages and works."""

import math
import sqlite3
import time

from msgspec.structs import replace

from dewline.model.document import Document, Region
from dewline.model.owners import are_affiliated
from dewline.model.pages import Page
from dewline.trends.database import IN_JSON_ARRAY, encode_json_array
from dewline.trends.keys import compute_target_key
from dewline.trends.quotes import apply_snippet_limits, extract_sentence, locate_links
from dewline.trends.targets import Genre, Target
from dewline.trends.update import eligibility, link_types
from dewline.trends.update.attribution import Attribution
from dewline.trends.update.owner_sync import OwnerSync
from dewline.trends.update.version_deltas import VersionDelta
from dewline.trends.update.votes import Citation, VoteWriter
from dewline.trends.works import build_catalogue_url, extract_described_works, extract_work_id
from dewline.urls.normalize import compute_url_key

_MAX_LINKS = 500  # per version
_MAX_ANCHOR_LENGTH = 200


class CitationWriter:
    def __init__(self, db: sqlite3.Connection, owner_sync: OwnerSync) -> None:
        self._db = db
        self._owner_sync = owner_sync
        self.votes = VoteWriter(db)

    def add_post(
        self, page: Page, attribution: Attribution, delta: VersionDelta, current: Document
    ) -> None:
        """Add the citations in `delta`.

        The snippet directives of `current` apply to old versions too.
        """
        document, targets = delta.document, self._owner_sync.targets
        located = [
            (link, position)
            for link, position in locate_links(document)
            if link.url not in delta.known_links
            and not are_affiliated(attribution.owner, targets.get_link_owner(link.url))
            and not link_types.is_share_button(link.url, page.url)
        ][:_MAX_LINKS]
        length = len(document.text) if delta.new_lines is None else sum(map(len, delta.new_lines))
        is_list = link_types.is_link_list([link for link, _ in located], length)
        if current.directives.nofollow or (is_list and link_types.has_chart_title(document)):
            return
        template = _build_citation_template(page, attribution, delta)
        template.fanout, template.listlike = len(located), +is_list
        cited_owners, citations = set(), []
        for link, position in located:
            target, citation = targets.resolve_target(link.url), replace(template, url=link.url)
            if link.anchor:
                sentence = extract_sentence(document.text, position, len(link.anchor))
                citation.anchor, citation.quote = (
                    apply_snippet_limits(apply_snippet_limits(words, document), current)
                    for words in (link.anchor[:_MAX_ANCHOR_LENGTH], sentence)
                )
            if delta.is_new:  # an affiliate link is nofollow, but still names a work
                self._add_work(citation, target)
            # A short link may redirect to the citer's own site.
            endorses = not link.nofollow and not are_affiliated(attribution.owner, target.owner)
            if endorses:
                cited_owners.add(target.owner_key)
            if endorses and delta.is_new:
                citation.target, citation.genre = target.key, +target.genre
                citation.fingerprint = target.fingerprint
                citations.append(citation)
            else:
                self._add_dependencies(page.id, {target.key}, target)
            if target.url != link.url:
                self._add_dependencies(page.id, {compute_target_key(link.url)}, target)
        self.votes.add_citations(citations)
        mention = (template.owner, template.source, template.private, page.id, delta.at)
        self._db.executemany(
            "INSERT OR IGNORE INTO mentions VALUES (?, ?, ?, ?, ?, ?)",
            [(cited, *mention) for cited in cited_owners],
        )
        if delta.is_new and delta.new_lines is None:
            self._add_described_works(template, document)

    def add_wishlist(self, page: Page, attribution: Attribution, delta: VersionDelta) -> None:
        """Add a wishlist's works. Lists are undated, so each counts from when it was first seen."""
        document, template = delta.document, _build_citation_template(page, attribution, delta)
        self._add_described_works(template, document)
        candidate_links = [link for link in document.links if link.region is Region.MAIN]
        if not document.items and not any(extract_work_id(link.url) for link in candidate_links):
            # A plain list of links may have been classified as navigation.
            candidate_links += [link for link in document.links if link.region is Region.TEMPLATE]
        for link in candidate_links[:_MAX_LINKS]:
            anchor = apply_snippet_limits(link.anchor[:_MAX_ANCHOR_LENGTH], document)
            citation = replace(template, url=link.url, anchor=anchor)
            self._add_work(citation, self.track_target(page.id, link.url))

    def track_target(self, page: int, url: str) -> Target:
        """Resolve `url`, and reprocess `page` whenever its target changes."""
        target = self._owner_sync.targets.resolve_target(url)
        self._add_dependencies(page, {compute_target_key(url), target.key}, target)
        return target

    def delete_page(self, page: int) -> None:
        self.votes.delete_page(page)
        self._db.execute("DELETE FROM mentions WHERE page = ?", [page])
        self._db.execute("DELETE FROM dependencies WHERE page = ?", [page])

    def invalidate_citers(self, pages: dict[int, Page]) -> None:
        """Update the citations of the changed `pages`, by target key, or queue their citers."""
        targets = self._owner_sync.targets
        targets.evict(pages)
        for table, genre_column in (("citations", "genre"), ("dependencies", "NULL")):
            query = f"""SELECT DISTINCT target, fingerprint, {genre_column} FROM {table}
                WHERE target {IN_JSON_ARRAY}"""
            rows = self._db.execute(query, [encode_json_array(pages)]).fetchall()
            for key, fingerprint, genre in rows:
                target = targets.resolve_target(pages[key].url, pages[key])
                if fingerprint != target.fingerprint:
                    self._db.execute(
                        f"REPLACE INTO stale SELECT page, 1 FROM {table} "
                        "WHERE target = ? AND fingerprint = ?",
                        [key, fingerprint],
                    )
                elif genre not in (None, target.genre):
                    self.votes.set_genre(key, target.genre)

    def _add_work(self, citation: Citation, target: Target) -> None:
        """Cite the work that `target` identifies, or request a fetch if its URL is not enough."""
        if target.work:
            self.votes.add_citations(
                [replace(citation, target=compute_url_key(target.work), work=target.work)]
            )
        elif not target.is_stored and citation.at > time.time() - Genre.WORK.window:
            is_wish = citation.fanout == 0
            if link_types.is_short_link(target.url) or (
                is_wish and link_types.may_be_product(target.url)
            ):
                row = (target.url, citation.at)
                self._db.execute("INSERT OR IGNORE INTO fetch_requests VALUES (?, ?)", row)

    def _add_described_works(self, template: Citation, document: Document) -> None:
        for work, name in extract_described_works(document.items).items():
            citation = replace(
                template, url=build_catalogue_url(work), anchor=name[:_MAX_ANCHOR_LENGTH]
            )
            self.votes.add_citations([replace(citation, target=compute_url_key(work), work=work)])

    def _add_dependencies(self, page: int, keys: set[int], target: Target) -> None:
        for key in keys:
            self._db.execute(
                "REPLACE INTO dependencies VALUES (?, ?, ?)", [key, page, target.fingerprint]
            )


def _build_citation_template(page: Page, attribution: Attribution, delta: VersionDelta) -> Citation:
    """Return a Citation with the fields that all citations in `delta` share."""
    is_index_page = +eligibility.is_index_page(page)
    return Citation(page.id, *attribution.columns, delta.at, is_index_page, math.inf, +Genre.WORK)
