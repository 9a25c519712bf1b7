"""Error-tolerant XML parsing with resource limits.

The DOCTYPE is removed before parsing, so libxml2 never loads external files or expands entities.
"""

import re
from collections.abc import Iterator
from html import escape
from html.entities import html5

from lxml import etree

from dewline.errors import UnreadableError
from dewline.parse.plain_text import unescape_entities

type Element = etree._Element

MAX_ENTRIES = 100_000  # per listing: twice the sitemap protocol's limit
MAX_NODES = 1_000_000  # tags and attributes in memory at once
MAX_REPAIRS = 1_000_000
MAX_EXPANSION = 1_000_000  # characters that internal entities may add
_CHUNK_SIZE = 65_536

_PROLOG = re.compile(
    r"""(?: [\s\ufeff]++ | <\?.*?> | <!--.*?--> | <!DOCTYPE [^\[>]*+ (?: \[.*?\]\s* )? > )*+
    (?= < (?:[\w.-]++:)? (?P<root>[\w.-]++) )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ENTITY_DECLARATION = re.compile(r"""<!ENTITY\s++([\w.-]++)\s++(?:"([^"]*+)"|'([^']*+)')""")
_ENTITY_REFERENCE = re.compile(r"&([\w.-]++);")
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]+")
# Sections that are not XML: CDATA, comments, and the raw HTML that some feeds put in a body.
_NON_XML_SECTION = re.compile(
    r"""( < (?: !\[CDATA\[ .*? (?: \]\]> | \Z ) | !-- .*? (?: --> | \Z )
    | (?: description | content:encoded ) > [^<]*+
      (?: < (?! /? (?: description | content:encoded | item ) \b | !\[CDATA ) [^<]*+ )++
      </ (?: description | content:encoded ) > ) )""",
    re.VERBOSE | re.DOTALL,
)
_SYNTAX_ERROR = re.compile(
    r"""
      # Characters 1,000 to 49,999 are surely legal. Other numbers may be controls or surrogates.
      & (?! (?: amp | lt | gt | quot | apos | \#(?:[1-9]|[1-4][0-9])[0-9]{3} ) ; )
        (?: (?P<number> \#\w{1,9}+ ) ; | (?P<entity> [\w.-]{1,40}+ ) ; )?
    | < (?! [^\W\d] | [/?] )
    """,
    re.VERBOSE,
)
# After its first error libxml2 silently drops these by name, but still reads them by number.
_NUMERIC_REFERENCES = {
    "&amp;": "&#38;",
    "&lt;": "&#60;",
    "&gt;": "&#62;",
    "&quot;": "&#34;",
    "&apos;": "&#39;",
}


def find_root(text: str) -> tuple[str, int] | None:
    """Return the root element's lower-case local name and its offset in `text`."""
    match = _PROLOG.match(text)
    return (match["root"].lower(), match.end()) if match else None


def parse_tree(text: str) -> Element:
    *_, root = _parse_incrementally(text, prune=False)
    return root


def iter_root_children(text: str) -> Iterator[Element]:
    """Yield the root's children, freeing each afterwards to bound memory use."""
    root = None
    for root in _parse_incrementally(text, prune=True):
        yield from root[:-1]
    if root is not None:
        yield from root[-1:]


def get_local_name(element: Element) -> str:
    """Return the tag in lower case, without a namespace or an undeclared prefix."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2].lower()


def _parse_incrementally(text: str, *, prune: bool) -> Iterator[Element]:
    """Yield the root after each chunk. With `prune`, then delete its completely parsed children."""
    text = _repair_xml(text)
    name = _PROLOG.match(text)
    parser = etree.XMLPullParser(
        events=("start",),
        tag=f"{{*}}{name['root']}" if name else None,  # events for every element would be slow
        recover=True,
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    root, node_count = None, 0
    for start in range(0, len(text), _CHUNK_SIZE):
        chunk = text[start : start + _CHUNK_SIZE]
        node_count += chunk.count("<") + chunk.count("=")
        if node_count > MAX_NODES:
            raise UnreadableError(f"the XML has more than {MAX_NODES:,} tags and attributes")
        parser.feed(chunk.encode())
        if parser.feed_error_log.filter_types(etree.ErrorTypes.ERR_RESOURCE_LIMIT):
            raise UnreadableError("the XML is nested too deeply, or a value is too long")
        for _, element in parser.read_events():
            root = element if root is None else root
        if root is not None:
            yield root
            if prune and len(root) > 1:
                del root[:-1]
                node_count = 0
    if root is None:
        raise UnreadableError("the XML root element is malformed")


def _repair_xml(text: str) -> str:
    """Return `text` from the root element on, with errors that would lose text repaired."""
    _, start = find_root(text) or ("", 0)
    repairer = _XmlRepairer(_parse_internal_entities(text[:start]))
    # Text after the last tag is truncated, and could be a partial URL.
    pieces = _NON_XML_SECTION.split(
        _CONTROL_CHARACTERS.sub("", text[start : text.rfind(">") + 1]), MAX_NODES
    )
    pieces[::2] = map(repairer.repair, pieces[::2])
    pieces[1::2] = map(_wrap_in_cdata, pieces[1::2])
    return "".join(pieces)


class _XmlRepairer:
    """Repairs references and stray `<`, within MAX_REPAIRS and MAX_EXPANSION per document."""

    def __init__(self, entities: dict[str, str]) -> None:
        self._entities = entities
        self._repair_count = self._expanded_length = 0

    def repair(self, xml: str) -> str:
        xml = _SYNTAX_ERROR.sub(self._get_replacement, xml)
        if "&" in xml:
            for name, number in _NUMERIC_REFERENCES.items():
                xml = xml.replace(name, number)
        return xml

    def _get_replacement(self, match: re.Match[str]) -> str:
        self._repair_count += 1
        if self._repair_count > MAX_REPAIRS:
            raise UnreadableError(f"the XML needs more than {MAX_REPAIRS:,} repairs")
        if match["number"]:
            return _escape_as_text(match[0])
        if (name := match["entity"] or "") not in self._entities:
            return escape(html5.get(f"{name};", match[0]))
        self._expanded_length += len(self._entities[name])
        if self._expanded_length > MAX_EXPANSION:
            raise UnreadableError(f"XML entities add more than {MAX_EXPANSION:,} characters")
        return self._entities[name]


def _wrap_in_cdata(section: str) -> str:
    if section.startswith("<!"):
        return section if section[2] == "[" else ""
    start, end = section.index(">") + 1, section.rindex("<")
    html = section[start:end].replace("]]>", "]]&gt;")
    return f"{section[:start]}<![CDATA[{html}]]>{section[end:]}"


def _escape_as_text(markup: str) -> str:
    return escape(_CONTROL_CHARACTERS.sub("", unescape_entities(markup)))


def _parse_internal_entities(prolog: str) -> dict[str, str]:
    entities = {
        name: double or single for name, double, single in _ENTITY_DECLARATION.findall(prolog)
    }
    if any(
        name in entities for value in entities.values() for name in _ENTITY_REFERENCE.findall(value)
    ):
        raise UnreadableError("the XML has nested entity definitions (a possible entity bomb)")
    return {name: _escape_as_text(value) for name, value in entities.items()}
