"""Parser for JSON Feed."""

import msgspec

from dewline.errors import UnreadableError
from dewline.model.document import Listing
from dewline.parse.listings.feed_items import FeedItem, build_entries, convert_text_to_html
from dewline.parse.plain_text import clean_title
from dewline.parse.written_dates import parse_feed_date
from dewline.parse.xml import MAX_ENTRIES
from dewline.urls.normalize import normalize_url


def parse_json_feed(text: str, url: str) -> Listing | None:
    """Parse the feed at `url`. Return None for other JSON. Fields of the wrong type are ignored."""
    try:
        feed = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableError(f"the JSON Feed is malformed: {error}") from None
    if "jsonfeed.org/version" not in _get_string(feed, "version"):
        return None
    hubs = [hub for hub in _get_list(feed, "hubs") if _get_string(hub, "type").lower() == "websub"]
    home = _get_url(feed, "home_page_url", url)
    items = [_parse_item(item, url) for item in _get_list(feed, "items")]
    return Listing(
        "feed",
        build_entries(items, url, home),
        title=clean_title(_get_string(feed, "title")),
        home=home,
        hub=_get_url(hubs[0], "url", url) if hubs else None,
        topic=_get_url(feed, "feed_url", url),
        next_url=_get_url(feed, "next_url", url),
    )


def _parse_item(item: object, url: str) -> FeedItem:
    item_id = str(item.get("id") or "") if isinstance(item, dict) else ""
    permalink = _get_url(item, "url", url) or normalize_url(item_id)
    external_url = _get_url(item, "external_url", url)
    attachments = _get_list(item, "attachments")
    text = _get_string(item, "content_text") or _get_string(item, "summary")
    return FeedItem(
        id=item_id,
        link=permalink or external_url,
        subject=external_url if permalink != external_url and permalink else None,
        enclosure=_get_url(attachments[0], "url", url) if attachments else None,
        title=clean_title(_get_string(item, "title")),
        published=parse_feed_date(_get_string(item, "date_published")),
        updated=parse_feed_date(_get_string(item, "date_modified")),
        html=_get_string(item, "content_html") or convert_text_to_html(text),
    )


def _get_url(json_object: object, key: str, base_url: str) -> str | None:
    href = _get_string(json_object, key).strip()
    return normalize_url(href, base_url) if href else None


def _get_string(json_object: object, key: str) -> str:
    value = json_object.get(key) if isinstance(json_object, dict) else None
    return value if isinstance(value, str) else ""


def _get_list(json_object: object, key: str) -> list[object]:
    value = json_object.get(key) if isinstance(json_object, dict) else None
    return value[:MAX_ENTRIES] if isinstance(value, list) else []
