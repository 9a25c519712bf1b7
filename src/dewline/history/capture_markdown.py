"""Markdown for a stored version: converted from its capture, or else from its indexed text."""

import re
from collections import defaultdict, deque

from msgspec import Struct

from dewline.model.document import Document, OutlineEntry, Selectors
from dewline.model.sections import DEFINITION_LEVEL, Section, append_shared_bodies, get_sections
from dewline.parse import media

_FRAMESET = re.compile(rb"<frameset\b", re.IGNORECASE)
# The start of an HTML tag or of a Markdown link destination.
_LIVE_MARKUP = re.compile(r"\\(?=[<(])|<(?=[A-Za-z/!?])|(?<=\])\(")


class MarkupSource(Struct):
    """The archived HTML or Markdown from which a version was extracted."""

    url: str
    media_type: str
    charset: str | None
    body: bytes
    is_imported: bool  # imported HTML may be a post's body without a page around it
    selectors: Selectors


def render_page(source: MarkupSource | None, document: Document, *, links: bool) -> str:
    """Return the Markdown of the whole version. `links=False` omits link destinations."""
    if source and source.media_type == media.MARKDOWN and links:
        from dewline.parse.charsets import decode_text

        return decode_text(source.body, source.charset)
    if markdown := "".join(text for _, text in _convert_source(source, links)).strip():
        return markdown
    sections = get_sections(document)
    blocks = list(filter(None, (_convert_text(it, document) for it in sections)))
    if document.title and document.title not in (sections[0].heading, _get_first_line(sections[0])):
        blocks.insert(0, f"# {_escape_markup(document.title)}")
    return "\n\n".join(blocks)


def render_page_sections(
    source: MarkupSource | None, document: Document, *, links: bool
) -> list[str]:
    """Return the Markdown of each section that `get_sections(document)` gives."""
    if not document.outline:
        return [render_page(source, document, links=links)]
    converted = _convert_source(source, links)
    outline = [entry for entry, _ in converted]
    texts = append_shared_bodies(outline, [text.strip("\n") for _, text in converted], "\n\n")
    # Matched by name, since the version may have been extracted with other selectors.
    texts_by_name: defaultdict[tuple[str, str], deque[str]] = defaultdict(deque)
    for entry, text in zip(outline, texts, strict=True):
        texts_by_name[entry.heading, entry.fragment].append(text)
    rendered = []
    for section in get_sections(document):
        matches = texts_by_name[section.heading, section.fragment]
        rendered.append((matches.popleft() if matches else "") or _convert_text(section, document))
    return rendered


def _convert_source(source: MarkupSource | None, links: bool) -> list[tuple[OutlineEntry, str]]:
    if source is None:
        return []
    from dewline.parse.charsets import decode_text
    from dewline.parse.documents.reader import convert_markdown_to_html
    from dewline.parse.dom import is_fragment
    from dewline.parse.markdown import render_sections

    if source.media_type == media.MARKDOWN:
        html = convert_markdown_to_html(decode_text(source.body, source.charset))
        return render_sections(html, source.url, fragment=True, links=links)
    if source.media_type not in media.HTML or _FRAMESET.search(source.body):
        return []
    return render_sections(
        source.body,
        source.url,
        charset=source.charset,
        fragment=source.is_imported and is_fragment(source.body.decode()),
        links=links,
        selectors=source.selectors,
    )


def _convert_text(section: Section, document: Document) -> str:
    """Write each line as a paragraph, or a spreadsheet's as a table row, under the heading."""
    lines, headings = section.text.splitlines(), []
    if 0 < section.level < DEFINITION_LEVEL:
        headings = [f"{'#' * section.level} {section.heading}"]
        lines = lines[1:] if _get_first_line(section) == section.heading else lines
    if lines and document.media_type in media.SPREADSHEETS:
        rows = [line.replace("|", r"\|").split(media.CELL_SEPARATOR) for line in lines]
        column_count = max(map(len, rows))
        rows[:1] = [rows[0] + [""] * (column_count - len(rows[0])), ["---"] * column_count]
        lines = ["\n".join(f"| {' | '.join(row)} |" for row in rows)]
    return _escape_markup("\n\n".join(headings + lines).strip())


def _get_first_line(section: Section) -> str:
    return section.text.partition("\n")[0]


def _escape_markup(text: str) -> str:
    return _LIVE_MARKUP.sub(r"\\\g<0>", text)
