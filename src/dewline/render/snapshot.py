"""A rendered DOM as an HTTP response, so that it is parsed and archived like any other page."""

from urllib.parse import unquote

from turbohtml import parse

from dewline.fetch.replay import parse_archived_response
from dewline.fetch.response import Response
from dewline.model.document import Document, Link, Region
from dewline.model.reasons import Reason
from dewline.model.rendering import Resource
from dewline.render.resources import format_head
from dewline.urls.normalize import get_origin, normalize_route_url

RENDERED_HEADER = "Dewline-Rendered"
MAX_ANCHOR_LENGTH = 120


def build_snapshot_response(url: str, rendered_at: float, shell: Resource, html: str) -> Response:
    """Return `html` with the headers of `shell`, which may carry directives."""
    fields = [(name, value) for name, value in shell.headers if name.lower() != "content-type"]
    fields += [("Content-Type", "text/html; charset=utf-8"), (RENDERED_HEADER, "true")]
    return parse_archived_response(url, rendered_at, format_head(200, fields) + html.encode())


def add_route_links(document: Document, html: bytes, url: str, max_link_count: int) -> None:
    """Add the `#/route` links in the rendered `html`, which the HTML parser takes for anchors."""
    if b"#/" in html or b"#!/" in html:
        tree, known_urls = (
            parse(html.decode(errors="replace")),
            {url, *(link.url for link in document.links)},
        )
        element_ids = {element.attr("id") for element in tree.select("[id]")}
        base = tree.select_one("base[href]")
        base_url = (base and normalize_route_url(base.attr("href") or "", url)) or url
        for element in tree.select('a[href*="#/"], a[href*="#!/"]'):
            route_url = normalize_route_url(element.attr("href") or "", base_url)
            if route_url is None or get_origin(route_url) != get_origin(url):
                continue
            # In docsify's `#/guide?id=install`, the query names a heading, not another page.
            path, _, query = route_url.partition("?id=")
            if unquote(query) in element_ids and not query.isdigit():
                route_url = normalize_route_url(path) or path
            if route_url not in known_urls and len(document.links) < max_link_count:
                known_urls.add(route_url)
                anchor = " ".join(element.text.split())[:MAX_ANCHOR_LENGTH]
                nofollow = "nofollow" in (element.attr("rel") or "")
                document.links.append(Link(route_url, anchor, Region.TEMPLATE, nofollow))
    # A rendered page that is only a menu is complete, and its links must be followed.
    is_shell = document.interstitial and document.interstitial.reason is Reason.NEEDS_JAVASCRIPT
    if is_shell and document.links and not document.text:
        document.interstitial, document.text, document.rest = None, document.rest, ""
