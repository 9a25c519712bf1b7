"""Recognises soft 404s: error pages served with status 200.

Error phrases only trigger a probe. The evidence is that the site returns the same response for a
random URL (Bar-Yossef et al., 2004), or that a notice has replaced the page's former content.
"""

import re
from random import Random
from string import ascii_lowercase

from msgspec import Struct, field

from dewline.model.document import Document
from dewline.model.error_phrases import has_error_phrase
from dewline.quality.tokens import count_numbers, exclude_url_tokens, extract_terms, get_url_tokens
from dewline.urls.normalize import get_path

SHORT_TEXT_LENGTH = 500  # characters of main text

_INDEX_PATH = re.compile(r"/(?:(?:index|default|home)\.\w+)?$", re.IGNORECASE)
_NUMERIC_SEGMENT = re.compile(r"/\d+(?=/|$|\.[a-z]+$)")
_LAST_VALUE = r"(?<==)\d+(?=[&;]|$)(?!.*=\d+(?:[&;]|$))|(?<==)[^&;=]*$"
_DELETE_DIGITS = dict.fromkeys(b"0123456789")
MAX_TERMS = 5000
MAX_LINKS = 100
MIN_TITLE_LENGTH = 5
MIN_SENTENCE_TERMS = 7  # four words and their three bigrams


class ErrorPageFingerprint(Struct):
    """How one URL pattern responds to probes, which are random URLs that cannot exist.

    `name=` gives each field's stored name.
    """

    url: str  # the latest probe
    created_at: float = field(name="at")
    # The response had an error status, or could not be mistaken for a page.
    is_hard_error: bool = field(default=False, name="honest")
    target: str | None = None  # of a redirect; ends in `?` if its query quotes the requested URL
    title: str = ""
    common_terms: set[str] = field(default_factory=set, name="steady")  # in every response
    known_terms: set[str] = field(default_factory=set, name="seen")  # in any response
    noise: int = 0  # the largest number of terms unique to one response
    link_count: int = field(default=0, name="links")
    number_count: int = 0
    text_length: int = field(default=0, name="size")
    probe_count: int = field(default=0, name="probes")
    has_error_phrase: bool = field(default=False, name="apologetic")
    real_urls: list[str] = field(default_factory=list, name="real")  # the response may copy these

    def add_response(self, url: str, document: Document) -> None:
        terms = set(sorted(extract_terms(document, _get_random_tokens(url)))[:MAX_TERMS])
        self.common_terms = self.common_terms & terms if self.probe_count else terms
        self.noise = max(self.noise, len(terms - self.known_terms) if self.probe_count else 0)
        self.known_terms |= terms
        self.url, self.title = url, normalize_title(document.title, url)
        self.link_count = max(self.link_count, len(document.links))
        self.number_count = max(self.number_count, count_numbers(_get_text(document), url))
        self.text_length = len(document.text)
        self.probe_count += 1
        self.real_urls = [document.canonical] if document.canonical else []
        self.has_error_phrase = has_error_phrase(document.title, document.text[:SHORT_TEXT_LENGTH])
        if self.text_length > SHORT_TEXT_LENGTH and not self.has_error_phrase:
            self.real_urls += [link.url for link in document.links[:MAX_LINKS]]

    def add_redirect(self, url: str, target: str) -> None:
        path, separator, query = target.partition("?")
        self.url, self.target = (
            url,
            path + separator if _get_random_tokens(url) & get_url_tokens(f"://{query}") else target,
        )

    def redirects_to(self, url: str) -> bool:
        target = self.target or ""
        return url.startswith(target) if target.endswith("?") else url == target

    def has_similar_length(self, text_length: int) -> bool:
        tolerance = SHORT_TEXT_LENGTH + self.text_length // 4
        return self.probe_count > 0 and abs(text_length - self.text_length) <= tolerance

    def matches(self, url: str, document: Document) -> bool:
        """Return whether `document`, served at `url`, is this error page."""
        max_link_count = self.link_count + 2 + url.count("/") + self.noise
        if url in self.real_urls or len(document.links) > max_link_count:
            return False
        terms = extract_terms(document)
        if exclude_url_tokens(self.common_terms - terms, get_url_tokens(self.url)):
            return False
        extra_count = len(exclude_url_tokens(terms - self.known_terms, get_url_tokens(url)))
        if self.has_error_phrase:
            return extra_count <= 2 * self.noise
        # "Row 7" at /row/7 is a real page, even if the site generates one for any number.
        name = document.title + (document.text if len(terms) < MIN_SENTENCE_TERMS else "")
        return (
            not _extract_numbers(get_path(url)) & _extract_numbers(name)
            and count_numbers(_get_text(document), url) <= self.number_count + self.noise
            # Responses that have little in common are real pages, served at random.
            and self.noise <= len(self.common_terms)
            and extra_count <= 2 * self.noise
        )

    def resembles(self, url: str, document: Document) -> bool:
        """Return whether another probe may show that `document` differs only by noise."""
        terms = extract_terms(document, get_url_tokens(url))
        required_count = 0.4 * max(len(self.common_terms), len(terms))
        return (
            not self.is_exempt(url)
            and normalize_title(document.title, url) == self.title
            and len(self.common_terms & terms) >= required_count
        )

    def is_exempt(self, url: str) -> bool:
        """Return whether `url` may be the real page that the site serves in place of missing ones.

        Sites often fall back to the parent directory, or to the first page of a list.
        """
        directory = _INDEX_PATH.sub("", url)
        if "?" in self.url:
            return url.endswith(("=0", "=1")) or get_probe_pattern(url) != get_probe_pattern(
                self.url
            )
        return self.url.startswith((f"{directory}/", f"{directory.partition('?')[0].rstrip('/')}/"))


def is_removal_notice(former: Document, document: Document) -> bool:
    """Return whether `document` has an error heading and almost none of the terms of `former`."""
    if not _has_error_heading(document) or _has_error_heading(former):
        return False
    terms, former_terms = extract_terms(document), extract_terms(former)
    return len(terms) < len(former_terms) / 2 and len(terms & former_terms) < len(former_terms) / 5


def share_error_template(url: str, document: Document, other_url: str, other: Document) -> bool:
    """Return whether two pages at unrelated URLs share a sentence and differ in little else."""
    name, other_name = (
        get_path(each_url).rstrip("/").rpartition("/")[2] for each_url in (url, other_url)
    )
    is_variant = url.partition("?")[0] == other_url.partition("?")[0] and get_probe_pattern(
        url
    ) != get_probe_pattern(other_url)
    if name == other_name or is_variant or (is_home_page(other_url) and not name):
        return False
    own_lines = set(document.text.split("\n")).difference(other.text.split("\n"))
    if sum(map(len, own_lines)) > SHORT_TEXT_LENGTH:
        return False
    url_tokens = get_url_tokens(url) | get_url_tokens(other_url)
    terms, other_terms = extract_terms(document, url_tokens), extract_terms(other, url_tokens)
    shared = len(terms & other_terms)
    return shared >= max(MIN_SENTENCE_TERMS, 0.8 * len(terms | other_terms))


def normalize_title(title: str, url: str) -> str:
    """Remove from `title` the digits and the parts of `url` that it quotes."""
    path = get_path(url)
    name = path.rstrip("/").rpartition("/")[2].rpartition("=")[2]
    return title.replace(path, "").replace(name, "").translate(_DELETE_DIGITS)[:100]


def is_home_page(url: str) -> bool:
    """Return whether `url` is a site's home page: `/`, `/index.html`, `/default.aspx` and so on."""
    return _INDEX_PATH.fullmatch(get_path(url).partition("?")[0].partition(";")[0]) is not None


def get_probe_pattern(url: str) -> str:
    """Replace the part of `url` that identifies the page with `*`, or a number with `#`."""
    path, separator, query = url.partition("?")
    if separator and (value := re.search(_LAST_VALUE, query)):
        wildcard = "#" if value[0].isdigit() else "*"
        return f"{path}?{query[: value.start()]}{wildcard}{query[value.end() :]}"
    # Many sites route /posts/17/some-title by the number alone.
    if number := _NUMERIC_SEGMENT.search(path, 8):
        return f"{path[: number.start()]}/#{_get_suffix(path[number.end() :])}"
    directory = path.rstrip("/").rpartition("/")[0]
    return (
        f"{directory}/*{_get_suffix(path[len(directory) + 1 :])}"
        if directory.count("/") > 1
        else f"{path}*"
    )


def generate_probe_url(url_pattern: str, random: Random) -> str:
    """Fill the wildcard of `url_pattern` with a random value."""
    before, number, after = url_pattern.partition("#")
    if number:
        return f"{before}{random.randrange(10**8, 10**9)}{after}"
    before, _, after = url_pattern.rpartition("*")
    return before + "".join(random.choices(ascii_lowercase, k=20)) + after


def is_probe_rewrite(url: str, target: str) -> bool:
    """Return whether the redirect `target` only rewrites the probe `url`, as by adding a slash."""
    requested = target if "?" in url else target.partition("?")[0]
    return not _get_random_tokens(url).isdisjoint(get_url_tokens(requested))


def is_generated_page(url: str, document: Document) -> bool:
    """Return whether the response to the probe `url` is a generated page rather than an error page.

    A generated page links to the adjacent number, or has the random token in its title and no error
    phrase.
    """
    is_titled = not _get_random_tokens(url).isdisjoint(re.findall(r"\w+", document.title.lower()))
    if is_titled and not has_error_phrase(document.title, document.text[:SHORT_TEXT_LENGTH]):
        return True
    neighbours = {word for word in get_url_tokens(url) if len(word) > 8 and word not in url}
    return any(number in link.url for number in neighbours for link in document.links)


def is_page_of_url(url: str, document: Document) -> bool:
    """Return whether a probe's `document` is the page at `url`, by canonical URL or title."""
    name = {
        word for word in get_url_tokens(f"://{url.rstrip('/').rpartition('/')[2]}") if len(word) > 2
    }
    is_titled = len(name) > 1 and name <= extract_terms(Document(title=document.title))
    return document.canonical == url or (is_titled and not has_error_phrase(document.title, ""))


def is_title(anchor: str, document: Document) -> bool:
    """Return whether the link text `anchor` is the title or first heading of `document`."""
    is_site_name = any(link.anchor == anchor for link in document.links)
    is_heading = anchor in document.headings[:1] or document.title.startswith(anchor)
    return len(anchor) >= MIN_TITLE_LENGTH and is_heading and not is_site_name


def _get_text(document: Document) -> str:
    return f"{document.title}\n{document.text or document.rest}"


def _has_error_heading(document: Document) -> bool:
    return has_error_phrase(document.title, " ".join(document.headings[:1]))


def _extract_numbers(text: str) -> set[str]:
    return {number.lstrip("0") for number in re.findall(r"\d+", text)}


def _get_suffix(name: str) -> str:
    _, dot, extension = name.rpartition(".")
    return "/" if name.endswith("/") else dot + extension if dot and extension.isalpha() else ""


def _get_random_tokens(url: str) -> set[str]:
    return {word for word in get_url_tokens(url) if len(word) >= (9 if word.isdecimal() else 20)}
