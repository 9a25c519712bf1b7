"""Separates a page's main content from its boilerplate.

Only menus are discarded. Other boilerplate stays searchable at a low weight, so a misclassified
passage is still indexed.
"""

import re

from turbohtml import Element

from dewline.model.states import Kind
from dewline.parse.dom import HtmlTree, get_text_prefix, render_lines
from dewline.parse.extraction.class_names import Label, classify_element, classify_manual_element
from dewline.parse.extraction.evidence import (
    is_between_paragraphs,
    is_disclosure_panel,
    is_disclosure_title,
    is_named_after_heading,
    is_plain_text,
)
from dewline.parse.extraction.text_density import TextDensity
from dewline.parse.rendering.admonitions import get_alert_type

# Enum member lookup is slower than the comparisons that use these.
_NONE, _EXTRA, _ASIDE = Label.NONE, Label.EXTRA, Label.ASIDE
_NAVIGATION, _OVERLAY, _COMMENTS = Label.NAVIGATION, Label.OVERLAY, Label.COMMENTS
_ROLES = {
    **dict.fromkeys(("navigation", "menu", "menubar", "toolbar", "search"), _NAVIGATION),
    **dict.fromkeys(("banner", "contentinfo"), _NAVIGATION),
    **dict.fromkeys(("complementary", "timer"), _ASIDE),
    **dict.fromkeys(("dialog", "alertdialog"), _OVERLAY),
}
_TAGS = {"nav": _NAVIGATION, "footer": _NAVIGATION}
_TAGS |= dict.fromkeys(("noscript", "form"), _ASIDE) | dict.fromkeys(
    ("dialog", "textarea"), _OVERLAY
)
_NAMED_CONTAINER_TAGS = ("div", "section", "ul", "ol", "table", "header", "aside", "form")
_HIDDEN = '[hidden], [style*="display:none"], [style*="display: none"]'
_NAMED_INLINE_ELEMENTS = ":is([class], [id]):is(p, span, a, ins)"
_FOOTNOTES = "[role^=doc-], [role=note], [class*=footnote]"
_SCREEN_READER_NAME = re.compile(r"sr-only|screen-?reader|visually-?hidden", re.IGNORECASE)
_SECTIONS = "article, main, section, [role=main]"
_LANDMARK = "main, [role=main]"
_CONTENT = f"article, {_LANDMARK}"
_PASSAGE_TAGS = ("p", "pre", "td", "dd")
_MAX_SLOGAN_WORDS = 3

# In characters.
_SHORT_TEXT_LENGTH = 150  # shorter elements do not justify measuring text density
_MIN_SECTION_LENGTH = 600
_MIN_SENTENCE_LENGTH = 60
_MAX_MENU_ITEM_LENGTH = 120  # with the markup's indentation


class PageSegments:
    """A page's main content, asides, comments and navigation. Segmenting modifies the tree."""

    def __init__(self, tree: HtmlTree) -> None:
        self._tree = tree
        self.main = tree.body
        self.density = TextDensity(tree.body)
        self.headline: Element | None = None  # where it stands outside the main content
        self.landmark: Element | None = None  # the one `main` element, once pruned
        self.lists_posts = False  # so the dates that it shows are theirs
        self.aside = tree.create_container("aside")
        self.comments = tree.create_container("aside")
        self.navigation = tree.create_container("nav")
        self.excluded = tree.create_container("nav")  # only its links are used

    def exclude_elements(self, elements: list[Element]) -> None:
        """Remove `elements` from every text."""
        self.excluded.extend(elements)

    def select_elements(self, elements: list[Element]) -> None:
        """Make `elements`, and nothing else, the main content."""
        around, self.main = self.main, Element("div")
        self._tree.create_container("body").append(self.main)
        for element in elements:
            if around in element.ancestors:  # not inside an element that was already selected
                self.main.append(element)
                element.wrap(Element("div"))
        for menu in around.select("nav, [role=navigation]"):
            self.move_to_boilerplate(menu, _NAVIGATION)
        self.move_to_boilerplate(around)

    def prune_boilerplate(self, kind: Kind) -> None:
        """Take menus, sidebars, adverts and comments out of the main content."""
        candidates, landmarks = _find_candidates(self._tree, kind)
        wrappers = {it for landmark in landmarks for it in (landmark, *landmark.ancestors)}
        is_named = len(landmarks) == 1 and landmarks[0].select_one("h1, p") is not None
        uncertain = []
        for element, label in candidates.items():
            if element in wrappers:
                continue
            if not is_in_main(element):  # it left with an ancestor
                if label in (_NAVIGATION, _COMMENTS) and element.closest("nav") is None:
                    self.move_to_boilerplate(element, label)
            elif _is_certain_boilerplate(element, is_named):
                self.move_to_boilerplate(element, label)
            else:
                uncertain.append((element, label))
        density = self.density
        repeated_blocks = density.find_dominant_group(
            element for element, label in uncertain if label in (_ASIDE, _NAVIGATION)
        )
        uncertain = [
            (element, label)
            for element, label in uncertain
            if not is_in_main(element)
            or not (element in repeated_blocks or _holds_content(element, label, density))
        ]
        for element, label in uncertain:
            self.move_to_boilerplate(element, label)
        density.invalidate_totals()
        if is_named and is_in_main(landmarks[0]):
            self.landmark = landmarks[0]

    def remove_inline_ads(self) -> None:
        """Adverts and counters as small as a span, which `prune` does not look at."""
        for element in self.main.select(_NAMED_INLINE_ELEMENTS):
            if classify_element(element) not in (_ASIDE, _OVERLAY) or not _is_short(element):
                continue
            if element.closest("pre, code, td, th") is None and not _is_inline_content(element):
                self.move_to_boilerplate(element)

    def restore_comments(self) -> None:
        """Move the comments back into the main content."""
        self.main.extend(self.comments.children)
        self.density.invalidate_totals()

    def narrow_to(self, main: Element) -> None:
        """Make `main` the main content, and set aside what was around it."""
        if main != self.main:
            around, self.main = self.main, main
            self._tree.create_container("body").append(main)
            self.move_to_boilerplate(around)

    def move_to_boilerplate(self, element: Element, label: Label = _ASIDE) -> None:
        if label is _COMMENTS:
            part = self.comments
        elif label is _NAVIGATION and _is_all_links(element):  # a restaurant has a menu too
            part = self.navigation
        else:
            part = self.aside
        if element.tag == "a":  # each piece is a block, or it would run into its new neighbour
            element = element.wrap(Element("div"))
        elif element.tag != "pre":
            element.tag = "div"
        part.append(element)

    def get_boilerplate(self) -> list[Element]:
        return [part for part in (self.aside, self.comments, self.navigation) if len(part)]

    def get_boilerplate_text(self) -> str:
        return "\n".join(filter(None, map(render_lines, self.get_boilerplate())))

    def get_texts(self) -> tuple[str, str]:
        """The main text and the rest, which has no menus but any real passage that was in one."""
        for passage in list(self.navigation.iter_elements(_PASSAGE_TAGS)):
            if passage.tag == "pre" or _is_sentence(passage):
                self.move_to_boilerplate(passage)
        self._tree.flatten_blocks()
        rest = [render_lines(part) for part in (self.aside, self.comments) if len(part)]
        return render_lines(self.main), "\n".join(filter(None, rest))


def is_in_main(element: Element) -> bool:
    """Return whether `element` is in the main content, the only segment inside a `body`."""
    return element.closest("body") is not None


def _is_inline_content(element: Element) -> bool:
    """Return whether `element` is a visible part of a sentence, or a paragraph between others."""
    if _SCREEN_READER_NAME.search(element.attr("class") or ""):
        return False
    block = element.closest("p, li, dt, dd, h1, h2, h3, h4, h5, h6")
    if block is None or block == element:
        return is_between_paragraphs(element) and is_plain_text(element)
    length = len(element.text)
    return block.tag not in ("p", "li") or len(get_text_prefix(block, length)) > length


def _find_candidates(tree: HtmlTree, kind: Kind) -> tuple[dict[Element, Label], list[Element]]:
    """Return the boilerplate candidates with their labels, and the `main` landmarks."""
    by_tag, is_manual = tree.by_tag, kind is Kind.DOCS
    candidates = {element: label for tag, label in _TAGS.items() for element in by_tag.get(tag, ())}
    for element in by_tag.get("button", ()):
        if not is_disclosure_title(element):
            candidates[element] = _ASIDE
    for element in by_tag.get("header", ()):
        if element.closest(_SECTIONS) is None and element.select_one("a, img") is not None:
            candidates[element] = _ASIDE
    for element in by_tag.get("aside", ()):
        is_note = (is_manual and element.closest(_SECTIONS)) or element.matches(_FOOTNOTES)
        if not is_note and not get_alert_type(element):
            candidates[element] = _ASIDE
    if not is_manual:  # what a manual hides is a tab or a folded example
        hidden = tree.body.select(_HIDDEN)
        candidates |= {element: _ASIDE for element in hidden if not is_disclosure_panel(element)}

    classify = classify_manual_element if is_manual else classify_element
    landmarks = list(by_tag.get("main", ()))
    roles = tree.roles
    # These hold a large share of a page's names, and are removed whatever those are.
    menus = () if is_manual else (*by_tag["nav"], *by_tag["footer"])
    in_menus = {it for menu in menus for it in menu.iter_elements(_NAMED_CONTAINER_TAGS)}
    for tag in _NAMED_CONTAINER_TAGS:
        for element in by_tag.get(tag, ()):
            if (role := roles.get(element)) == "main":
                landmarks.append(element)
            if role in _ROLES:
                label = max(_ROLES[role], classify(element))
            elif (
                element in in_menus
                or (label := classify(element)) <= _EXTRA
                or _is_misnamed(element, label, kind)
            ):
                continue
            candidates[element] = max(label, candidates.get(element, label))
    return candidates, landmarks


def _is_misnamed(element: Element, label: Label, kind: Kind) -> bool:
    """Return whether `element` is content although its class or id has the boilerplate `label`."""
    if (label is _COMMENTS and kind is Kind.FORUM) or element.attr("role") == "tabpanel":
        return True
    if not (is_between_paragraphs(element) or is_named_after_heading(element)):
        return False
    word_count = len(element.text.split(None, _MAX_SLOGAN_WORDS))
    return (label is not _ASIDE or word_count > _MAX_SLOGAN_WORDS) and is_plain_text(element)


def _is_certain_boilerplate(element: Element, is_main_named: bool) -> bool:
    """Return whether `element` can be removed without measuring text density."""
    if is_main_named and element.closest(_LANDMARK) is None:
        return True
    if _is_declared_navigation(element):
        return element.select_one("h1") is None  # which an unclosed tag would swallow
    return _is_short(element)


def _is_short(element: Element) -> bool:
    return len(element.text) < _SHORT_TEXT_LENGTH


def _holds_content(element: Element, label: Label, density: TextDensity) -> bool:
    """Class names can mislead: `content-sidebar` or a form may wrap the whole page."""
    if label is _OVERLAY:
        return density.get_share(element) > 0.97 or (
            density.get_share(element) > 0.5 and element.select_one("h1") is not None
        )
    if label is _COMMENTS:  # they often outweigh the post
        return density.get_share(element) > 0.97 or element.select_one("h1") is not None
    share = density.get_share(element)
    if element.tag == "footer":  # a short post's author biography can outweigh it
        return share > 0.9
    if element.matches(_HIDDEN):  # until a script shows it, or else a copy meant for machines
        return share > 0.8
    if share > 0.5:
        return True
    is_long = density.get_length(element) > _MIN_SECTION_LENGTH and element.closest(_CONTENT)
    if is_long and element.matches(":is(div, section):not([role])") and is_plain_text(element):
        return True
    return share > 0.15 and element.select_one("h1, [itemprop=articleBody]") is not None


def _is_declared_navigation(element: Element) -> bool:
    return element.tag == "nav" or element.attr("role") == "navigation"


def _is_all_links(element: Element) -> bool:
    if _is_declared_navigation(element):
        return element.select_one("a") is not None
    return len(element.text) < _MAX_MENU_ITEM_LENGTH * len(element.select("a"))


def _is_sentence(passage: Element) -> bool:
    length = len(passage.text.strip())
    return length > _MIN_SENTENCE_LENGTH and length > 2 * sum(
        len(a.text) for a in passage.select("a")
    )
