"""Selects the content from which a page's text, Markdown and sections all derive."""

from dewline.model.document import Selectors
from dewline.model.states import Kind
from dewline.parse.dom import HtmlTree
from dewline.parse.extraction.boilerplate import PageSegments
from dewline.parse.extraction.main_content import select_main_content
from dewline.parse.metadata import Metadata


def extract_content(
    tree: HtmlTree, metadata: Metadata, kind: Kind, selectors: Selectors, *, is_fragment: bool
) -> PageSegments:
    """Separate the main content of `tree` from its boilerplate, in place.

    A fragment, such as a feed entry, has no boilerplate.
    """
    segments = PageSegments(tree)
    if selectors.exclude:
        segments.exclude_elements(tree.body.select(selectors.exclude))
    if selectors.content and (selected := tree.body.select(selectors.content)):
        segments.select_elements(selected)
    elif not is_fragment:
        select_main_content(segments, tree, metadata, kind)
    return segments
