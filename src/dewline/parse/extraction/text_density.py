"""Measures where a page's prose is: long text nodes outside links."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import cast

from turbohtml import Element, Node, XPath

from dewline.parse.dom import iter_text_nodes

_MIN_PROSE_LENGTH = 30  # characters; labels, dates and menu items are shorter
_MIN_GROUP_SIZE = 3
_MAX_TEXT_NODES = 400_000
_CONTAINERS = frozenset({"div", "section", "article", "main", "td", "body", "form", "center"})
_ANCESTOR_WEIGHTS = (1.0, 0.5, 0.25)  # for the three nearest containers of a text node

_TEXT_LENGTH = XPath("string-length(normalize-space())")


class TextDensity:
    """Prose length by element, computed lazily because documentation pages seldom need it."""

    def __init__(self, body: Element) -> None:
        self._body = body

    def get_length(self, element: Node) -> int:
        return self._totals[0].get(element, 0)

    def iter_elements(self) -> Iterator[Element]:
        """Yield every element that contains prose."""
        return cast(Iterator[Element], iter(self._totals[0]))

    def iter_paragraphs(self) -> Iterator[Element]:
        """Yield each element that had a long text node of its own when first measured."""
        return iter(self._own_lengths)

    def get_share(self, element: Element) -> float:
        return self.get_length(element) / (self.get_length(self._body) or 1)

    def find_dominant_group(self, elements: Iterable[Element]) -> set[Element]:
        """Return those of `elements` that share a class and together hold most of the prose."""
        groups: defaultdict[str | None, list[Element]] = defaultdict(list)
        for element in elements:
            if self.get_length(element):
                groups[element.attr("class")].append(element)
        for names, group in groups.items():
            if names and len(group) >= _MIN_GROUP_SIZE and sum(map(self.get_share, group)) > 0.6:
                return set(group)
        return set()

    def get_container_scores(self) -> dict[Element, float]:
        """Return each container's prose length, weighted by how directly it contains the text."""
        return self._totals[1]

    def invalidate_totals(self) -> None:
        """Discard the totals, after elements have been removed from the body."""
        vars(self).pop("_totals", None)

    @cached_property
    def _totals(self) -> tuple[dict[Node, int], dict[Element, float]]:
        lengths: defaultdict[Node, int] = defaultdict(int)
        by_container: defaultdict[Element, int] = defaultdict(int)
        for element, length in self._own_lengths.items():
            if element.closest("body, a[href]") != self._body:
                continue
            lengths[element] += length
            while element.tag not in _CONTAINERS:
                element = cast(Element, element.parent)
                lengths[element] += length
            by_container[element] += length
        scores: defaultdict[Element, float] = defaultdict(float)
        for container, length in by_container.items():
            ancestors = cast(list[Element], list(container.ancestors)[:-2])  # up to the body
            for ancestor in ancestors:
                lengths[ancestor] += length
            for weight, scored in zip(_ANCESTOR_WEIGHTS, (container, *ancestors[:2]), strict=False):
                scores[scored] += weight * length
        return lengths, scores

    @cached_property
    def _own_lengths(self) -> dict[Element, int]:
        """The length of each element's own long text nodes."""
        lengths: defaultdict[Element, int] = defaultdict(int)
        for node in islice(iter_text_nodes(self._body), _MAX_TEXT_NODES):
            if (length := len(node.data.strip())) >= _MIN_PROSE_LENGTH:
                lengths[cast(Element, node.parent)] += length
        return lengths


def get_text_length(element: Element) -> int:
    """Return the length of the text in `element`, with whitespace collapsed."""
    return int(cast(float, _TEXT_LENGTH(element)))
