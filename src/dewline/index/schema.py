"""The fields of a shard's two tantivy indexes: one of pages, and one of their sections."""

from functools import cache

import tantivy
from msgspec import Struct

# Increment when a schema, an entry or `fold_text` changes, to rebuild every index.
VERSION = 5

CHANGE_BATCH_SIZE = 250  # change log entries that a consumer processes in one step

EVERY_ENTRY, PRIVATE, EXPIRING = "entry", "private", "expiring"  # values of the field `tag`
SECTION_BITS = 20  # a section's `id` is its page's key followed by this many bits of its index

PAGE_FIELDS = {
    "position": ("body", "rest", "title"),
    "freq": ("url",),
    "basic": ("name", "identifier", "alias", "reversed", "site", "link", "tag"),
}
# Without positions, indexing the text a second time costs about half as much.
SECTION_FIELDS: dict[str, tuple[str, ...]] = {
    "freq": ("body", "heading", "breadcrumbs"),
    "basic": ("name", "identifier", "alias", "tag"),
}


class IndexUpdate(Struct, array_like=True, gc=False):
    """Everything that a shard needs to index a changed page."""

    key: int  # the page ID; in the archive, the negated version ID
    packed: bytes | None = None  # the Document; None removes the page from the index
    urls: tuple[str, ...] = ()  # the page's URL, then its aliases
    kind: str = ""
    private: bool = False
    date: float = 0.0


@cache
def get_page_schema() -> tantivy.Schema:
    builder = _start_schema(PAGE_FIELDS)
    builder.add_integer_field("key", indexed=True, fast=True)
    builder.add_integer_field("date", fast=True)
    builder.add_integer_field("until", fast=True)
    for field in ("site_facet", "other_facets"):
        builder.add_text_field(field, fast=True, tokenizer_name="raw", index_option="basic")
    return builder.build()


@cache
def get_section_schema() -> tantivy.Schema:
    builder = _start_schema(SECTION_FIELDS)
    builder.add_integer_field("key", indexed=True)
    builder.add_integer_field("id", fast=True)
    return builder.build()


def _start_schema(text_fields: dict[str, tuple[str, ...]]) -> tantivy.SchemaBuilder:
    builder = tantivy.SchemaBuilder()
    for index_option, fields in text_fields.items():
        for field in fields:
            builder.add_text_field(field, tokenizer_name="whitespace", index_option=index_option)
    return builder
