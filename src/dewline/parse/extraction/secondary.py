"""Finds secondary content by its structure: recommendations, reviews, filters and copies."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from turbohtml import Comment, Element, Node

from dewline.parse.dom import HEADINGS, get_text_prefix
from dewline.parse.extraction.boilerplate import PageSegments, is_in_main
from dewline.parse.extraction.class_names import Label
from dewline.parse.extraction.text_density import get_text_length

_RECOMMENDATION_HEADING = re.compile(
    r"(?:related|similar|recommended|popular|trending|latest|recent|more|other) (?:\w+ )?"
    r"(?:posts|articles|stories|news|products|items|content|resources|reading|topics|threads|pages"
    r"|searches|blogs|insights|guides)\b|related$|you (?:may|might)(?: also)? (?:like|be|need)"
    r"|recently viewed|recommended for you|more (?:from|like this|to explore)|keep reading"
    r"|read (?:next|more|also)$|(?:customers|people|shoppers) (?:who|also)|frequently bought"
    r"|ähnliche |(?:das )?könnte (?:sie|dich|ihnen|dir) auch|weitere (?:artikel|beiträge)"
    r"|mehr zum thema|(?:à )?lire aussi|articles (?:similaires|liés)"
    r"|(?:artículos|productos) relacionados",
    re.IGNORECASE,
)
_REVIEWS = ":is(div, section, ul, ol):is([class*=review i], [id*=review i]):not([class*=preview i])"
_FILTERS = (
    ":is(div, section, ul, form):is([class*=filter i], [class*=facet i], [class*=refine i],"
    " [id*=filter i], [id*=facet i])"
)
_VARIANT_NAME = re.compile(
    r"hidden|hide|none|invisible|mobile|desktop|tablet|clone|duplicate|excerpt", re.IGNORECASE
)
_MIN_REVIEWS_LENGTH = 200  # characters of prose
_MIN_COPIED_SHARE = 0.7
_MAX_TITLE_LENGTH = 60
_MAX_CANDIDATES = 500
_MAX_RECOMMENDATION_BLOCKS = 30  # each is compared with the whole text


def remove_recommendations(segments: PageSegments) -> None:
    """Remove each block of links that starts with a heading such as "You may also like"."""
    main = segments.main
    headings = filter(_is_recommendation_heading, list(main.iter_elements(HEADINGS[1:])))
    for heading in islice(headings, _MAX_RECOMMENDATION_BLOCKS):
        title = heading.text.strip()
        block = heading
        for ancestor in heading.ancestors:
            if ancestor == main or not get_text_prefix(ancestor, len(title)).startswith(title):
                break
            if not isinstance(ancestor, Element) or ancestor.select_one("h1") is not None:
                break
            block = ancestor
            if len(block.select("a[href]")) > 1:
                break
        if (
            block != heading
            and block.select_one("a[href]")
            and get_text_length(block) < 0.6 * get_text_length(main)
        ):
            segments.move_to_boilerplate(block)


def _is_recommendation_heading(heading: Element) -> bool:
    title = heading.text.strip()
    is_match = len(title) <= _MAX_TITLE_LENGTH and _RECOMMENDATION_HEADING.match(title)
    return bool(is_match) and is_in_main(heading)


def remove_reviews(segments: PageSegments) -> None:
    """Move a product's customer reviews to the comments."""
    for element in segments.main.select(_REVIEWS)[:_MAX_CANDIDATES]:
        is_substantial = segments.density.get_length(element) >= _MIN_REVIEWS_LENGTH
        if is_substantial and is_in_main(element) and element.select_one("h1") is None:
            segments.move_to_boilerplate(element, Label.COMMENTS)


def remove_filters(segments: PageSegments) -> None:
    """Remove the controls that filter a listing."""
    for element in segments.main.select(_FILTERS)[:_MAX_CANDIDATES]:
        if not is_in_main(element) or element.select_one("h1") is not None:
            continue
        has_controls = element.select_one("input, label, a[href]") is not None
        if (
            has_controls
            and len(element.select("img")) < 3
            and segments.density.get_share(element) < 0.2
        ):
            segments.move_to_boilerplate(element)


def remove_copies(segments: PageSegments) -> None:
    """Remove blocks that repeat the page's prose for another screen size or without scripts."""
    density = segments.density
    first_copies: dict[str, Element] = {}
    pairs = []
    for element in density.iter_paragraphs():
        if density.get_length(element):
            first_copy = first_copies.setdefault(element.text.strip(), element)
            if first_copy != element:
                pairs.append((first_copy, element))
    copied_lengths: defaultdict[Element, int] = defaultdict(int)
    for first_copy, element in pairs[:_MAX_CANDIDATES]:
        first_path, path = [first_copy, *first_copy.ancestors], [element, *element.ancestors]
        shared = set(first_path).intersection(path)
        if is_in_main(first_copy) and is_in_main(element):
            variant = _find_variant(path[: -len(shared)]) or _find_variant(
                first_path[: -len(shared)]
            )
            if variant is not None:
                copied_lengths[variant] += density.get_length(element)
    for variant, length in copied_lengths.items():
        if length > _MIN_COPIED_SHARE * density.get_length(variant):
            segments.move_to_boilerplate(variant)


def _find_variant(path: Sequence[Node]) -> Element | None:
    """Return the outermost element of `path` that is marked as shown only under some condition."""
    for node in reversed(path):
        if isinstance(node, Element) and (
            node.matches("noscript, [aria-hidden=true]")
            or _VARIANT_NAME.search(node.attr("class") or "")
        ):
            return node
    return None


def remove_contents_lists(segments: PageSegments) -> None:
    """Remove tables of contents: lists whose items only link to parts of the page."""
    for element in segments.main.select(":is(ul, ol):not(li *)"):
        links = element.select('a[href^="#"]')
        if len(links) >= 3 and sum(map(get_text_length, links)) > 0.8 * get_text_length(element):
            segments.move_to_boilerplate(element, Label.NAVIGATION)


def remove_orphan_heading(segments: PageSegments) -> None:
    """Remove a short heading that ends the main content, once its block has been removed."""
    headings = list(segments.main.iter_elements(HEADINGS[1:]))
    if not headings or headings[-1].attr("id"):
        return
    node: Node = headings[-1]
    while node != segments.main and node.parent is not None:
        if any(type(it) is not Comment and it.text.strip() for it in node.next_siblings):
            return
        node = node.parent
    title = headings[-1].text.strip()
    if len(title) <= _MAX_TITLE_LENGTH and not title.endswith("."):
        segments.move_to_boilerplate(headings[-1])
