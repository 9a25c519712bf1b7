"""The sections of a document, derived from its text and outline."""

from itertools import islice, pairwise, takewhile
from urllib.parse import quote, unquote

from msgspec import Struct

from dewline.model.document import Document, OutlineEntry

DEFINITION_LEVEL = 7  # the level of a top-level `<dt id>`; 1 to 6 are `h1` to `h6`
CHARACTERS_PER_TOKEN = 4

_MAX_SHARING_TERMS = 30  # each copies the description, so a hostile page could exhaust memory
_FRAGMENT_PUNCTUATION = "!$&'()*+,/:;=?@"


class Section(Struct, gc=False):
    """A heading or definition with the text that follows it, excluding its subsections."""

    index: int
    heading: str  # empty for the text before the first heading
    breadcrumbs: list[str]  # the enclosing headings, outermost first, then `heading`
    fragment: str  # percent-decoded, without "#"; empty if the page provides none
    level: int  # 0 without a heading
    ids: list[str]  # the other element ids in the section
    text: str

    def get_url(self, page_url: str) -> str:
        """Return `page_url` with this section's fragment, if it has one."""
        if not self.fragment or "#" in page_url:  # a `#/` route occupies the fragment
            return page_url
        return f"{page_url}#{quote(self.fragment, _FRAGMENT_PUNCTUATION)}"


def get_sections(document: Document) -> list[Section]:
    """Return the sections of `document` in page order. Without an outline there is one."""
    outline = document.outline
    if not outline:
        return [Section(0, "", [], "", 0, [], document.text or document.rest)]
    offsets = [*(entry.start for entry in outline), len(document.text)]
    texts = [document.text[start:end].rstrip("\n") for start, end in pairwise(offsets)]
    sections: list[Section] = []
    parents: list[Section] = []
    for entry, text in zip(outline, append_shared_bodies(outline, texts, "\n"), strict=True):
        while parents and parents[-1].level >= entry.level:
            parents.pop()
        breadcrumbs = [*(parents[-1].breadcrumbs if parents else ()), entry.heading]
        section = Section(
            len(sections),
            entry.heading,
            breadcrumbs if entry.level else [],
            entry.fragment,
            entry.level,
            entry.ids,
            text,
        )
        sections.append(section)
        if entry.level:
            parents.append(section)
    return sections


def find_section(sections: list[Section], fragment: str) -> Section | None:
    """Return the section that `fragment` names, or else the one that contains that element id."""
    names = {fragment, unquote(fragment)} - {""}
    named = (section for section in sections if section.fragment in names)
    containing = (section for section in sections if not names.isdisjoint(section.ids))
    return next(named, None) or next(containing, None)


def get_subtree(sections: list[Section], root: Section) -> list[Section]:
    """Return `root` followed by all of its subsections."""
    following = islice(sections, root.index + 1, None) if root.level else ()
    return [root, *takewhile(lambda section: section.level > root.level, following)]


def estimate_tokens(text: str) -> int:
    """Return about how many tokens a language model needs for `text`."""
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def append_shared_bodies(
    outline: list[OutlineEntry], texts: list[str], separator: str
) -> list[str]:
    """Return `texts`, one per entry, with each term followed by the description that it shares."""
    texts = texts.copy()
    body, body_index = "", 0
    for index in reversed(range(len(outline))):
        if not outline[index].shares_body:
            body, body_index = texts[index], index
        elif body_index - index <= _MAX_SHARING_TERMS:
            texts[index] += separator + body
    return texts
