"""Extracts the books, films, albums and products that a page describes with schema.org."""

import re
from collections.abc import Iterator

from dewline.parse.dom import HtmlTree, collapse_whitespace
from dewline.parse.metadata import Metadata, SchemaEntity, get_schema_types, get_string_values
from dewline.urls.normalize import normalize_url

_WORK_TYPES = frozenset(
    {"Book", "Audiobook", "Movie", "TVSeries", "TVSeason", "VideoGame", "Product"}
    | {"MusicAlbum", "MusicRecording", "MusicRelease"}
)
_ISBN = re.compile(r"97[89]\d{10}|\d{9}[\dX]", re.ASCII)
_MAX_WORKS = 200


def extract_works(tree: HtmlTree, metadata: Metadata) -> list[tuple[str, str]]:
    """Return (identifier, name) pairs. Works without an identifier are skipped."""
    if _WORK_TYPES.isdisjoint(metadata.types):
        return []
    works: dict[str, str] = {}
    for entity in (*metadata.entities, *_iter_microdata(tree)):
        if not _WORK_TYPES.isdisjoint(get_schema_types(entity)):
            name = collapse_whitespace(next(iter(get_string_values(entity.get("name"))), ""), 200)
            if identifier := next(_iter_identifiers(entity, metadata.base), None):
                works[identifier] = works.get(identifier) or name
    return list(works.items())[:_MAX_WORKS]


def _iter_microdata(tree: HtmlTree) -> Iterator[SchemaEntity]:
    """Yield microdata items as JSON-LD objects."""
    queue = list(tree.document.microdata())
    for item in queue:
        yield {"@type": item.type, **item.properties}
        queue += [
            it for values in item.properties.values() for it in values if not isinstance(it, str)
        ]


def _iter_identifiers(entity: SchemaEntity, base: str) -> Iterator[str]:
    for key in ("isbn", "gtin13", "gtin"):
        value = entity.get(key)
        for text in get_string_values(str(value) if isinstance(value, int) else value):
            if _ISBN.fullmatch(digits := re.sub(r"[^\dX]", "", text.upper())):
                yield f"isbn:{digits}"
    for asin in get_string_values(entity.get("asin")):
        yield f"asin:{collapse_whitespace(asin, 10)}"
    yield from filter(
        None, (normalize_url(href, base) for href in get_string_values(entity.get("sameAs")))
    )
