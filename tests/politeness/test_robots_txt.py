import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protego import Protego

from dewline.model.document import Directives
from dewline.politeness.robots_txt import MAX_BYTES, MAX_WILDCARDS, RobotsTxt
from dewline.urls.normalize import normalize_url

SITE = "https://example.org"


def parse_lines(*lines):
    return RobotsTxt("\n".join(lines).encode(), "dewline")


def filter_allowed(robots, *paths):
    return [path for path in paths if robots.allows(normalize_url(SITE + path))]


@pytest.mark.parametrize("body", [b"", b"<html><p>Not found", b"User-agent: *\nDisallow:"])
def test_file_without_rules_allows_everything(body):
    robots = RobotsTxt(body, "dewline")
    assert robots.allows(f"{SITE}/a")
    assert (robots.delay, robots.sitemaps) == (None, [])
    assert robots.get_directives(f"{SITE}/a") == Directives()


@pytest.mark.parametrize(
    "body",
    [
        b"\xef\xbb\xbfUser-agent: *\nDisallow: /a",
        b"User-agent: *\n\n\nDisallow: /a # keep out",
        b"User-agent: *\rDisallow: /a\r",
        b"user agent *\ndisalow /a",
        b"User-agent: Dewline/1.0\nDisallow: /a",
        b"User-agent: dewline\nSitemap: /s.xml\nUser-agent: other\nDisallow: /a",
        b"User-agent: dewline\nCrawl-delay: 1\nUser-agent: other\nDisallow: /a",
        b"User-agent: dewline\nDisallow: /z\nUser-agent: dewline\nDisallow: /a",
        b"# caf\xe9\nUser-agent: *\nDisallow: /a",
    ],
)
def test_disallow_is_parsed_despite_syntax_variants(body):
    assert filter_allowed(RobotsTxt(body, "Dewline"), "/a", "/b") == ["/b"]


def test_own_group_replaces_wildcard_group():
    robots = parse_lines("User-agent: *", "Disallow: /", "User-agent: dewline", "Disallow:")
    assert filter_allowed(robots, "/a") == ["/a"]


@pytest.mark.parametrize("name", ["dew", "dewline-images", "mydewline", "*bot"])
def test_similar_agent_name_does_not_match(name):
    robots = parse_lines(f"User-agent: {name}", "Allow: /", "User-agent: *", "Disallow: /")
    assert filter_allowed(robots, "/a", "/robots.txt") == ["/robots.txt"]


def test_longest_rule_wins_and_tie_allows():
    robots = parse_lines(
        "User-agent: *", "Disallow: /a", "Allow: /a/b", "Disallow: /t", "Allow: /t"
    )
    assert filter_allowed(robots, "/a", "/A", "/a/b/c", "/t") == ["/A", "/a/b/c", "/t"]


def test_wildcards_and_anchors():
    robots = parse_lines("User-agent: *", "Disallow: /*.tar.gz$", "Disallow: /*?")
    assert filter_allowed(robots, "/x/a.tar.gz", "/a.tar.gz.html", "/a?b") == ["/a.tar.gz.html"]


def test_percent_escapes_are_normalized():
    robots = parse_lines("User-agent: *", "Disallow: /ツ", "Disallow: /%62ar", "Disallow: /a%2Fb")
    assert filter_allowed(robots, "/%E3%83%84", "/bar", "/a%2fb", "/a/b") == ["/a/b"]


def test_allowing_an_index_page_does_not_allow_its_directory():
    robots = parse_lines("User-agent: *", "Disallow: /", "Allow: /a/index.html")
    assert filter_allowed(robots, "/a/", "/a/index.html") == ["/a/index.html"]


def test_a_unicode_line_break_does_not_start_a_rule():
    robots = parse_lines("User-agent: *", "Disallow: /", "Allow: /x\u2028Allow: /a")
    assert filter_allowed(robots, "/a") == []


PIECES = st.lists(st.sampled_from([*"/ab*$?=&.é", "%2F", "%61", "%3D"]), max_size=5).map("".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(["Allow", "Disallow"]), PIECES), max_size=4), PIECES)
def test_prefilter_agrees_with_protego(rules, path):
    text = "\n".join(["User-agent: *", *(f"{name}: /{pattern}" for name, pattern in rules)])
    url = normalize_url(f"{SITE}/{path}")
    assert parse_lines(text).allows(url) == Protego.parse(text).can_fetch(url, "dewline")


@pytest.mark.parametrize(
    ("values", "delay"),
    [
        (["86400"], 86400),
        (["0,5"], 0.5),
        (["10s"], 10),
        (["30", "2"], 30),
        (["nan", "inf", "-1", "1e999", "soon", ""], None),
    ],
)
def test_crawl_delay_is_never_shortened(values, delay):
    assert (
        parse_lines("User-agent: *", *(f"Crawl-delay: {value}" for value in values)).delay == delay
    )


def test_crawl_delay_of_other_agent_is_ignored():
    assert (
        parse_lines("User-agent: *", "Crawl-delay: 1", "User-agent: x", "Crawl-delay: 99").delay
        == 1
    )


def test_sitemaps_belong_to_no_group():
    robots = parse_lines(
        f"Sitemap: {SITE}/a", "User-agent: x", f"sitemap:{SITE}/b", f"Sitemap: {SITE}/a"
    )
    assert robots.sitemaps == [f"{SITE}/a", f"{SITE}/b"]


def test_rule_truncated_by_size_limit_is_dropped():
    start, cut = b"User-agent: *\nDisallow: /\n#", b"\nAllow: /p"
    body = start.ljust(MAX_BYTES - len(cut), b"#") + cut + b"ublic\nAllow: /late\n"
    assert filter_allowed(RobotsTxt(body, "dewline"), "/private", "/late") == []


def test_wildcard_limit_only_disallows_more():
    rules = [f"Disallow: /shop/*a*{number}" for number in range(MAX_WILDCARDS)]
    robots = parse_lines("User-agent: *", "Allow: /shop/", *rules)
    assert filter_allowed(robots, "/shop/a7", "/shop/b", "/blog") == ["/blog"]


def test_usage_preferences_follow_group_and_path():
    robots = parse_lines(
        "User-agent: other",
        "Content-Signal: search=no",
        "User-agent: *",
        "Content-Signal: ai-input=no",
        "Content-Usage: train-ai=n",
        "Content-Usage: /open/ train-ai=y",
        "Content-Usage: /open/*.pdf search=n",
    )
    assert robots.get_directives(f"{SITE}/") == Directives(
        usage=(("ai-input", False), ("ai-train", False))
    )
    assert robots.get_directives(f"{SITE}/open/a").usage == (
        ("ai-input", False),
        ("ai-train", True),
    )
    assert robots.get_directives(f"{SITE}/open/a.pdf").noindex


@pytest.mark.parametrize("line", ["Content-Usage: train-ai=n", "Content-Signal: ai-train=no"])
def test_group_with_only_a_usage_line_does_not_inherit_next_group(line):
    robots = parse_lines("User-agent: *", line, "", "User-agent: other", "Disallow: /")
    assert filter_allowed(robots, "/a") == ["/a"]
    assert robots.get_directives(f"{SITE}/a").usage == (("ai-train", False),)
