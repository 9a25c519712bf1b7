"""Exact deduplication: one canonical page is indexed for each content hash.

The other pages with that hash are its aliases. Every page enters and leaves the index here.
"""

from math import inf

from dewline.model.pages import Page
from dewline.model.reasons import INDEXED, Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.states import WITHDRAWN, Role, State
from dewline.store.reader import Version
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_host, strip_scheme_and_www
from dewline.urls.variants import is_same_site

MAX_RANKED_DUPLICATES = 16


class Deduplicator:
    def __init__(self, crawl_db: CrawlDbWriter, settings: Settings) -> None:
        self._crawl_db, self._settings = crawl_db, settings
        # IDs of the last page that replaced a canonical page, and of the page replaced.
        self._displaced = 0, 0

    def index_page(self, page: Page) -> None:
        """Index the current version of `page`, or make it an alias. The caller then saves it."""
        if page.role is Role.TITLE:
            self._crawl_db.set_state(page, Verdict(Reason.CITED))
            return
        if page.role is Role.FRAME:
            self._crawl_db.set_state(page, Verdict(Reason.FRAME), page.via)
            return
        canonical = self._find_canonical_page(page)
        if canonical and not self._is_preferred(page, canonical):
            self._alias_page(page, canonical)
        else:
            verdict = Verdict(Reason.REDIRECT_SOURCE) if page.shows else INDEXED
            self._crawl_db.set_state(page, verdict)
            if canonical:
                self._displaced = page.id, canonical.id
                self._alias_pages([canonical, *self._get_duplicates(canonical)], page)
        if sources := self._crawl_db.select_rare_pages("shows = ?", page.id):
            self._crawl_db.save_page(page)
            for source in sources:
                self.share_version(page, source)

    def withdraw_page(self, page: Page, verdict: Verdict, indexed_as: int | None = None) -> None:
        """Remove `page` from the index and save it. `indexed_as` is its canonical page ID."""
        self.promote_duplicate(page)
        self._crawl_db.set_state(page, verdict, indexed_as)
        page.invalidate_digest()
        page.shows = None
        # A restriction may be lifted, so its copy stays valid. Other verdicts invalidate it.
        if verdict.state is State.NOINDEX or verdict.state not in WITHDRAWN:
            page.content = None
        self._crawl_db.save_page(page)
        for source in self._crawl_db.select_rare_pages("shows = ?", page.id):
            self.unshare_version(source)

    def promote_duplicate(self, page: Page, successor: Page | None = None) -> None:
        """Make a duplicate of `page` canonical. Call before its content changes or is withdrawn.

        `successor` is chosen if it is one of the duplicates.
        """
        if page.state is State.INDEXED and (duplicates := self._get_duplicates(page)):
            if successor is None or successor not in duplicates:
                successor = _choose_successor(duplicates)
            self._crawl_db.set_state(successor, INDEXED)
            self._crawl_db.save_page(successor)
            self._alias_pages(duplicates, successor)

    def mark_mirror(self, page: Page, original: Page, verdict: Verdict) -> None:
        """Make `page` an alias of `original`. It keeps its content, so that it can take over."""
        self.promote_duplicate(page, successor=original)
        canonical = self._crawl_db.resolve_canonical(original)
        if canonical is not page and canonical.state is State.INDEXED:
            self._crawl_db.set_state(page, verdict, canonical.id)
            self._crawl_db.save_page(page)

    def reinstate_page(self, page: Page) -> None:
        """Index a withdrawn `page` again with its stored version, and save it."""
        if version := self._crawl_db.get_version(page.version):
            page.content = version.content
            self.index_page(page)
            self._crawl_db.save_page(page)

    def restore_version(self, page: Page, version: Version) -> None:
        """Roll `page` back to `version`, delete the version that replaced it, and save it."""
        self.promote_duplicate(page)
        replacement = self._crawl_db.get_version(page.version)
        if replacement and replacement.page == page.id and replacement.id > version.id:
            self._crawl_db.delete_version(replacement)
        page.version, page.changed = version.id, min(page.changed or version.at, version.at)
        page.shows = None if version.page == page.id else version.page
        page.invalidate_digest()
        self._crawl_db.log_change(page)
        self.reinstate_page(page)

    def get_duplicate(self, page: Page) -> Page | None:
        """Return another page with the content of `page`, other than a redirect to it.

        Call immediately after `index_page`.
        """
        other_id = page.indexed_as if page.state is State.DUPLICATE else None
        if other_id is None and self._displaced[0] == page.id:
            other_id = self._displaced[1]
        other = self._crawl_db.get_page(other_id) if other_id else None
        return other if other and other.content == page.content and other.shows != page.id else None

    def share_version(self, target: Page, source: Page) -> None:
        """Index the version of the redirect `target` under the URL of its `source`."""
        if target.state not in (State.INDEXED, State.DUPLICATE) or target.content is None:
            return
        if source.version != target.version or source.content is None:
            self.promote_duplicate(source)
            source.version, source.content = target.version, target.content
            source.kind, source.published = target.kind, target.published
            source.changed = target.changed
            source.private |= target.private  # the access terms travel with the version
            self._crawl_db.log_change(source)
        self.index_page(source)
        self._crawl_db.save_page(source)

    def unshare_version(self, source: Page) -> None:
        """Make the indexed redirect `source` a plain redirect until its target has a copy again."""
        if (target_id := source.shows) and source.content is not None:
            verdict = Verdict(Reason.REDIRECT, f"to {self._crawl_db.get_page(target_id).url}")
            self.withdraw_page(source, verdict, target_id)
            source.shows = target_id
            self._crawl_db.save_page(source)

    def release_target(self, source: Page) -> None:
        """Make the indexed redirect `source` a plain redirect, so that its target is indexed."""
        self.unshare_version(source)
        source.shows = None
        self._crawl_db.save_page(source)

    def _find_canonical_page(self, page: Page) -> Page | None:
        """Return another page that is indexed with the content of `page`."""
        if page.shows and (target := self._crawl_db.get_page(page.shows)).state is State.INDEXED:
            return target
        if "duplicate" in self._settings.get_site(get_host(page.url)).overrule and not page.shows:
            return None
        duplicates = self._crawl_db.select_rare_pages(
            "content = ? AND id != ? AND private = ? AND state IN ('indexed', 'duplicate') LIMIT 1",
            *(page.content, page.id, +page.private),
        )
        canonical = self._crawl_db.resolve_canonical(duplicates[0]) if duplicates else page
        return None if canonical is page or canonical.content != page.content else canonical

    def _is_preferred(self, page: Page, canonical: Page) -> bool:
        """Return whether `page` should replace `canonical`, which has the same content."""
        if page.shows == canonical.id or canonical.shows == page.id:
            return page.shows == canonical.id
        # rel=canonical is trusted only here, where the content is known to be equal.
        documents = map(self._crawl_db.get_document, (page, canonical))
        declared_urls = {document.canonical for document in documents if document}
        if (page.url in declared_urls) != (canonical.url in declared_urls):
            return page.url in declared_urls
        # Between sites the first page seen stays, so that a scraper cannot displace it.
        has_better_url = _compute_url_rank(page) < _compute_url_rank(canonical)
        return has_better_url and is_same_site(page.url, canonical.url)

    def _get_duplicates(self, canonical: Page) -> list[Page]:
        """Return the aliases that were fetched. Predicted duplicates have no version to index."""
        condition = "indexed_as = ? AND state IN ('duplicate', 'mirror') AND +content IS NOT NULL"
        return self._crawl_db.select_pages(condition, canonical.id)

    def _alias_pages(self, pages: list[Page], canonical: Page) -> None:
        for page in pages:
            if page is not canonical:
                self._alias_page(page, canonical)
                self._crawl_db.save_page(page)

    def _alias_page(self, page: Page, canonical: Page) -> None:
        reason = Reason.REDIRECT_TARGET if canonical.shows == page.id else Reason.SAME_CONTENT
        self._crawl_db.set_state(page, Verdict(reason, canonical.url), canonical.id)


def _choose_successor(duplicates: list[Page]) -> Page:
    """Return the duplicate with the best URL, or in a large group the one that is fetched last.

    A large group is usually a placeholder that every page is about to lose. Each promotion
    rewrites the whole group, so promoting the next page to change would take quadratic time.
    """
    if len(duplicates) <= MAX_RANKED_DUPLICATES:
        return min(duplicates, key=_compute_url_rank)
    return max(duplicates, key=lambda page: (page.priority, page.due or inf, page.id))


def _compute_url_rank(page: Page) -> tuple[object, ...]:
    """Return a sort key that puts the best URL to display first."""
    url = page.url
    has_parameters, length = "?" in url or ";" in url, len(strip_scheme_and_www(url))
    return not page.shows, has_parameters, url.startswith("http:"), length, page.depth, page.id
