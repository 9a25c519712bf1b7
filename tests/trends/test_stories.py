"""Stories, computed from imported articles and posts."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

import dewline
from dewline.trends.stories.identity import StoryIds

ERUPTION = [
    "Mount Zorblax erupts, and ash closes Quellport airport",
    "Quellport evacuated as Zorblax eruption spreads ash",
    "Ash from Zorblax grounds flights at Quellport",
    "Zorblax volcano: Quellport residents flee the ash",
]
MERGER = [
    "Brindle Foods agrees to buy Harrow Dairy",
    "Harrow Dairy shares jump on Brindle takeover",
    "Regulator to review Brindle purchase of Harrow Dairy",
]
UNRELATED = ["A guide to pruning roses", "Chess champion retires", "Why bridges hum in the wind"]


def add_article(corpus, publisher, headline, *links, days=0.5, kind="news", **fields):
    fields = {"html": f"<p>{headline}</p>" + "".join(links), "title": headline} | fields
    return corpus.add_post(publisher, days=days, kind=kind, **fields)


def add_coverage(corpus, name, headlines, days=0.5):
    return [
        add_article(corpus, f"{name}{number}", headline, days=days - number / 100)
        for number, headline in enumerate(headlines)
    ]


def add_comment(corpus, blog, sentence, url, days=0.1):
    html = sentence.replace("{", f'<a href="{url}">').replace("}", "</a>")
    return corpus.add_post(blog, html=f"<p>{html}</p>", title="", kind="blog", days=days)


@pytest.fixture
def pages(corpus):
    """The URLs of two stories, among unrelated articles."""
    add_coverage(corpus, "other", UNRELATED)
    return add_coverage(corpus, "news", ERUPTION), add_coverage(corpus, "trade", MERGER)


def get_pages(corpus, **options):
    return [set(item.pages) for item in corpus.get_items("stories", **options)]


def test_articles_about_one_event_form_one_story(corpus, pages):
    assert get_pages(corpus) == [set(pages[0]), set(pages[1])]


def test_entry_has_lead_coverage_words_and_series(corpus, pages):
    story = corpus.get_items("stories")[0]

    assert (story.title, story.url, story.pages[0]) == (ERUPTION[0], pages[0][0], pages[0][0])
    assert {example.title for example in story.examples} == set(ERUPTION[1:])
    assert set(story.words) == {"zorblax", "quellport", "ash"}
    assert (story.citations, story.series[-2:]) == (4, [0, 4])


def test_recent_story_outranks_larger_old_one(corpus):
    old, new = add_coverage(corpus, "a", ERUPTION, days=2.5), add_coverage(corpus, "b", MERGER)

    assert get_pages(corpus) == [set(new), set(old)]


def test_one_publisher_makes_no_story(corpus):
    for headline in ERUPTION:
        add_article(corpus, "daily", headline)

    assert "two independent" in corpus.get_chart("stories").hint


def test_recurring_feature_is_no_story(corpus):
    for number in range(120):
        headline = f"Firm{number} is hiring a senior backend engineer"
        add_article(corpus, f"firm{number}", headline, days=number / 2)

    assert get_pages(corpus) == []


def test_story_is_withdrawn_when_it_proves_to_be_a_recurring_feature(corpus):
    headlines = [f"Firm{number} is hiring a senior backend engineer" for number in range(120)]
    add_coverage(corpus, "recent", headlines[:4])
    assert get_pages(corpus)

    for number, headline in enumerate(headlines[4:]):
        add_article(corpus, f"firm{number}", headline, days=4 + number / 2)
    corpus.import_posts()
    add_coverage(corpus, "other", UNRELATED)

    assert get_pages(corpus) == []


def test_posts_join_by_link_and_make_the_cited_article_the_lead(corpus, pages):
    cited = pages[0][2]
    posts = [
        add_comment(corpus, "ann", "We were lucky. My cousin is stuck, says {this report}.", cited),
        add_comment(corpus, "bob", "Good photographs in {their piece} today.", cited, days=0.2),
    ]

    story = corpus.get_items("stories")[0]

    assert (story.url, set(story.pages)) == (cited, {*pages[0], *posts})
    assert [citer.quote for citer in story.citers] == [
        "My cousin is stuck, says this report.",
        "Good photographs in their piece today.",
    ]


def test_external_page_leads_the_posts_that_discuss_it(corpus):
    essay = "https://elsewhere.example/essay"
    sentences = ["Read {On Walls} now.", "I dispute {On Walls}.", "Lovely prose {here}."]
    posts = [add_comment(corpus, *pair, essay) for pair in zip("abc", sentences, strict=True)]

    [story] = corpus.get_items("stories")

    assert (story.title, story.pages) == ("On Walls", [essay, *posts])


def test_syndicated_copy_does_not_lead_even_if_cited(corpus):
    report = " ".join(f"{headline}." for headline in ERUPTION * 2)
    copy = add_article(corpus, "local", ERUPTION[0], html=f"<p>{report} (Wire)</p>", days=0.4)
    original = add_article(corpus, "wire", ERUPTION[0], html=f"<p>{report}</p>")
    add_comment(corpus, "ann", "Just saw {this}.", copy)

    [story] = corpus.get_items("stories")

    assert story.url == original
    assert copy in story.pages


def test_id_is_stable_when_pages_join_or_leave_the_window(corpus):
    add_coverage(corpus, "a", ERUPTION[:2], days=2)
    [story] = corpus.get_items("stories")

    add_article(corpus, "early", ERUPTION[2], days=2.5)
    add_coverage(corpus, "b", [f"Update: {headline} again" for headline in ERUPTION])

    assert [item.id for item in corpus.get_items("stories")] == [story.id]
    assert [item.id for item in corpus.get_items("stories", window="1d")] == [story.id]


def test_past_chart_has_no_later_pages(corpus, pages):
    assert set(pages[0][:3]) in get_pages(corpus, at=corpus.format_days_ago(0.475))


def test_query_selects_whole_stories(corpus, pages):
    assert get_pages(corpus, query="regulator") == [set(pages[1])]


def test_tag_selects_pages_of_tagged_sources(corpus, pages):
    corpus.collection.add_sources([f"https://news{n}.example/" for n in (1, 2)], tags="local")

    assert get_pages(corpus, tag="local") == [set(pages[0][1:3])]


def test_private_pages_do_not_reach_anonymous_readers(open_collection, corpus, pages):
    corpus.collection = open_collection('[site."secret.example"]\nusername = "me"\n')
    memo = add_article(corpus, "secret", f"Classified: {ERUPTION[0]}", days=0.9)
    add_comment(corpus, "secret", "Classified remark on {the report}.", pages[0][1])
    add_comment(corpus, "ann", "Do read {this}.", memo)

    assert memo in corpus.get_items("stories")[0].pages
    public = repr(corpus.get_chart("stories", private=False)).lower()
    assert "zorblax" in public
    assert "secret.example" not in public and "classified" not in public


def test_blocked_site_leaves_its_story_immediately(corpus, pages):
    corpus.import_posts()
    corpus.collection.block("news0.example")

    assert set(pages[0][1:]) in get_pages(corpus)


def test_muted_word_hides_stories_and_bursts_until_unmuted(corpus, pages):
    corpus.import_posts()
    corpus.collection.mute("word", "ZORBLAX")

    assert get_pages(corpus) == [set(pages[1])]
    assert "zorblax" not in repr(corpus.get_items("news-words"))
    corpus.collection.unmute("word", "Zorblax")
    assert len(get_pages(corpus)) == 2


def test_muted_site_neither_counts_nor_charts(corpus, pages):
    corpus.add_posts("ab", pages[0][0])
    corpus.import_posts()
    corpus.collection.mute("site", "https://www.news0.example/")

    assert all(pages[0][0] not in story for story in get_pages(corpus))
    assert corpus.get_votes() == []


def test_muted_story_stays_hidden_after_a_rebuild(corpus, pages):
    corpus.collection.mute("story", corpus.get_items("stories")[0].id)
    add_article(corpus, "early", f"{ERUPTION[1]} widely", days=1)
    corpus.import_posts()
    corpus.collection.rebuild()

    assert get_pages(corpus) == [set(pages[1])]


@pytest.mark.parametrize("arguments", [("story", "nonsense"), ("word", " "), ("song", "x")])
def test_invalid_mute_is_rejected(collection, arguments):
    collection.create()

    with pytest.raises(dewline.UsageError):
        collection.mute(*arguments)


def test_cli_prints_and_mutes_a_story(corpus, pages, run_cli):
    story = corpus.get_items("stories")[0]

    assert f"story {story.id}: " in run_cli("trends", "stories").stdout
    assert story.title in run_cli("mute", "story", story.id).stdout
    assert [mute["value"] for mute in run_cli("mute", "--json").json] == [story.id]


def test_stories_are_found_in_scripts_without_spaces(corpus):
    add_coverage(corpus, "other", ["新しい図書館が駅前に完成", "将棋名人戦、挑戦者が先勝"])
    headlines = ["桜島が噴火、鹿児島空港で欠航相次ぐ", "鹿児島空港が閉鎖　桜島の噴火で降灰"]
    eruption = add_coverage(corpus, "news", headlines)

    assert get_pages(corpus) == [set(eruption)]


def test_readers_do_not_cluster_recent_pages(monkeypatch, corpus, pages):
    corpus.import_posts()
    monkeypatch.setattr("dewline.trends.stories.detection.detect_stories", None)

    assert get_pages(corpus, query="regulator") == [set(pages[1])]
    assert len(get_pages(corpus, at=corpus.format_days_ago(0.1), window="30d")) == 2


def test_readers_do_not_cluster_busy_days_of_an_archive(monkeypatch, corpus):
    monkeypatch.setattr("dewline.trends.stories.membership._MIN_BUSY_DAY_SIZE", 0)
    eruption = add_coverage(corpus, "news", ERUPTION, days=100.5)
    corpus.import_posts()
    monkeypatch.setattr("dewline.trends.stories.detection.detect_stories", None)

    assert get_pages(corpus, at=corpus.format_days_ago(100)) == [set(eruption)]


def test_quiet_days_of_an_archive_have_stories(corpus):
    eruption = add_coverage(corpus, "news", ERUPTION, days=100.5)
    merger = add_coverage(corpus, "trade", MERGER, days=100.5)

    assert get_pages(corpus, at=corpus.format_days_ago(100)) == [set(eruption), set(merger)]
    assert get_pages(corpus, at=corpus.format_days_ago(100), query="dairy") == [set(merger)]


def test_long_window_ranks_stored_and_older_stories_together(corpus):
    old, new = add_coverage(corpus, "a", ERUPTION, days=25), add_coverage(corpus, "b", MERGER)

    assert get_pages(corpus, window="30d") == [set(new), set(old)]


def test_id_survives_a_rebuild_after_an_earlier_page_has_joined(corpus, pages):
    ids = [item.id for item in corpus.get_items("stories")]
    add_article(corpus, "early", f"{ERUPTION[1]} widely", days=1)
    corpus.import_posts()

    corpus.collection.rebuild()

    assert [item.id for item in corpus.get_items("stories")] == ids


def test_new_page_finds_its_story_among_more_pages_than_fit_the_context(monkeypatch, corpus, pages):
    for number in range(30):
        corpus.add_post(f"blog{number}", days=0.1)
    corpus.import_posts()
    monkeypatch.setattr("dewline.trends.stories.context._MAX_CONTEXT_SIZE", 6)

    late = add_article(corpus, "late", "Quellport counts the cost of Zorblax ash", days=0)
    assert {*pages[0], late} in get_pages(corpus)

    comment = add_comment(corpus, "ann", "Good photographs in {their piece}.", pages[1][0])
    assert {*pages[1], comment} in get_pages(corpus)


def test_partial_context_does_not_split_a_story(monkeypatch, corpus):
    roundup = "https://elsewhere.example/roundup"
    posts = [
        add_article(corpus, f"blog{number}", headline, f'<a href="{roundup}">Via</a>', kind="blog")
        for number, headline in enumerate(ERUPTION + MERGER)
    ]
    add_coverage(corpus, "other", UNRELATED)
    assert get_pages(corpus) == [{roundup, *posts}]
    monkeypatch.setattr("dewline.trends.stories.context._MAX_CONTEXT_SIZE", 8)
    monkeypatch.setattr("dewline.trends.stories.clustering._LINK_WEIGHT", 0)

    late = add_article(corpus, "late", f"{MERGER[0]} today", days=0, kind="blog")

    assert get_pages(corpus) == [{roundup, *posts, late}]


def test_stored_story_gains_a_page_even_if_its_sample_is_no_event(monkeypatch, corpus, pages):
    corpus.import_posts()
    monkeypatch.setattr("dewline.trends.stories.context._MAX_CONTEXT_SIZE", 6)
    monkeypatch.setattr("dewline.trends.stories.significance._MARGIN", 1000)

    late = add_article(corpus, "late", "Quellport counts the cost of Zorblax ash", days=0)

    assert {*pages[0], late} in get_pages(corpus)


def test_sampled_cluster_keeps_the_id_of_the_story_that_it_contains():
    story_ids = ["contained"] * 10 + ["overlapping"] * 100
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE story_pages (page, story, is_public DEFAULT 1)")
        db.executemany("INSERT INTO story_pages (page, story) VALUES (?, ?)", enumerate(story_ids))
        view = SimpleNamespace(db=db, private=False)
        stored_ids = StoryIds(view, list(range(110)), is_complete=False)

    assert stored_ids.choose_id(list(range(40))) == "contained"
    assert stored_ids.choose_id(list(range(10, 40))) == "overlapping"


def test_private_page_does_not_make_a_public_story(open_collection, corpus):
    corpus.collection = open_collection('[site."secret.example"]\nusername = "me"\n')
    articles = add_coverage(corpus, "news", UNRELATED[:2])
    links = [f'<a href="{url}">source</a>' for url in articles]
    for number in range(3):
        add_article(corpus, "secret", f"{' '.join(UNRELATED[:2])} {number}", *links)

    assert set(articles) < get_pages(corpus)[0]
    assert get_pages(corpus, private=False) == []


@pytest.fixture
def cached_pages(monkeypatch, corpus, pages):
    """The same stories, in a collection that is treated as large."""
    monkeypatch.setattr("dewline.trends.charts.cache._MIN_PAGES", 1)
    return pages


def test_cached_stories_gain_a_new_page(corpus, cached_pages):
    corpus.import_posts()

    late = add_article(corpus, "late", "Quellport counts the cost of Zorblax ash", days=0)

    assert {*cached_pages[0], late} in get_pages(corpus)


def test_cached_stories_hide_private_pages(open_collection, corpus, cached_pages):
    corpus.collection = open_collection('[site."secret.example"]\nusername = "me"\n')
    memo = add_article(corpus, "secret", f"Classified: {ERUPTION[0]}")

    assert {*cached_pages[0], memo} in get_pages(corpus)
    assert set(cached_pages[0]) in get_pages(corpus, private=False)
