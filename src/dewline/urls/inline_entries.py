"""URLs for feed entries that have no page of their own, such as podcast episodes.

Such a URL is that of a related page plus a query parameter, so a browser can open it. The crawler
never requests it: its content is the feed's text.
"""

from xxhash import xxh64_hexdigest

_PARAMETER = "dewline-entry="


def build_inline_entry_url(page_url: str, entry_id: str) -> str:
    separator = "&" if "?" in page_url else "?"
    return f"{page_url}{separator}{_PARAMETER}{xxh64_hexdigest(entry_id.encode(errors='replace'))}"


def is_inline_entry_url(url: str) -> bool:
    return url[:-16].endswith(_PARAMETER)
