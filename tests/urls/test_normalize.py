import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dewline.errors import UsageError
from dewline.urls import normalize

BASE = "https://example.org/a/b?q=1"
PIECES = [
    *"/\\?#&=@:.[] \tAéß\ud800",
    *(
        "..",
        "%2e",
        "%2F",
        "%41",
        "%e9",
        "%zz",
        "%",
        "%32",
        "utm_a=1",
        "[::1]",
        ":443",
        "0x7f",
        "example.org",
    ),
]
hrefs = st.text() | st.builds(
    lambda start, pieces: start + "".join(pieces),
    st.sampled_from(["", "//", "http://", "HTTPS://a.org/", "http://me:pw@a.org", "ftp://"]),
    st.lists(st.sampled_from(PIECES), max_size=8),
)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=400)


@seeded
@given(hrefs, st.sampled_from([None, BASE]))
def test_normalization_is_idempotent(href, base):
    if url := normalize.normalize_url(href, base):
        assert normalize.normalize_url(url) == url


@seeded
@given(hrefs)
def test_accessors_agree_with_parser(href):
    if url := normalize.normalize_url(href, BASE):
        assert url.isascii()
        assert "#" not in url
        assert "@" not in normalize.get_host(url)
        assert normalize.get_origin(url) + normalize.get_path(url) == url
        assert normalize.get_hostname(url) == normalize.parse_url(url).hostname.strip("[]")
        assert 0 <= normalize.compute_url_key(url) < 2**63


@seeded
@given(hrefs)
def test_user_input_gives_normalized_url_or_usage_error(text):
    with suppress(UsageError):
        url = normalize.parse_user_url(text)
        assert normalize.normalize_url(url) == url


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("../c#top", "https://example.org/c"),
        ("?utm_source=x&id=2&fbclid=y", "https://example.org/a/b?id=2"),
        ("HTTP://me:pw@Bücher.example:80/%7e%2f", "http://xn--bcher-kva.example/~%2F"),
        ("mailto:me@example.org", None),
        ("http://broken]/", None),
    ],
)
def test_normalize_url(href, url):
    assert normalize.normalize_url(href, BASE) == url


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" example.org ", "https://example.org/"),
        ("localhost:8000/docs", "http://localhost:8000/docs"),
        ("10.0.0.7", "http://10.0.0.7/"),
    ],
)
def test_missing_scheme_is_inferred(text, url):
    assert normalize.parse_user_url(text) == url


@pytest.mark.parametrize("text", ["", "two words", "./file.txt", "ftp://example.org/"])
def test_invalid_user_url_raises_usage_error(text):
    with pytest.raises(UsageError, match="not an http or https URL"):
        normalize.parse_user_url(text)


def test_registered_domains():
    hosts = ["blog.example.co.uk", "localhost", "10.0.0.7"]
    assert list(map(normalize.get_registered_domain, hosts)) == [
        "example.co.uk",
        "localhost",
        "10.0.0.7",
    ]


def test_interpreter_exits_without_leak_warning():
    program = "import dewline.collection, dewline.urls.normalize as u; u.parse_url('b', 'http://a.example')"
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert (process.returncode, process.stderr) == (0, "")
