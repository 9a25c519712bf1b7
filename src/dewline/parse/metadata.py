"""A page's metadata, from meta and link elements and JSON-LD."""

from typing import Any

import msgspec
from turbohtml import Element, Namespace

from dewline.parse.dom import HtmlTree, collapse_whitespace
from dewline.urls.normalize import normalize_url

SchemaEntity = dict[str, Any]  # a schema.org object

_FEED_TYPES = frozenset(
    {"application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/feed+json"}
)
_COMMENT_FEEDS = ("/comments/", "comments.", "comments-rss", "feed=comments", "withcomments")
_COMMENT_WORDS = ("comments", "comment feed", "kommentar", "commentaires", "comentarios")
_MAX_ALTERNATES = 200
_MAX_FEEDS = 20
_MAX_ENTITIES = 2000


class Metadata:
    def __init__(self, tree: HtmlTree, url: str) -> None:
        self._tree = tree
        self.url = url
        self.base = url
        for element in tree.by_tag["base"]:
            if (href := element.attr("href")) is not None:
                self.base = normalize_url(href, url) or url
                break

        self.meta_values: dict[
            str, list[str]
        ] = {}  # the contents of meta elements, by lower-case name
        for element in tree.by_tag["meta"]:
            if content := element.attr("content"):
                attr = element.attr
                name = attr("property") or attr("name") or attr("http-equiv") or attr("itemprop")
                self.meta_values.setdefault((name or "").strip().lower(), []).append(content)

        self.link_elements: dict[str, list[Element]] = {}  # link elements, by rel
        for element in tree.by_tag["link"]:
            for rel in (element.attr("rel") or "").lower().split():
                self.link_elements.setdefault(rel, []).append(element)

        self.entities = _parse_json_ld(tree.by_tag["script"])
        self.types = {name for entity in self.entities for name in get_schema_types(entity)}
        for element in tree.annotated:
            if itemtype := element.attr("itemtype"):
                self.types.add(itemtype.strip().rpartition("/")[2])
        self.feeds = self._extract_feeds() if "alternate" in self.link_elements else []
        self.is_article = self.get_first("og:type").lower() == "article" or any(
            name.endswith(("Article", "BlogPosting")) for name in self.types
        )
        self.declares_date = "article:published_time" in self.meta_values or any(
            "datePublished" in entity for entity in self.entities
        )

    def get_first(self, *names: str) -> str:
        for name in names:
            if name in self.meta_values:
                return self.meta_values[name][0]
        return ""

    def get_title(self) -> str:
        for element in self._tree.by_tag["title"]:
            if element.namespace is Namespace.HTML and (
                title := collapse_whitespace(element.text, 300)
            ):
                return title
        headline = next((it.text for it in self._tree.headings if it.tag == "h1"), "")
        return collapse_whitespace(self.get_first("og:title", "twitter:title") or headline, 300)

    def find_headline(self) -> Element | None:
        """Return the heading that matches the most of the title, or else the first `h1`."""
        title = self.get_title().casefold()
        texts = {
            it: collapse_whitespace(it.text, 60).casefold() for it in self._tree.headings[:100]
        }
        repeats = [heading for heading, text in texts.items() if text and text in title]
        first = next((heading for heading in texts if heading.tag == "h1"), None)
        return max(repeats, key=lambda heading: len(texts[heading]), default=first)

    def get_description(self) -> str:
        return collapse_whitespace(
            self.get_first("description", "og:description", "twitter:description"), 500
        )

    def get_language(self) -> str:
        root = self._tree.root
        declared = root.attr("lang") or root.attr("xml:lang")
        return declared or self.get_first("content-language", "og:locale", "dc.language")

    def get_canonical_url(self) -> str | None:
        for element in self.link_elements.get("canonical", ()):
            # The body can hold user-generated markup, so only the head is trusted.
            if element.closest("div, p, td") is None and (url := self._resolve_href(element)):
                return url
        return None

    def get_alternates(self) -> list[tuple[str, str]]:
        """Return the language and URL of each translation that the page declares."""
        return [
            (language.strip()[:35], url)
            for element in self.link_elements.get("alternate", [])[:_MAX_ALTERNATES]
            if (language := element.attr("hreflang"))
            and "html" in (element.attr("type") or "html")
            and (url := self._resolve_href(element))
        ]

    def get_refresh(self) -> tuple[float, str] | None:
        if "refresh" not in self.meta_values or not (found := self._tree.document.meta_refresh()):
            return None
        delay, href = found
        target = normalize_url(href, self.base) if href else None
        return (delay, target) if target and target != self.url else None

    def _extract_feeds(self) -> list[str]:
        feeds = []
        for element in self.link_elements["alternate"]:
            media_type = (element.attr("type") or "").partition(";")[0].strip().lower()
            title = (element.attr("title") or "").lower()
            is_feed = media_type in _FEED_TYPES or (
                media_type == "application/json" and "feed" in title
            )
            if (
                is_feed
                and (url := self._resolve_href(element))
                and not self._is_comment_feed(url, title)
            ):
                feeds.append(url)
        return list(dict.fromkeys(feeds))[:_MAX_FEEDS]

    def _is_comment_feed(self, feed: str, title: str) -> bool:
        if any(mark in feed for mark in _COMMENT_FEEDS):
            return True
        # A blog's name may contain the word, so only the part after the name is checked.
        return any(word in title.split("»", 1)[-1] for word in _COMMENT_WORDS)

    def _resolve_href(self, element: Element) -> str | None:
        href = (element.attr("href") or "").strip()
        return normalize_url(href, self.base) if href else None


def get_schema_types(entity: SchemaEntity) -> list[str]:
    return [name.rpartition("/")[2] for name in get_string_values(entity.get("@type"))]


def get_string_values(value: object) -> list[str]:
    """Return the strings in a schema.org property, which may be one value or a list."""
    values = value if isinstance(value, list) else [value]
    return [item for item in values if isinstance(item, str)]


def _parse_json_ld(scripts: list[Element]) -> list[SchemaEntity]:
    """Return every object in the page's JSON-LD, breadth first."""
    queue: list[object] = []
    for script in scripts:
        if "ld+json" in (script.attr("type") or ""):
            try:  # templates leave raw line breaks in strings, which JSON forbids
                queue.append(msgspec.json.decode(script.text.replace("\n", " ").replace("\t", " ")))
            except msgspec.DecodeError, RecursionError, UnicodeError:
                continue
    entities: list[SchemaEntity] = []
    for value in queue:
        if isinstance(value, list):
            queue.extend(value)
        elif isinstance(value, dict) and len(entities) < _MAX_ENTITIES:
            entities.append(value)
            queue.extend(item for item in value.values() if isinstance(item, (dict, list)))
    return entities
