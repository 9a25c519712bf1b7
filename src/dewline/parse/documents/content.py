"""What an office reader collects, and its conversion to a `Document` with sections."""

from dataclasses import dataclass, field
from datetime import datetime

from dewline.model.document import Document, OutlineEntry
from dewline.model.settings import Limits
from dewline.model.timestamps import parse_timestamp
from dewline.parse.plain_text import build_plain_document, clean_text, clean_title


@dataclass
class OfficeContent:
    title: str | None = None
    created: datetime | None = None
    blocks: list[tuple[int, str]] = field(default_factory=list)  # heading level or 0, and text
    links: list[tuple[str, str]] = field(default_factory=list)

    def build_document(self, url: str, limits: Limits) -> Document:
        texts: list[str] = []
        outline: list[OutlineEntry] = []
        offset = 0
        for level, block in self.blocks:
            if not (text := clean_text(block)):
                continue
            if level or not outline:
                heading = clean_title(text) if level else ""
                outline.append(OutlineEntry(offset, heading, min(level, 6)))
            texts.append(text)
            offset += len(text) + 1
        title = self.title or ""
        document = build_plain_document(
            "\n".join(texts), url, limits, title=title, links=self.links
        )
        document.headings = [entry.heading for entry in outline if entry.level]
        document.outline = outline if document.headings else []
        document.published = parse_timestamp(self.created.isoformat()) if self.created else None
        return document
