"""Classifies an element by its class names and id.

The vocabulary holds names that are common across the web, never those of one site.
"""

import re
from enum import IntEnum
from functools import lru_cache

from turbohtml import Element


class Label(IntEnum):
    """An element with several names gets the highest label among them."""

    NONE = 0
    LEAD = 1  # an article's opening summary
    CONTENT = 2
    TEASER = 3  # a summary too, but perhaps of another article
    EXTRA = 4  # boilerplate in an article, but content on a front page
    ASIDE = 5
    NAVIGATION = 6
    OVERLAY = 7  # a consent dialog can have more prose than the page
    COMMENTS = 8


# Whole words, and pairs of words however they are joined. A star makes a stem, which is also
# found inside a longer word. What is listed under NONE would otherwise be mistaken for a stem.
_VOCABULARY = {
    Label.NONE: "commentary commented promoted promote",
    Label.COMMENTS: "comment* kommentar kommentare disqus* respond trackback* pingback*",
    Label.NAVIGATION: """nav navi navbar navigation navheader navlink navlinks navbox mainnav topnav
        subnav sidenav leftnav sitenav menu* crumb* paginat* pager footer* toolbar* skip share
        sharing sharedaddy addthis* shariff* social socials blogroll* topbar masthead siteheader""",
    Label.OVERLAY: """cookiebanner cookiebar cookienotice cookielaw cookieinfo cookiehint consent*
        gdpr* modal popup popover""",
    Label.ASIDE: """sidebar* ad ads advert* adsbygoogle werbung* anzeige sponsor* newsletter*
        outbrain* taboola* counter sronly screenreader visuallyhidden nocontent widgetarea xoxo
        viewcount pageviews visitors clock""",
    Label.EXTRA: """related* latest* recommend* similar* popular* trending* promo* mostread
        mostviewed readmore readalso readnext seemore seealso morestories morenews morefrom morelink
        morelinks morearticles moreposts moreon caption* credit* copyright* byline* author* autor
        bio meta metadata postmeta postmetadata date dateline timestamp* tag tags categories*
        keywords* topics* subscri* signup login cta donat* paywall* banner* gallery* slider*
        slideshow* carousel* rating ratings like likes print search searchform toc next prev
        previous nextstory nextpost prevpost disclaimer* aside rail feedback* btn button buttons
        follow tools actions ticker* breaking* overlay* tooltip* postinfo entryinfo articleinfo
        entryutility postdetails entrydetails articledetails posted contact kontakt*""",
    Label.TEASER: "teaser*",
    Label.LEAD: """lead lede intro introtext standfirst dek deck summary abstract excerpt vorspann*
        einleitung* anleser chapo chapeau""",
    Label.CONTENT: """articlebody articlecontent articletext entrybody entrycontent entrytext
        postbody postcontent posttext storybody storycontent storytext blogbody blogcontent blogtext
        newsbody newscontent newstext bodytext""",
}
_TERMS = {term: label for label, terms in _VOCABULARY.items() for term in terms.split()}
_LABELS = {term.rstrip("*"): label for term, label in _TERMS.items()}
_STEM = re.compile("|".join(term[:-1] for term in _TERMS if term.endswith("*")))
_EXACT_NAMES = {"secondary": Label.ASIDE, "views": Label.ASIDE, "widget": Label.EXTRA}

# Names that describe a topic, a style or a state: "tag-social", "md:pt-nav", "has-sidebar".
_TAXONOMY_PREFIXES = ("category-", "tag-", "topic-", "format-", "type-", "status-")
_STATE_WORDS = frozenset(
    {"has", "no", "not", "with", "without", "is", "show", "hide", "and", "open", "closed"}
)
_WORD = re.compile("[a-z]{2,}")
_CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
_MAX_ATTRIBUTE_LENGTH = 400


def classify_element(element: Element) -> Label:
    classes, name = element.attr("class"), element.attr("id")
    label = _classify_names(classes[:_MAX_ATTRIBUTE_LENGTH] if classes else "")
    return max(label, _classify_names(name[:_MAX_ATTRIBUTE_LENGTH])) if name else label


def classify_text(text: str) -> Label:
    """Return the highest label among the words of `text`."""
    return _classify_names(text[:_MAX_ATTRIBUTE_LENGTH])


def classify_manual_element(element: Element) -> Label:
    """Manuals derive ids from headings, so `id="comments"` is a section about comments."""
    if classes := element.attr("class"):
        return _classify_names(classes[:_MAX_ATTRIBUTE_LENGTH])
    name = element.attr("id") if element.tag != "section" else None
    label = _classify_names(name[:_MAX_ATTRIBUTE_LENGTH] if name else "")
    return Label.NONE if label is Label.COMMENTS else label


@lru_cache(maxsize=8192)
def _classify_names(names: str) -> Label:
    return max(map(_classify_name, names.split() or ("",)))


@lru_cache(maxsize=16_384)
def _classify_name(name: str) -> Label:
    if name in _EXACT_NAMES:
        return _EXACT_NAMES[name]
    if name.startswith(_TAXONOMY_PREFIXES) or ":" in name or "[" in name:
        return Label.NONE
    block, _, modifier = name.partition("--")
    label = _classify_words(block)
    # "box--related" is a box of related links, but "section--ads" merely has some.
    if modifier and _classify_words(modifier) is Label.EXTRA:
        return max(label, Label.EXTRA)
    return label


def _classify_words(name: str) -> Label:
    words = _WORD.findall(name if name.islower() else _CAMEL_CASE_BOUNDARY.sub(" ", name).lower())
    if not _STATE_WORDS.isdisjoint(words):
        return Label.NONE
    best, previous_word = Label.NONE, ""
    for word in words:
        if (label := _classify_word(word)) > best:
            best = label
        if (label := _LABELS.get(previous_word + word, best)) > best:
            best = label
        previous_word = word
    return best


@lru_cache(maxsize=16_384)
def _classify_word(word: str) -> Label:
    if word in _LABELS:
        return _LABELS[word]
    return max((_LABELS[stem] for stem in _STEM.findall(word)), default=Label.NONE)
