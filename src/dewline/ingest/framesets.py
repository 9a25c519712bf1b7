"""Composes a frameset's document from its frames, once all of them have been fetched."""

from collections.abc import Iterator

from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.model.document import Document
from dewline.model.messages import ParsedPage
from dewline.model.packing import unpack_document
from dewline.model.pages import Page
from dewline.model.states import WITHDRAWN, Role, State
from dewline.politeness.directives import merge_directives
from dewline.store.writer import CrawlDbWriter

MAX_FRAMES = 50


class FramesetComposer:
    def __init__(self, crawl_db: CrawlDbWriter, frontier: Frontier, discovery: Discovery) -> None:
        self._crawl_db, self._db = crawl_db, crawl_db.db
        self._frontier, self._discovery = frontier, discovery
        self._has_framesets = bool(self._db.execute("SELECT 1 FROM framesets").fetchone())

    def save_frameset(
        self, page: Page, parsed_page: ParsedPage, capture: int | None, now: float
    ) -> None:
        """Store the frameset in `parsed_page` with its `capture` ID, and enqueue its frames."""
        self.delete_frameset(page)
        self._has_framesets = True
        self._db.execute(
            "INSERT INTO framesets VALUES (?, ?, ?)", (page.id, capture, parsed_page.packed)
        )
        parent_source = self._discovery.get_source(page)
        for url in parsed_page.frames[:MAX_FRAMES]:
            if source := parent_source and self._frontier.scopes.find_source(url, parent_source):
                self._discovery.enqueue_url(
                    url, source, Role.FRAME, page, page.priority, page.backlog, now
                )
            if frame := self._crawl_db.find_page(url):
                self._db.execute("INSERT OR IGNORE INTO frames VALUES (?, ?)", (frame.id, page.id))

    def delete_frameset(self, page: Page) -> None:
        if (
            self._has_framesets
            and self._db.execute("DELETE FROM framesets WHERE page = ?", [page.id]).rowcount
        ):
            self._db.execute("DELETE FROM frames WHERE parent = ?", [page.id])

    def get_parents(self, page: Page) -> list[Page]:
        """Return the framesets that embed `page`, at any depth and through any redirect."""
        if not self._has_framesets:
            return []
        return self._crawl_db.select_pages(
            """id IN (
                WITH RECURSIVE above(id, framed) AS (
                    SELECT ?, 0
                    UNION SELECT parent, 1 FROM frames JOIN above ON frame = above.id
                    UNION SELECT p.id, 0 FROM pages p JOIN above ON p.indexed_as = above.id
                        WHERE p.state = 'redirect'
                ) SELECT id FROM above WHERE framed
            )""",
            page.id,
        )

    def compose_document(self, page: Page) -> tuple[Document, int | None] | None:
        """Return the merged document of a frameset and its capture ID, or None while a frame is
        queued.
        """
        frameset = self._load_frameset(page)
        if frameset is None:
            return None
        document, capture = frameset
        links = {link.url: link for link in document.links}
        for frame_document in self._iter_frame_documents(page, document.frames, {page.id}):
            if frame_document is None:
                return None
            document.title, document.language = (
                document.title or frame_document.title,
                frame_document.language or document.language,
            )
            document.text = "\n".join(filter(None, [document.text, frame_document.text]))
            document.rest = "\n".join(filter(None, [document.rest, frame_document.rest]))
            document.headings = document.headings + frame_document.headings
            document.unquotable = document.unquotable + frame_document.unquotable
            document.directives = merge_directives(document.directives, frame_document.directives)
            links |= {link.url: link for link in frame_document.links if link.url != page.url}
        document.links, document.frames = list(links.values()), []
        return document, capture

    def _iter_frame_documents(
        self, root: Page, urls: list[str], included: set[int]
    ) -> Iterator[Document | None]:
        for url in urls:
            frame = self._crawl_db.find_page(url)
            for _ in range(MAX_FRAMES):
                if frame and frame.state is State.REDIRECT and frame.indexed_as:
                    frame = self._crawl_db.get_page(frame.indexed_as)
            if frame is None or frame.id in included or len(included) > MAX_FRAMES:
                continue
            included.add(frame.id)
            # A private page must not become public by being framed.
            is_shielded = root.private and frame.host == root.host
            if frame.state in WITHDRAWN or (frame.private and not is_shielded):
                continue
            if frameset := self._load_frameset(frame):
                yield frameset[0]
                yield from self._iter_frame_documents(root, frameset[0].frames, included)
            elif frame.content is not None:
                yield self._crawl_db.get_document(frame) or Document()
            elif frame.state is State.QUEUED and frame.due is not None:
                yield None

    def _load_frameset(self, page: Page) -> tuple[Document, int | None] | None:
        query = "SELECT packed, capture FROM framesets WHERE page = ?"
        row = self._db.execute(query, [page.id]).fetchone()
        return (unpack_document(row[0]), row[1]) if row else None
