"""Sites that anonymous visitors submit."""

import pytest
from support import search_urls

from dewline.errors import DewlineError, UsageError
from dewline.push.models import Answer


def test_operator_accepts_or_rejects_submissions(collection, run_cli, create_site):
    good, bad = create_site(), create_site()
    good.add_page("/", "Heron")
    collection.create()
    assert collection.submit(good.url, title="Birds\x1b[2J").answer is Answer.SUBMITTED
    collection.ping(bad.url)
    listing = run_cli("sources", "submissions").stdout
    assert "private address" in listing
    assert "\x1b" not in listing
    run_cli("sources", "reject", bad.host)
    assert collection.ping(bad.url).answer is Answer.REFUSED
    assert [s.url for s in collection.submissions(rejected=True)] == [bad / ""]
    run_cli("sources", "accept", good.url)
    collection.crawl()
    assert search_urls(collection, "heron") == [good / ""]
    assert not bad.requests
    assert collection.submissions() == []
    with pytest.raises(DewlineError, match="was not submitted"):
        collection.accept("other.example")
    with pytest.raises(UsageError):
        collection.submit("javascript:alert(1)")


def test_submitted_public_name_is_untrusted(open_collection):
    collection = open_collection("[web]\nopen_submission = true")
    collection.add_sources("https://intranet.example/docs/")
    urls = "https://open.example/", "https://intranet.example/admin/", "http://127.0.0.1:9/"
    answers = [collection.submit(url).answer for url in urls]
    assert answers == [Answer.ADDED, Answer.SUBMITTED, Answer.SUBMITTED]
    collection.accept(urls[1])
    assert [source.trusted for source in collection._reader.get_sources()] == [True, False, False]


def test_submissions_are_limited_per_domain(collection):
    collection.create()
    answers = [collection.submit(f"https://{n}.spam.example/").answer for n in range(52)]
    assert answers.count(Answer.THROTTLED) == 2
    assert collection.submit("https://other.example/").ok
