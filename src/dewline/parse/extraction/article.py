"""Locates the article container on a pruned page and removes the teasers inside it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import cast

from turbohtml import Element

from dewline.parse.dom import HEADINGS
from dewline.parse.extraction.boilerplate import PageSegments, is_in_main
from dewline.parse.extraction.class_names import Label, classify_element
from dewline.parse.extraction.clutter import is_named_clutter
from dewline.parse.extraction.evidence import is_most_of_text
from dewline.parse.extraction.text_density import TextDensity, get_text_length

_LINKED_HEADINGS = ':is(h1, h2, h3, h4) a[href]:not([href^="#"]), a[href] :is(h2, h3, h4)'

_MIN_EXPANSION_GAIN = 0.15  # prose gained, as a fraction of the prose already selected
_MIN_EXPANSION_DENSITY = 0.4  # prose gained, as a fraction of all text gained
_MAX_LINK_DENSITY = 0.6
_PARAGRAPH_LENGTH = 100  # characters of prose

_MAX_CANDIDATES = 8
_MAX_LINKS = 1000
_BLOCK_TAGS = ("p", "li", "ul", "div", *HEADINGS)
_MAX_HEADLINE_DISTANCE = 500  # nodes between the headline and the article container


def find_article(body: Element, density: TextDensity) -> Element | None:
    """Return the element of `body` that holds the article, or None if the page has no prose."""
    scores = density.get_container_scores()
    candidates = sorted(scores, key=scores.__getitem__, reverse=True)[:_MAX_CANDIDATES]
    if not candidates:
        return None
    core = max(candidates, key=lambda element: scores[element] * _get_name_weight(element))
    article = _expand_article(core, body, density)
    while code_block := article.closest("pre"):  # outside it, the lines of code would be joined
        article = cast(Element, code_block.parent)
    return article


def find_linked_headings(main: Element) -> list[Element]:
    """Return the link or heading of each teaser. An edit link in a heading does not count."""
    return [
        element
        for element in main.select(_LINKED_HEADINGS)[:_MAX_LINKS]
        if is_most_of_text(element, element.closest("h1, h2, h3, h4") or element)
    ]


def find_headline_and_leads(
    article: Element, density: TextDensity, description: str
) -> tuple[Element | None, list[Element]]:
    """Return the headline and lead paragraphs that precede the `article` container."""
    if article.select_one("h1") is not None:
        return None, []
    leads: list[Element] = []
    for node in islice(article.preceding, _MAX_HEADLINE_DISTANCE):
        if not isinstance(node, Element):
            continue
        if node.tag == "h1":
            return node, leads[::-1][:2]
        if _is_summary(node, density) and not any(node in lead.ancestors for lead in leads):
            leads.append(node)
    start = description[:40]
    return None, [it for it in leads if _is_named_lead(it) or (start and start in it.text)][:1]


def remove_link_blocks(segments: PageSegments, site: str) -> None:
    """Remove blocks that are mostly links to `site`. External links are often a post's content."""
    main, density = segments.main, segments.density
    link_lengths: defaultdict[Element, int] = defaultdict(int)
    for link in islice(main.iter_elements("a"), _MAX_LINKS):
        if _is_internal_link(link, site) and (length := get_text_length(link)):
            for ancestor in cast(Iterator[Element], link.ancestors):
                if ancestor == main or density.get_length(ancestor) >= _PARAGRAPH_LENGTH:
                    break
                link_lengths[ancestor] += length
    for element in list(main.iter_elements(_BLOCK_TAGS)) if link_lengths else ():
        if element not in link_lengths or element.tag == "h1" or not is_in_main(element):
            continue
        is_mostly_links = link_lengths[element] > _MAX_LINK_DENSITY * get_text_length(element)
        if is_mostly_links and not _is_structural(element):
            segments.move_to_boilerplate(element)


def _is_structural(element: Element) -> bool:
    """Return whether `element` is a section's heading, or the content of a cell or a term."""
    is_heading = element.tag in HEADINGS and element.attr("id") is not None
    return is_heading or element.closest("table:has(> thead), dt[id]") is not None


def remove_teaser_cards(segments: PageSegments, site: str) -> None:
    """Remove rows of teasers for other stories, each a linked heading with a short summary."""
    main, density = segments.main, segments.density
    links = find_linked_headings(main)
    links = [link for link in links if _is_internal_link(link.closest("a") or link, site)]
    cards = {card for link in links if (card := _find_card(link, main, density))}
    if len(cards) >= 3 and sum(map(density.get_length, cards)) < 0.7 * density.get_length(main):
        for card in filter(cards.__contains__, list(main.iter_elements())):
            segments.move_to_boilerplate(card)


def _find_card(link: Element, article: Element, density: TextDensity) -> Element | None:
    card = None
    for ancestor in islice(link.ancestors, 6):
        if ancestor == article or density.get_length(ancestor) > 4 * _PARAGRAPH_LENGTH:
            break
        if len(list(islice(ancestor.iter_elements(HEADINGS), 3))) > 2:  # the whole row of cards
            break
        card = cast(Element, ancestor)
    return card


def _get_name_weight(element: Element) -> float:
    if _is_named_content(element):
        return 2
    return 0.5 if classify_element(element) >= Label.EXTRA else 1


def _is_named_content(element: Element) -> bool:
    return element.attr("itemprop") == "articleBody" or classify_element(element) is Label.CONTENT


def _expand_article(core: Element, body: Element, density: TextDensity) -> Element:
    """Expand `core` to ancestors that add prose, since images and ads split an article."""
    article = ancestor = core
    length = 0  # of the text in `article`, measured only when needed
    has_headline = core.select_one("h1") is not None
    while ancestor != body and not (ancestor.tag == "article" and has_headline):
        ancestor = cast(Element, ancestor.parent)
        current_prose = density.get_length(article)
        gain = density.get_length(ancestor) - current_prose
        has_headline = has_headline or ancestor.select_one("h1") is not None
        if gain > _MIN_EXPANSION_GAIN * current_prose * (3 if _is_named_content(article) else 1):
            length, ancestor_length = length or get_text_length(core), get_text_length(ancestor)
            if gain > _MIN_EXPANSION_DENSITY * (ancestor_length - length):
                article, length = ancestor, ancestor_length
    return article


def _is_summary(element: Element, density: TextDensity) -> bool:
    if (
        element.tag not in _BLOCK_TAGS
        or not _PARAGRAPH_LENGTH < density.get_length(element) < 10 * _PARAGRAPH_LENGTH
    ):
        return False
    if element.select_one("h1, figure, img") or element.closest("figure"):
        return False
    related_elements = (element, cast(Element, element.parent), *element.select("[class]"))
    return not any(map(is_named_clutter, related_elements))


def _is_named_lead(element: Element) -> bool:
    labels = {classify_element(element), classify_element(cast(Element, element.parent))}
    return not labels.isdisjoint((Label.LEAD, Label.TEASER))


def _is_internal_link(link: Element, site: str) -> bool:
    href = link.attr("href")
    if href is None or href.startswith("#"):
        return False
    return site in href or not href.startswith(("http:", "https:", "//", "mailto:"))
