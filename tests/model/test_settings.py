import tomllib

import pytest

from dewline.errors import UsageError
from dewline.model.settings import Settings, Site, parse_settings


def parse_toml(text):
    return parse_settings(tomllib.loads(text))


def test_defaults_are_polite():
    settings = parse_toml("")
    assert settings == Settings()
    assert (settings.delay, settings.connections, settings.allow_private) == (1, 1, False)


def test_durations_and_sizes_accept_units():
    settings = parse_toml('delay = "2m"\n[limits]\nbody = "5MB"\ntimeout = 3')
    assert (settings.delay, settings.limits.body, settings.limits.timeout) == (120, 5_000_000, 3)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("dealy = 1", "dealy"),
        ("delay = -1", "delay"),
        ("connections = 0", "connections"),
        ('agent = "my bot"', "agent"),
        ('[limits]\nbody = "huge"', "body"),
        ('[site."example.org"]\nscope = "all"', "scope: 'all' is not one of path, site, web"),
        ('[site."example.org"]\nkind = "DOCS"', "kind: 'DOCS' is not one of .*docs"),
        ('[site."example.org"]\noverrule = ["trap", "traps"]', "'traps' is not one of trap,"),
        ('[retention]\nmax_age = "6M"', "max_age: '6M' may be minutes or months"),
        ('[site."example.org/blog"]', "without a path"),
    ],
)
def test_invalid_setting_error_names_the_key(text, named):
    with pytest.raises(UsageError, match=named):
        parse_toml(text)


def test_site_lookup_ignores_scheme_case_and_www():
    settings = parse_toml(
        '[site."https://WWW.Example.org"]\ndelay = 5\n[site."example.org:81"]\ndelay = 9'
    )
    hosts = ["example.org", "www.example.org", "example.org:8443", "example.org:81"]
    assert [settings.get_site(host).delay for host in hosts] == [5, 5, 5, 9]
    assert settings.get_site("blog.example.org") == Site()


def test_header_named_like_setting_is_not_converted():
    site = parse_toml('[site."example.org"]\nheaders = {timeout = "never"}').get_site("example.org")
    assert site.headers == {"timeout": "never"}
    assert site.has_credentials


def test_overrides_replace_only_given_values():
    saved = parse_toml('delay = 5\nconnections = 2\n[site."example.org"]\ndelay = 9')
    settings = saved.with_overrides(delay="0", connections=None)
    assert (settings.delay, settings.connections, settings.site) == (0, 2, saved.site)
