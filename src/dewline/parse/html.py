"""Parses an HTML page into a `Document`."""

from dewline.analysis.language import detect_text_language
from dewline.model.document import NO_SELECTORS, Document, Selectors
from dewline.model.sections import DEFINITION_LEVEL
from dewline.model.settings import Limits
from dewline.model.states import Kind
from dewline.parse.content import extract_content
from dewline.parse.dates import (
    find_ambiguous_date,
    find_dateline,
    find_declared_date,
    find_marked_up_date,
)
from dewline.parse.dom import HtmlTree, render_text
from dewline.parse.extraction.interstitials import detect_interstitial
from dewline.parse.extraction.main_content import is_untemplated
from dewline.parse.extraction.schema_org import extract_works
from dewline.parse.links import check_link_count, extract_frames, extract_links
from dewline.parse.metadata import Metadata
from dewline.parse.page_kind import classify_page
from dewline.parse.stages import Stages, create_unstaged
from dewline.parse.structure.normalization import normalize_tree
from dewline.parse.structure.outline import locate_sections, mark_sections
from dewline.politeness.directives import parse_directives

_DEFAULT_LIMITS = Limits()
_MAX_HEADINGS = 200
_HUGE_PAGE_SIZE = 2_000_000


def read_html_in_stages(
    body: bytes | str,
    url: str,
    *,
    charset: str | None = None,
    agent: str = "dewline",
    limits: Limits = _DEFAULT_LIMITS,
    fragment: bool = False,
    selectors: Selectors = NO_SELECTORS,
) -> Stages[Document]:
    """Parse the page at the normalized `url`. A `fragment`, such as a feed entry, is all content.

    `agent` selects the robots meta tags that apply, and `selectors` override the choice of main
    content. Raises `UnreadableError` past `limits.nesting` or `limits.links`.
    """
    tree = HtmlTree(body, charset, limits.nesting)
    if len(body) > _HUGE_PAGE_SIZE:
        check_link_count(tree, limits.links)
    normalize_tree(tree)
    yield
    metadata = Metadata(tree, url)
    document = _build_document(tree, metadata, agent)

    # Segmentation modifies the tree, so dates in the markup are read first.
    is_manual = document.kind is Kind.DOCS
    has_template = not is_untemplated(tree, metadata, document.kind)
    date = find_declared_date(metadata)
    may_show_date = not (date or is_manual) and (has_template or "time" in tree.by_tag)
    marked_up_date = find_marked_up_date(tree, metadata) if may_show_date else None
    yield
    segments = extract_content(tree, metadata, document.kind, selectors, is_fragment=fragment)
    yield  # the next stage has three passes over the DOM, which then share the data cache
    document.links = extract_links(segments, metadata, limits.links)
    outline = mark_sections(tree, segments)  # after the links, whose text must have no marker
    marked_text, document.rest = segments.get_texts()
    if is_manual and "¶" in marked_text:  # the permalinks of captions and tables
        marked_text = marked_text.replace("¶", "")
    document.text, document.outline = locate_sections(marked_text, outline)
    headings = [entry.heading for entry in outline if 0 < entry.level < DEFINITION_LEVEL]
    document.headings = headings[:_MAX_HEADINGS]
    document.frames = extract_frames(tree, metadata, document.text)

    yield
    if not date and (is_manual or segments.lists_posts or not may_show_date):
        date = find_ambiguous_date(metadata)
    if not (date or is_manual or segments.lists_posts):
        boilerplate = document.rest if has_template else ""
        date = marked_up_date or find_dateline(document.text, boilerplate, metadata.get_language())
    document.published = date.timestamp() if date else None
    if (
        document.kind is Kind.OTHER
        and tree.by_tag["pre"]
        and not (has_template or date or fragment)
    ):
        document.kind = Kind.DOCS  # an undated, hand-written page with code blocks
    if not fragment:
        document.interstitial = detect_interstitial(tree, document)
    if not document.text and not document.interstitial:  # the page is all boilerplate
        document.text, document.rest = segments.get_boilerplate_text(), ""
    document.language = detect_text_language(document.text, metadata.get_language())
    return document


read_html = create_unstaged(read_html_in_stages)


def _build_document(tree: HtmlTree, metadata: Metadata, agent: str) -> Document:
    document = Document(
        title=metadata.get_title(),
        description=metadata.get_description(),
        unquotable=_extract_nosnippet_lines(tree),
        kind=classify_page(tree, metadata),
        feeds=metadata.feeds,
        alternates=metadata.get_alternates(),
        canonical=metadata.get_canonical_url(),
        refresh=metadata.get_refresh(),
        items=extract_works(tree, metadata),
    )
    meta_values = metadata.meta_values
    if robots := meta_values.get("robots", []) + meta_values.get(agent.lower(), []):
        document.directives = parse_directives(robots, agent)
    return document


def _extract_nosnippet_lines(tree: HtmlTree) -> list[str]:
    """Return single lines, since one passage can be split between `text` and `rest`."""
    lines: list[str] = []
    for element in tree.annotated:
        if element.attr("data-nosnippet") is not None and not element.matches("[data-nosnippet] *"):
            lines += [line.rstrip("¶#§ ") for line in render_text(element).splitlines()]
    return list(dict.fromkeys(filter(None, lines)))
