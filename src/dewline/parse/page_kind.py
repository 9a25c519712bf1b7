"""Classifies a page as blog, news, documentation, shop or forum."""

import re
from functools import lru_cache

from dewline.model.states import Kind
from dewline.parse.dom import HtmlTree
from dewline.parse.metadata import Metadata

_GENERATORS = {
    Kind.DOCS: "sphinx|docutils|docbook|asciidoc|mkdocs|docusaurus|doxygen|rustdoc|javadoc|mdbook"
    "|gitbook|antora|vitepress|vuepress|starlight|docfx|makeinfo|texi2|pdoc|exdoc|mintlify|groff"
    "|mediawiki|dokuwiki|pkgdown|typedoc|documenter|haddock",
    Kind.FORUM: "discourse|phpbb|vbulletin|xenforo|mybb|nodebb|flarum|simple machines|discuz",
    Kind.SHOP: "shopify|prestashop|magento|opencart|shopware|bigcommerce|oscommerce|zen cart",
    Kind.BLOG: "wordpress|blogger|ghost|jekyll|hugo|hexo|pelican|octopress|typepad|movable ?type"
    "|serendipity|dotclear|textpattern|zola|eleventy|nikola|substack|tumblr|write\\.?freely",
}
_TYPES = {
    Kind.FORUM: {"DiscussionForumPosting", "QAPage"},
    Kind.NEWS: {"NewsArticle", "NewsMediaOrganization", "LiveBlogPosting"}
    | {f"{genre}NewsArticle" for genre in ("Reportage", "Analysis", "Opinion", "Review")},
    Kind.BLOG: {"BlogPosting", "Blog"},
    Kind.DOCS: {"TechArticle", "APIReference"},
    Kind.SHOP: {"Offer", "AggregateOffer", "OfferCatalog", "OnlineStore"},
}
_URL_WORDS = {
    Kind.DOCS: "docs?|documentation|manual|reference|handbook|readthedocs",
    Kind.FORUM: "forums?|viewtopic|showthread|threads?|boards|bbs"
    "|(?:topic|discussion|questions)/\\d[\\w-]*",
    Kind.SHOP: "shop|store|products?",
    Kind.BLOG: "blogs?|weblog|blogspot|posts?",
    Kind.NEWS: "news|nachrichten|noticias|actualites",
}


def _compile_by_kind(words: dict[Kind, str], template: str) -> re.Pattern[str]:
    groups = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in words.items())
    return re.compile(template.format(groups))


_GENERATOR = _compile_by_kind(_GENERATORS, "{}")
_URL_WORD = _compile_by_kind(_URL_WORDS, "[/.](?:{})[/.]")


def classify_page(tree: HtmlTree, metadata: Metadata) -> Kind:
    """Classify by the most reliable signal: generator, schema.org type, URL, then feeds."""
    generator_kind = _classify_generator(" ".join(metadata.meta_values.get("generator", ()))[:200])
    if generator_kind not in (None, Kind.BLOG):
        return generator_kind
    if metadata.types:
        for kind, types in _TYPES.items():
            if not types.isdisjoint(metadata.types) and not (
                kind is Kind.SHOP and metadata.is_article
            ):
                return kind
    opengraph = metadata.get_first("og:type").lower()
    if "product" in opengraph or "product:price:amount" in metadata.meta_values:
        return Kind.SHOP
    if "news_keywords" in metadata.meta_values:
        return Kind.NEWS
    if _has_manual_navigation(metadata) or _is_sphinx_manual(tree, metadata):
        return Kind.DOCS
    if url_match := _URL_WORD.search(metadata.url.partition("?")[0]):
        return Kind(str(url_match.lastgroup))
    if opengraph == "blog" or (generator_kind and (metadata.feeds or opengraph == "article")):
        return Kind.BLOG
    if opengraph == "article" and "article:section" in metadata.meta_values:
        return Kind.NEWS
    return Kind.BLOG if metadata.feeds and tree.by_tag["article"] else Kind.OTHER


@lru_cache(maxsize=256)
def _classify_generator(generator: str) -> Kind | None:
    match = _GENERATOR.search(generator.lower())
    return Kind(str(match.lastgroup)) if match else None


def _is_sphinx_manual(tree: HtmlTree, metadata: Metadata) -> bool:
    """Many themes omit the generator, but all load this script. A blog built with it has feeds."""
    sources = (script.attr("src") or "" for script in tree.by_tag["script"])
    return not metadata.feeds and any("_static/documentation_options.js" in it for it in sources)


def _has_manual_navigation(metadata: Metadata) -> bool:
    """Manuals have rel=index or rel=up. Old blogs do too, but also have feeds or a description."""
    if metadata.link_elements.keys().isdisjoint(("index", "up", "contents")):
        return False
    return not metadata.feeds and (
        "description" not in metadata.meta_values or "next" in metadata.link_elements
    )
