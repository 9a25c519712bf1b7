"""Reduces a forum thread to its posts, each with its author and date."""

from collections import defaultdict
from itertools import islice

from turbohtml import Element, Node

from dewline.parse.extraction.boilerplate import PageSegments, is_in_main
from dewline.parse.extraction.class_names import Label
from dewline.parse.extraction.secondary import remove_copies
from dewline.parse.extraction.text_density import get_text_length

_SIGNATURES = "[class*=signature i], .sig, [class*=postsig], [id^=sig]"
_COMMENT_LISTS = "ul[class*=comment i]:not(li *)"
_AUTHOR = (
    "[itemprop=author] [itemprop=name], a:is([class*=user i], [class*=author i], [rel=author]),"
    " :is([class*=username i], [class*=author i], [class*=poster i], [class*=user i]) a"
)
_DATE = "time, [class*=date i]"
_MIN_COVERAGE = 0.45  # the fraction of the page's prose that the post bodies hold
_COVERAGE_TOLERANCE = 0.8  # a body may have this fraction of the prose of a whole post
_MAX_SIGNATURE_SHARE = 0.8
_MIN_QUOTATION_LENGTH = 30
_MAX_FIELD_LENGTH = 60


def select_posts(segments: PageSegments) -> bool:
    """Make the posts the main content. Return False if the page has no repeated posts."""
    main, density = segments.main, segments.density
    remove_copies(segments)
    for signature in main.select(_SIGNATURES):
        if density.get_share(signature) < _MAX_SIGNATURE_SHARE:
            segments.move_to_boilerplate(signature)
    comment_lists = main.select(_COMMENT_LISTS)
    for comment_list in comment_lists if len(comment_lists) > 1 else ():  # one list is the replies
        segments.move_to_boilerplate(comment_list, Label.COMMENTS)
    density.invalidate_totals()
    bodies = _find_post_bodies(segments)
    if not bodies:
        return False
    body_counts: defaultdict[Node, int] = defaultdict(int)
    for body in bodies:
        for ancestor in body.ancestors:
            body_counts[ancestor] += 1
    content = main.select("h1")[:1]
    for body in bodies:
        content += [*_find_byline(body, body_counts), body]
    segments.select_elements(content)
    _remove_quotations(segments)
    return True


def _find_post_bodies(segments: PageSegments) -> list[Element]:
    """Return the repeated elements that hold most of the prose with the least other text."""
    density = segments.density
    groups: defaultdict[tuple[str, str], list[Element]] = defaultdict(list)
    for element in density.iter_elements():
        if element.tag not in ("p", "li", "span"):
            for name in (element.attr("class") or "").split():
                groups[element.tag, name].append(element)
    coverage: dict[tuple[str, str], int] = {}
    min_length = _MIN_COVERAGE * density.get_length(segments.main)
    for key, elements in groups.items():
        if len(elements) > 1 and sum(map(density.get_length, elements)) >= min_length:
            groups[key] = outermost = _get_outermost(elements)  # a quotation nests a body
            if (
                len(outermost) > 1
                and (length := sum(map(density.get_length, outermost))) >= min_length
            ):
                coverage[key] = length
    if not coverage:
        return []
    threshold = _COVERAGE_TOLERANCE * max(coverage.values())
    tag, name = min(
        (key for key in coverage if coverage[key] >= threshold),
        key=lambda key: sum(map(get_text_length, groups[key])),
    )
    return _get_outermost([it for it in segments.main.iter_elements(tag) if it.has_class(name)])


def _get_outermost(elements: list[Element]) -> list[Element]:
    members = set(elements)
    return [element for element in elements if members.isdisjoint(element.ancestors)]


def _remove_quotations(segments: PageSegments) -> None:
    """Remove quotations and previews of earlier posts, whose text the thread already has."""
    seen_texts: set[str] = set()
    for paragraph in filter(is_in_main, segments.density.iter_paragraphs()):
        texts = {text for text in paragraph.stripped_strings if len(text) > _MIN_QUOTATION_LENGTH}
        if texts and texts <= seen_texts and paragraph.closest("pre") is None:
            quotation = paragraph.closest("blockquote") or paragraph
            is_post_body = quotation.parent is not None and quotation.parent.parent == segments.main
            segments.move_to_boilerplate(paragraph if is_post_body else quotation)
        seen_texts |= texts


def _find_byline(body: Element, body_counts: dict[Node, int]) -> list[Element]:
    """Return the author and date of the post around `body`."""
    post: Node = body
    for ancestor in islice(body.ancestors, 8):
        if body_counts[ancestor] > 1:
            break
        post = ancestor
    fields = (
        next((it for it in post.select(selector) if _is_field(it, body)), None)
        for selector in (_AUTHOR, _DATE)
    )
    return [field for field in fields if field is not None]


def _is_field(element: Element, body: Element) -> bool:
    return 1 < get_text_length(element) < _MAX_FIELD_LENGTH and body not in element.ancestors
