"""Builds the index entries of a page and its sections, without access to the crawl database."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, filterfalse, pairwise
from urllib.parse import unquote

import tantivy

from dewline.analysis.analyzer import fold_text, get_title_lead, tokenize
from dewline.analysis.identifiers import (
    COMPOUNDING_LANGUAGES,
    build_name_key,
    build_verbatim_key,
    extract_camel_case_parts,
)
from dewline.index.schema import (
    CHANGE_BATCH_SIZE,
    EVERY_ENTRY,
    EXPIRING,
    PRIVATE,
    SECTION_BITS,
    IndexUpdate,
)
from dewline.model.document import Document
from dewline.model.packing import unpack_document
from dewline.model.sections import DEFINITION_LEVEL, Section, append_shared_bodies, get_sections
from dewline.urls.doc_paths import parse_doc_path
from dewline.urls.normalize import is_ip_address, strip_scheme_and_www

MAX_CACHED_DOCUMENT_BYTES = 60_000  # packed
MAX_SITE_FILTER_DEPTH = 12  # directories
MIN_COMPOUND_LENGTH = 7
MAX_QUALIFIERS = 8  # dots in a qualified name

_FILE_EXTENSION = re.compile(r"(/index)?\.[a-z]{2,5}\Z|/\Z")
_GENERATED_ID = re.compile(r"(?:\A(?:id\w?)?|[-_.:])\d+\Z")  # id3, index-12, section-1.2
_NUMBERING = re.compile(r"\A(?:[A-Z]\.)?\d+(?:\.\d+)*\.?\s+")


def unpack_with_links(packed: bytes) -> tuple[Document, list[str]]:
    """Return a document and its links' URLs without scheme and `www.`.

    The result is cached, because the link graph and the index read the same batch in turn.
    """
    is_small = len(packed) < MAX_CACHED_DOCUMENT_BYTES
    return _unpack_cached(packed) if is_small else _unpack_cached.__wrapped__(packed)


@lru_cache(maxsize=CHANGE_BATCH_SIZE + 50)
def _unpack_cached(packed: bytes) -> tuple[Document, list[str]]:
    document = unpack_document(packed)
    return document, [strip_scheme_and_www(link.url) for link in document.links]


def build_entries(update: IndexUpdate) -> tuple[list[tantivy.Document], list[tantivy.Document]]:
    """Return the entries for the page index and for the section index. Both may be empty."""
    if update.packed is None:
        return [], []
    document, link_urls = unpack_with_links(update.packed)
    sections = get_sections(document)[: 1 << SECTION_BITS]
    element_ids = list(map(_select_element_ids, sections))
    text, section_texts = _fold_main_text(document)
    page_entry = _build_page_entry(update, document, text, " ".join(chain(*element_ids)), link_urls)
    # A lone section would repeat the page's entry, and a listing the names of other pages.
    if (len(sections) == 1 and not element_ids[0]) or parse_doc_path(update.urls[0]).is_listing:
        return [page_entry], []
    return [page_entry], list(
        _build_section_entries(update.key, document.title, sections, section_texts, element_ids)
    )


def build_anchor_entry(page_id: int, external_text: str, internal_text: str) -> tantivy.Document:
    """Return an entry for the anchor index, which has the page schema."""
    entry = tantivy.Document()
    entry.add_integer("key", page_id)
    entry.add_text("body", external_text)
    entry.add_text("rest", internal_text)
    entry.add_text("tag", EVERY_ENTRY)
    return entry


def get_site_filters(schemeless_url: str) -> list[str]:
    """Return the values of `site:` that match `schemeless_url`: domains, directories and itself."""
    host, *segments = schemeless_url.partition("?")[0].rstrip("/").split("/", MAX_SITE_FILTER_DEPTH)
    hostname = host if host.endswith("]") else host.rpartition(":")[0] or host
    labels = [] if is_ip_address(hostname) else hostname.split(".")
    sites = [hostname, *(".".join(labels[start:]) for start in range(1, len(labels))), host]
    for segment in segments:
        sites.append(f"{sites[-1]}/{segment}")
    return [site or "/" for site in (*sites, schemeless_url.rstrip("/"))]  # `/` is every local file


def _fold_main_text(document: Document) -> tuple[str, list[str]]:
    """Return the folded text of the page and of each outline entry, folding each part once."""
    offsets = [0, *(entry.start for entry in document.outline), len(document.text)]
    parts = [fold_text(document.text[start:end]) for start, end in pairwise(offsets)]
    return "".join(parts), append_shared_bodies(document.outline, parts[1:], "\n")


def _build_page_entry(
    update: IndexUpdate, document: Document, text: str, element_ids: str, link_urls: list[str]
) -> tantivy.Document:
    schemeless_urls = [strip_scheme_and_www(url) for url in update.urls]
    host, _, path = schemeless_urls[0].partition("/")
    path = _FILE_EXTENSION.sub("", unquote(path))
    title = fold_text(document.title)
    url_words = fold_text(f"{host.rpartition('.')[0]} {path}")
    secondary_text = fold_text(f"{document.description} {document.rest}")
    identifier_parts = extract_camel_case_parts(f"{document.title} {document.text} {element_ids}")
    version = parse_doc_path(update.urls[0]).version
    tags = [EVERY_ENTRY, f"kind:{update.kind}", f"lang:{document.language}", f"version:{version}"]
    tags.append(f"filetype:{document.media_type}")

    entry = tantivy.Document()
    entry.add_integer("key", update.key)
    entry.add_integer("date", int(update.date))
    if (until := document.directives.unavailable_after) is not None:
        entry.add_integer("until", int(until))
        tags.append(EXPIRING)
    if update.private:
        tags.append(PRIVATE)
    # `body` and `rest` together hold every word, so they alone decide whether a page matches.
    entry.add_text("body", title)
    entry.add_text("body", text)
    entry.add_text("rest", f"{secondary_text} {url_words}")
    entry.add_text("rest", f"{fold_text(element_ids)} {identifier_parts}")
    entry.add_text("title", title)
    entry.add_text("url", url_words)
    entry.add_text("name", _build_heading_keys(get_title_lead(document.title)))
    entry.add_text("alias", build_name_key(path.rpartition("/")[2] or host.partition(".")[0]))
    if document.language in COMPOUNDING_LANGUAGES:
        # A prefix search of reversed words finds the compounds that end in a query word.
        long_words = {
            word for word in f"{title} {text}".split() if len(word) >= MIN_COMPOUND_LENGTH
        }
        entry.add_text("reversed", " ".join(long_words)[::-1])
    entry.add_text(
        "site", " ".join(site for url in schemeless_urls for site in get_site_filters(url))
    )
    entry.add_text("link", " ".join(link_urls))
    entry.add_text("tag", " ".join(tags))
    entry.add_text("site_facet", host or "/")
    entry.add_text("other_facets", f"{update.kind}/{document.language}/{version}")
    return entry


def _select_element_ids(section: Section) -> list[str]:
    """Return the IDs in `section` that a user might search for, the section's own first."""
    ids = (section.fragment, *section.ids)
    return [
        name for name in ids if name and not (name[-1].isdigit() and _GENERATED_ID.search(name))
    ]


def _build_section_entries(
    key: int,
    title: str,
    sections: Sequence[Section],
    texts: Sequence[str],
    element_ids: Sequence[list[str]],
) -> Iterator[tantivy.Document]:
    ancestors = [fold_text(get_title_lead(title))]
    for section, text, ids in zip(sections, texts, element_ids, strict=False):
        heading, fragment = section.heading, section.fragment
        lead = get_title_lead(heading) if heading else ""
        is_definition = section.level >= DEFINITION_LEVEL
        if is_definition:  # a signature: its parameters are not part of its name
            heading = lead
        names, identifiers, aliases = _build_heading_keys(heading), "", ""
        if is_definition and ("_" in heading or "." in heading):
            names, identifiers = "", names
        if lead != heading:
            aliases = build_name_key(lead)
        for element_id in ids:
            if element_id != fragment:
                aliases += f" {_build_suffix_keys(element_id)}"
            elif is_definition or "." in fragment:
                identifiers += f" {_build_suffix_keys(fragment)} {_build_verbatim_keys(fragment)}"
                heading += f" {fragment}"
            elif (fragment_key := build_name_key(fragment)) != names:
                aliases += f" {fragment_key}"
        heading_words = fold_text(heading)
        if not heading[1:].islower() and (parts := extract_camel_case_parts(heading)):
            heading_words += f" {parts}"
        del ancestors[max(len(section.breadcrumbs), 1) :]

        entry = tantivy.Document()
        entry.add_integer("key", key)
        entry.add_integer("id", key << SECTION_BITS | section.index)
        entry.add_text("body", text)
        entry.add_text("heading", heading_words)
        entry.add_text("breadcrumbs", " ".join(ancestors))
        entry.add_text("name", names)
        if identifiers:
            entry.add_text("identifier", identifiers)
        if aliases:
            entry.add_text("alias", aliases)
        entry.add_text("tag", EVERY_ENTRY)
        yield entry
        ancestors.append(heading_words)


def _build_heading_keys(heading: str) -> str:
    """Return the name keys of `heading`: with its numbers, and without, since users omit them."""
    words = tokenize(heading)
    key = "".join(words)
    if key.isalpha() or key == (key_without_numbers := "".join(filterfalse(str.isdigit, words))):
        return key
    return f"{key} {key_without_numbers} {build_name_key(_NUMBERING.sub('', heading))}"


def _build_suffix_keys(identifier: str) -> str:
    """Return a name key for each suffix of a qualified name: `c`, `b.c` and `a.b.c`."""
    parts = fold_text(identifier.replace(".", "\n")).replace(" ", "").split("\n")
    return " ".join(accumulate(parts[: -MAX_QUALIFIERS - 1 : -1], lambda key, part: part + key))


def _build_verbatim_keys(identifier: str) -> str:
    return f"{build_verbatim_key(identifier)} {build_verbatim_key(identifier.rpartition('.')[2])}"
