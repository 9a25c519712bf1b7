"""`HrefResolver` agrees with `normalize_url`, whatever its cache holds."""

from hypothesis import given
from hypothesis import strategies as st

from dewline.urls.normalize import normalize_url
from dewline.urls.resolver import HrefResolver

BASES = [
    "https://example.org/a/page?q=/x/y",
    "https://example.org/a/other",
    "https://example.org/b/",
    "http://example.org:8080/",
    "https://example.org/app/#/route/page",
]
TOKENS = ["/", ".", "..", "a", "B", "1", "-", "?", "%7e", " ", "\\", "xn--", "http:", "https://a.b"]


@given(st.lists(st.sampled_from(TOKENS), max_size=6).map("".join))
def test_resolved_href_equals_normalized_url(href):
    for base in BASES:
        assert HrefResolver(base).resolve_href(href) == normalize_url(href, base)


def test_relative_path_ignores_route_in_base():
    resolver = HrefResolver("https://example.org/app/#/route/page")
    assert resolver.resolve_href("about.html") == "https://example.org/app/about.html"
