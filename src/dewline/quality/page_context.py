"""A page that has just been fetched and parsed, as the quality detectors see it."""

from functools import cached_property

from dewline.model.document import Document
from dewline.model.messages import SHORT_TEXT_LENGTH, ParsedPage
from dewline.model.packing import unpack_document
from dewline.model.pages import Page
from dewline.model.states import State

_UNCLASSIFIED_STATES = (State.QUEUED, State.TRAP, State.SOFT_404)


class PageContext:
    def __init__(self, page: Page, parsed: ParsedPage, now: float) -> None:
        self.page, self.parsed, self.now = page, parsed, now
        # It has never been classified, or its classification has been discarded.
        self.is_new = page.changed is None or page.state in _UNCLASSIFIED_STATES
        self.is_soft_404_suspect = False  # a pending probe will decide
        self.duplicate: Page | None = None  # another page with the same content

    @cached_property
    def document(self) -> Document:
        """The decoded document. It is lazy because no detector needs it for most pages."""
        return unpack_document(self.parsed.packed)

    def get_text(self) -> str:
        """Return the title and the main text, or the other text if there is no main text."""
        parsed = self.parsed
        if 0 < parsed.text_length <= SHORT_TEXT_LENGTH:
            return f"{parsed.title}\n{parsed.text_prefix}"
        return f"{parsed.title}\n{self.document.text or self.document.rest}"
