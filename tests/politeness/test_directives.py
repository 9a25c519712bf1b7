import pytest

from dewline.model.document import Directives
from dewline.politeness.directives import merge_directives, parse_directives, parse_usage

JUNE_25 = 1277478000.0  # 2010, at 15:00 UTC


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], {}),
        (["all", "index, follow", "max-snippet:-1"], {}),
        (["noindex,follow"], {"noindex": True}),
        (["NONE"], {"noindex": True, "nofollow": True}),
        (["nofollow noarchive"], {"nofollow": True, "noarchive": True}),
        (["max-image-preview:none, max-snippet: 20"], {"max_snippet": 20}),
        (["max-snippet:20", "nosnippet"], {"max_snippet": 0}),
        (["otherbot: noindex, nofollow", "noarchive"], {"noarchive": True}),
        (["otherbot: noindex, Dewline: nofollow"], {"nofollow": True}),
        (["noindex, otherbot: nofollow"], {"noindex": True}),
        (["noai"], {"usage": (("ai-train", False),)}),
        (["unavailable_after: soon, noindex"], {"noindex": True}),
    ],
)
def test_directives_are_merged_and_other_agents_ignored(values, expected):
    assert parse_directives(values, "dewline") == Directives(**expected)


@pytest.mark.parametrize(
    "date",
    [
        "Fri, 25 Jun 2010 15:00:00 GMT",
        "Friday, 25-Jun-10 15:00:00 GMT",
        "25 Jun 2010 07:00:00 PST",
        "June 25, 2010 15:00",
        "2010-06-25T15:00:00Z",
    ],
)
def test_date_with_commas_does_not_hide_next_directive(date):
    directives = parse_directives([f"dewline: unavailable_after: {date}, nofollow"], "dewline")
    assert directives == Directives(unavailable_after=JUNE_25, nofollow=True)


def test_usage_vocabularies_share_keys_and_no_wins():
    directives = parse_usage(["search=yes, ai-train=yes, colour=no", "train-ai=n"])
    assert directives == Directives(
        usage=(("ai-train", False), ("colour", False), ("search", True))
    )


@pytest.mark.parametrize("value", ["search=no", "ai-train=yes,search=n", "use=immediate"])
def test_search_no_sets_noindex(value):
    assert parse_usage([value]).noindex


def test_merge_takes_stricter_value_of_each_directive():
    a = Directives(noindex=True, max_snippet=50, unavailable_after=9.0, usage=(("search", True),))
    b = Directives(noarchive=True, max_snippet=0, usage=(("search", False),))
    both = Directives(True, False, True, 0, 9.0, (("search", False),))
    assert merge_directives(a, b) == merge_directives(b, a) == both
    assert merge_directives(a, Directives()) is merge_directives(Directives(), a) is a


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["use=reference, ai-train=no"], {"ai-train": False, "use": "reference"}),
        (["use=full", "use=reference"], {"use": "reference"}),
        (["ai-input=licensed", "ai-input=yes"], {"ai-input": "licensed"}),
        (["ai-input=licensed", "ai-use=n"], {"ai-input": False}),
    ],
)
def test_unknown_usage_values_are_kept_and_the_stricter_wins(values, expected):
    assert dict(parse_usage(values).usage) == dict(parse_usage(values[::-1]).usage) == expected
