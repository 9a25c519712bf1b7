"""The data that one request may read, bound to the requester's access level."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dewline.index.changes import is_archived_version
from dewline.index.multi_shard import MultiShardIndex
from dewline.index.plan import Filters, QueryPlan, TagFilter
from dewline.index.schema import PRIVATE
from dewline.linkgraph.graph import LinkGraph
from dewline.model.document import Document
from dewline.model.owners import OwnerResolver
from dewline.model.pages import Page
from dewline.model.settings import Settings
from dewline.search.curation import Curation
from dewline.search.documents import DocumentCache, LoadedDocument
from dewline.search.vocabulary import Vocabulary
from dewline.store.reader import CrawlDbReader
from dewline.urls.doc_paths import parse_doc_path
from dewline.urls.normalize import strip_scheme_and_www
from dewline.urls.variants import get_url_variants

_PAGES_SQL = """SELECT id, id, url, version, version, kind, published, changed FROM pages
    WHERE id IN (SELECT value FROM json_each(?)) AND state = 'indexed' AND private <= ?"""


class PageHit(Struct, gc=False):
    """An index entry that the crawl database confirms the requester may see."""

    key: int
    page_id: int
    url: str
    version: int
    latest_version: int
    kind: str
    published: float | None
    changed: float | None  # in the archive, when the page was last fetched
    owner: str

    @property
    def archived(self) -> bool:
        return self.key < 0

    @property
    def is_listing(self) -> bool:
        return parse_doc_path(self.url).is_listing


class SearchContext(Struct, kw_only=True):
    crawl_db: CrawlDbReader
    settings: Settings
    curation: Curation
    index: MultiShardIndex
    anchors: MultiShardIndex
    vocabulary: Vocabulary
    documents: DocumentCache
    graph: LinkGraph | None
    owners: OwnerResolver
    private: bool  # whether private pages are visible
    now: float
    notes: list[str]  # why part of the index is missing
    # These two hold while no page changes, and are shared by requests of one access level.
    hit_cache: dict[int, PageHit | None]
    site_words_cache: dict[str, list[str]]

    def load_hits(self, keys: Iterable[int]) -> list[PageHit]:
        """Return the visible pages among `keys`, in order.

        The index can lag behind the crawl database, so every result must pass through here.
        """
        keys, cache = list(keys), self.hit_cache
        if missing := [key for key in keys if key > 0 and key not in cache]:
            rows = self.crawl_db.db.execute(_PAGES_SQL, [str(missing), self.private]).fetchall()
            get_owner = self.owners.get_owner
            cache |= dict.fromkeys(missing)
            cache |= {row[0]: PageHit(*row, get_owner(row[2])) for row in rows}  # type: ignore[call-arg]
        archived = {hit.key: hit for hit in self._load_archived_hits([-k for k in keys if k < 0])}
        return [hit for key in keys if (hit := cache[key] if key > 0 else archived.get(key))]

    def load_document(self, hit: PageHit) -> LoadedDocument | None:
        """Return None if the page's current directives forbid showing this version."""
        loaded = self.documents.load_version(hit.version)
        if loaded is None:
            return None
        latest = (hit.archived and self.documents.load_version(hit.latest_version)) or loaded
        directives = latest.document.directives
        if directives.unavailable_after is not None and directives.unavailable_after <= self.now:
            return None
        if not hit.archived:
            return loaded
        document = loaded.document
        if document.directives.noarchive or directives.noarchive:
            return None
        unquotable = [*document.unquotable, *latest.document.unquotable]
        return LoadedDocument(replace(document, directives=directives, unquotable=unquotable))

    def load_documents(self, hits: Iterable[PageHit]) -> list[Document]:
        return [loaded.document for hit in hits if (loaded := self.load_document(hit))]

    def build_filters(
        self, *, required_tags: Sequence[TagFilter] = (), excluded_tags: Sequence[TagFilter] = ()
    ) -> Filters:
        """Return filters for these tags that also exclude hidden sites and invisible pages."""
        hidden = tuple(host for host, site in self.settings.site.items() if not site.boost)
        access_filters = [("site", hidden), ("tag", () if self.private else (PRIVATE,))]
        return Filters(
            required_tags=tuple(required_tags),
            excluded_tags=(*excluded_tags, *access_filters),
            now=self.now,
        )

    def sample_matches(self, plan: QueryPlan) -> tuple[int, list[PageHit]]:
        """Return the number of full matches and a few of them, or 0 if none is visible."""
        matches = self.index.match_all(plan, 3)
        hits = self.load_hits(matches.keys)
        return matches.total if hits else 0, hits

    def find_newest_pages(self, site: str, limit: int) -> list[PageHit]:
        """Return the newest pages under `site`, such as `example.org/blog`."""
        plan = QueryPlan(filters=self.build_filters(required_tags=[("site", (site,))]))
        return self.load_hits(self.index.match_all(plan, limit, "date").keys)

    def find_pages_at(self, url: str) -> list[Page]:
        """Return the visible pages at `url`, ignoring scheme, `www.` and trailing slash."""
        variants = [variant.removesuffix("/") for variant in get_url_variants(url)]
        urls = dict.fromkeys([url, *variants, *(f"{variant}/" for variant in variants)])
        pages = map(self.crawl_db.find_page, urls)
        return [page for page in pages if page and (self.private or not page.private)]

    def find_hit_at(self, url: str) -> PageHit | None:
        """Return the indexed page that `url` is or redirects to, if it is visible."""
        pages = map(self.crawl_db.resolve_canonical, self.find_pages_at(url))
        return next(iter(self.load_hits(page.id for page in pages)), None)

    def get_link_spellings(self, url: str) -> tuple[str, ...]:
        """Return every value of the index field `link` that refers to the page at `url`."""
        urls = [url]
        for page in map(self.crawl_db.resolve_canonical, self.find_pages_at(url)):
            if self.private or not page.private:
                urls += [alias.url for alias in (page, *self.crawl_db.get_aliases(page))]
        schemeless_urls = dict.fromkeys(strip_scheme_and_www(url).removesuffix("/") for url in urls)
        return tuple(
            f"{schemeless_url}{slash}" for schemeless_url in schemeless_urls for slash in ("", "/")
        )

    def _load_archived_hits(self, version_ids: list[int]) -> Iterator[PageHit]:
        if not version_ids:
            return
        query = "SELECT id, page FROM versions WHERE id IN (SELECT value FROM json_each(?))"
        for version_id, page_id in self.crawl_db.db.execute(query, [str(version_ids)]):
            page = self.crawl_db.get_page(page_id)
            if is_archived_version(page, version_id) and (self.private or not page.private):
                yield PageHit(
                    key=-version_id,
                    page_id=page.id,
                    url=page.url,
                    version=version_id,
                    latest_version=page.version or version_id,
                    kind=str(page.kind),
                    published=page.published,
                    changed=page.fetched,
                    owner=self.owners.get_owner(page.url),
                )
