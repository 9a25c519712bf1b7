"""A stored page's outline, and the selection of one section by its URL fragment."""

from msgspec import Struct

from dewline.errors import DewlineError
from dewline.model.sections import Section, estimate_tokens, find_section, get_subtree


class NoSectionError(DewlineError):
    """The page has no element with the requested fragment."""


class OutlineItem(Struct, kw_only=True):
    url: str
    heading: str
    fragment: str  # empty if the page gives the heading none
    level: int  # 1 to 6 for `h1` to `h6`, and 7 or more for definitions
    tokens: int  # the size of what `read` returns for `url`: the section with its subsections


class Outline(Struct):
    url: str
    title: str
    version: int
    tokens: int
    sections: list[OutlineItem]


def split_fragment(url: str) -> tuple[str, str]:
    """Return the page's URL and the section's fragment. A route such as `#/a` names a page."""
    page_url, separator, fragment = url.strip().rpartition("#")
    if not separator or fragment.startswith(("/", "!")):
        return url, ""
    return page_url, fragment.partition(":~:")[0]  # without a text directive


def select_sections(sections: list[Section], page_url: str, fragment: str) -> list[Section] | None:
    """Return the section `fragment` with its subsections, or None for the whole page."""
    if section := find_section(sections, fragment):
        return get_subtree(sections, section)
    # Without an outline, as in plain text, any fragment refers to the only section.
    if fragment.lower() in ("", "top") or not any(section.level for section in sections):
        return None
    raise NoSectionError(
        f"{page_url} has no section #{fragment[:100]}. Read its outline for the fragments."
    )


def build_outline_items(
    sections: list[Section], markdown: list[str], page_url: str
) -> list[OutlineItem]:
    """Describe each section that has a heading. `markdown` has one string for each section."""
    return [
        OutlineItem(
            url=section.get_url(page_url),
            heading=section.heading,
            fragment=section.fragment,
            level=section.level,
            tokens=estimate_tokens(join_markdown(get_subtree(sections, section), markdown)),
        )
        for section in sections
        if section.level
    ]


def join_markdown(sections: list[Section], markdown: list[str]) -> str:
    """Concatenate the Markdown of `sections`. `markdown` is indexed by section."""
    return "\n\n".join(filter(None, (markdown[section.index] for section in sections)))
