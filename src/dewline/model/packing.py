"""Document serialization (MessagePack in zstd) and hashing.

Spiders pack, to offload the URL server.
"""

from compression import zstd

import msgspec
from xxhash import xxh3_64_intdigest

from dewline.model.document import NO_SELECTORS, Document, Selectors
from dewline.urls.normalize import strip_scheme_and_www

# Increment it in a release that changes extraction, so that stored pages are extracted again.
EXTRACTOR_VERSION = 1
MIN_DISTINCTIVE_LENGTH = 200  # characters

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Document).decode
_compressor = zstd.ZstdCompressor(level=1)


def pack_document(document: Document) -> bytes:
    return _compressor.compress(_encode(document), zstd.ZstdCompressor.FLUSH_FRAME)


def unpack_document(packed: bytes) -> Document:
    return _decode(zstd.ZstdDecompressor().decompress(packed))


def hash_bytes(data: bytes) -> int:
    """Return a 63-bit hash of `data`, which fits an SQLite integer."""
    return xxh3_64_intdigest(data) >> 1


def compute_extractor_id(selectors: Selectors = NO_SELECTORS) -> int:
    """Return a number that changes whenever the same response would give another document."""
    if selectors == NO_SELECTORS:
        return EXTRACTOR_VERSION
    return hash_bytes(_encode([EXTRACTOR_VERSION, selectors]))


def compute_content_hash(document: Document, url: str = "") -> int:
    """Return a hash of the title and main text, which ignores boilerplate."""
    parts = [document.title, document.text or document.rest]
    if len(parts[0]) + 1 + len(parts[1]) < MIN_DISTINCTIVE_LENGTH:
        # Unrelated sites share short texts by chance, so include the host and external links.
        host = strip_scheme_and_www(url).partition("/")[0]
        urls = (link.url for link in document.links)
        parts += [host, *(it for it in urls if not strip_scheme_and_www(it).startswith(host))]
    # Encoding each part reuses the UTF-8 that `pack_document` cached in it.
    return hash_bytes(b"\n".join(map(str.encode, parts)))
