"""Selects a page's main content, by page type.

Every page is pruned of boilerplate. A forum thread is then reduced to its posts, and an article
page from a CMS to its article. Listings, products and landing pages stay whole.
"""

import re
from itertools import islice

from turbohtml import Element

from dewline.model.states import Kind
from dewline.parse.dom import HtmlTree
from dewline.parse.extraction.article import (
    find_article,
    find_headline_and_leads,
    find_linked_headings,
    remove_link_blocks,
    remove_teaser_cards,
)
from dewline.parse.extraction.boilerplate import PageSegments
from dewline.parse.extraction.clutter import remove_clutter
from dewline.parse.extraction.evidence import get_link_density
from dewline.parse.extraction.secondary import (
    remove_contents_lists,
    remove_copies,
    remove_filters,
    remove_orphan_heading,
    remove_recommendations,
    remove_reviews,
)
from dewline.parse.extraction.text_density import TextDensity, get_text_length
from dewline.parse.extraction.threads import select_posts
from dewline.parse.metadata import Metadata, get_schema_types
from dewline.parse.structure.inline import separate_labels
from dewline.urls.normalize import get_host, get_path

_MIN_ARTICLE_LENGTH = 200  # characters of prose
_MIN_ARTICLE_SHARE = 0.5  # fraction of the text, on a page that does not claim to be an article
_MIN_LANDMARK_SHARE = 0.3  # fraction of the prose
_MIN_LISTING_LINK_DENSITY = 0.15
_MIN_THREAD_PARAGRAPHS = 6
_TEASER_LENGTH = 150
_MAX_UNTEMPLATED_SCRIPTS = 3
_ARCHIVE = re.compile(r"/(?:tags?|categories|page)/[^/]+/?$")
_HOME_PATHS = ("/", "/index.html")
_MIN_HEADLINE_WORDS = 5
_MAX_HEADLINE_DISTANCE = 100  # nodes


def is_untemplated(tree: HtmlTree, metadata: Metadata, kind: Kind) -> bool:
    """Return whether the page is a manual, or lacks the markup that a CMS adds."""
    if kind is not Kind.OTHER:
        return kind is Kind.DOCS
    has_metadata = metadata.types or metadata.feeds or metadata.get_first("og:title", "og:type")
    if has_metadata or tree.by_tag["article"]:
        return False
    return len(tree.by_tag["script"]) <= _MAX_UNTEMPLATED_SCRIPTS


def select_main_content(
    segments: PageSegments, tree: HtmlTree, metadata: Metadata, kind: Kind
) -> None:
    """Move the boilerplate out of `segments.main`."""
    segments.prune_boilerplate(kind)
    if kind is Kind.DOCS:
        segments.narrow_to(segments.landmark or segments.main)
        return
    if not is_untemplated(tree, metadata, kind):
        _narrow_to_content(segments, metadata, kind)
    segments.remove_inline_ads()


def _narrow_to_content(segments: PageSegments, metadata: Metadata, kind: Kind) -> None:
    density = segments.density
    if _is_link_discussion(segments, metadata):
        segments.restore_comments()
        kind = Kind.FORUM
    if kind is Kind.FORUM and select_posts(segments):
        return
    is_post = metadata.is_article or "/blog" in metadata.url
    if kind is Kind.FORUM or (kind is Kind.SHOP and not is_post):
        _select_whole_page(segments, metadata, kind)  # every reply counts, and a price is not prose
        return
    article = find_article(segments.main, density)
    is_dated_article = metadata.is_article and metadata.declares_date
    is_home_page = get_path(metadata.url) in _HOME_PATHS
    may_be_index = is_home_page or not is_dated_article
    headlines = find_linked_headings(segments.main) if may_be_index else []
    if may_be_index and _is_index(metadata, article, headlines, density):
        # A short story among many teasers has a headline; a section only has a name.
        headline = metadata.find_headline()
        has_headline = headline and len(headline.text.split()) >= _MIN_HEADLINE_WORDS
        segments.lists_posts = is_home_page or not has_headline
        if kind is Kind.BLOG and len(headlines) > 1:
            segments.narrow_to(_find_post_column(segments.main, headlines, density))
    elif article is not None and _is_main_article(article, segments, metadata, kind):
        _select_article(article, segments, metadata, kind)
        return
    _select_whole_page(segments, metadata, kind)


def _is_link_discussion(segments: PageSegments, metadata: Metadata) -> bool:
    """Return whether the page is a title with comments, as on a link aggregator."""
    if metadata.declares_date or segments.density.get_length(segments.main) >= _MIN_ARTICLE_LENGTH:
        return False
    return len(segments.comments.select("p")) >= _MIN_THREAD_PARAGRAPHS


def _is_main_article(
    article: Element, segments: PageSegments, metadata: Metadata, kind: Kind
) -> bool:
    """Return whether `article` is the page's content, and not a blurb beside a listing."""
    if metadata.is_article and metadata.declares_date:
        return True
    if not metadata.is_article and segments.density.get_length(article) < _MIN_ARTICLE_LENGTH:
        return False
    if kind in (Kind.NEWS, Kind.BLOG) or metadata.declares_date or _has_headline(article, metadata):
        return True
    min_share = _MIN_ARTICLE_SHARE / (2 if metadata.is_article else 1)
    return get_text_length(article) > min_share * get_text_length(
        segments.landmark or segments.main
    )


def _has_headline(article: Element, metadata: Metadata) -> bool:
    """Return whether the page's headline is a sentence, and is in `article` or just before it."""
    headline = metadata.find_headline()
    if headline is None or len(headline.text.split()) < _MIN_HEADLINE_WORDS:
        return False
    return article in headline.ancestors or headline in islice(
        article.preceding, _MAX_HEADLINE_DISTANCE
    )


def _select_whole_page(segments: PageSegments, metadata: Metadata, kind: Kind) -> None:
    landmark = segments.landmark
    is_inside = landmark is not None and segments.main in landmark.ancestors
    if landmark and is_inside and segments.density.get_share(landmark) > _MIN_LANDMARK_SHARE:
        segments.narrow_to(landmark)
    if kind is Kind.SHOP or "Product" in metadata.types:
        remove_reviews(segments)
    remove_filters(segments)
    separate_labels(segments.main)
    remove_copies(segments)
    if not segments.lists_posts:
        remove_recommendations(segments)
        if get_link_density(segments.main) < _MIN_LISTING_LINK_DENSITY:
            remove_link_blocks(segments, _get_site(metadata))
    if kind is Kind.FORUM or _is_single_product(metadata):
        remove_clutter(segments, keep_panels=True)


def _is_single_product(metadata: Metadata) -> bool:
    product_count = sum("Product" in get_schema_types(entity) for entity in metadata.entities)
    return product_count == 1 or metadata.get_first("og:type").lower() == "product"


def _select_article(
    article: Element, segments: PageSegments, metadata: Metadata, kind: Kind
) -> None:
    leads: list[Element] = []
    if article != segments.main:
        description = metadata.get_description()
        segments.headline, leads = find_headline_and_leads(article, segments.density, description)
    segments.narrow_to(article)
    is_story = kind is not Kind.OTHER or any(name.endswith("Article") for name in metadata.types)
    remove_clutter(segments, keep_panels=not is_story)
    remove_recommendations(segments)
    remove_contents_lists(segments)
    remove_copies(segments)
    remove_teaser_cards(segments, _get_site(metadata))
    remove_link_blocks(segments, _get_site(metadata))
    remove_orphan_heading(segments)
    for lead in reversed(leads):
        article.insert(0, lead)


def _get_site(metadata: Metadata) -> str:
    return get_host(metadata.url).removeprefix("www.")


def _is_index(
    metadata: Metadata, article: Element | None, headlines: list[Element], density: TextDensity
) -> bool:
    if get_path(metadata.url) in _HOME_PATHS:
        return len(headlines) > 1 or not metadata.is_article
    if headlines and _ARCHIVE.search(metadata.url):
        return True
    if len(headlines) >= 5 and (
        article is None or density.get_length(article) < _TEASER_LENGTH * len(headlines)
    ):
        return True
    posts = {post for link in headlines if (post := link.closest("article, .post, .hentry"))}
    shares = [density.get_share(post) for post in posts]
    return len(posts) >= 3 and sum(shares) > 0.7 and max(shares) < 0.7


def _find_post_column(body: Element, headlines: list[Element], density: TextDensity) -> Element:
    """Return the innermost element that holds nearly all posts, which excludes the blogroll."""
    ancestries = [set(link.ancestors) for link in headlines[:100]]
    for ancestor in headlines[len(ancestries) // 2].ancestors:
        post_count = sum(ancestor in ancestry for ancestry in ancestries)
        if (
            isinstance(ancestor, Element)
            and post_count >= 0.8 * len(ancestries)
            and density.get_share(ancestor) >= 0.8
        ):
            return ancestor
    return body
