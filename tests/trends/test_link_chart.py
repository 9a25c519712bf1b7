"""The link charts, computed from imported posts."""

import pytest

import dewline

STORY, OTHER = "https://paper.example/story", "https://paper.example/other"


def test_links_rank_by_owner_count_with_time_decay(corpus):
    corpus.add_posts("abc", STORY)
    corpus.add_posts("de", OTHER)
    corpus.add_posts("fghi", "https://old.example/x", days=4)
    corpus.add_posts("jklmn", "https://older.example/x", days=8)

    assert corpus.get_votes() == [(STORY, 3), (OTHER, 2), ("https://old.example/x", 4)]
    assert ("https://older.example/x", 5) in corpus.get_votes(window="30d")


@pytest.mark.parametrize(("shills", "lone"), [(6, [(OTHER, 1)]), (20, [])])
def test_subdomains_of_one_domain_have_at_most_one_vote(corpus, shills, lone):
    corpus.add_posts([f"shill{n}.spam.example" for n in range(shills)], OTHER)
    corpus.add_posts("abcde", STORY, days=6)

    assert corpus.get_votes() == [(STORY, 5), *lone]


def test_platform_tenants_vote_separately(corpus):
    corpus.add_posts(
        ["ann.substack.com", "bob.substack.com", "medium.com/@cat", "medium.com/@dan"], STORY
    )

    assert corpus.get_votes() == [(STORY, 4)]


def test_adding_tenants_as_sources_later_splits_their_votes(corpus):
    corpus.add_posts(["ann.host.example", "bob.host.example"], STORY)
    assert corpus.get_votes() == [(STORY, 1)]

    corpus.collection.add_sources(["https://ann.host.example/", "https://bob.host.example/"])
    corpus.add_post("unrelated")

    assert corpus.get_votes() == [(STORY, 2)]


def test_sitewide_link_is_a_blogroll(corpus):
    for number in range(1000):
        corpus.add_post("abcd"[number % 4], OTHER, days=number / 1000)
    corpus.add_posts("vwxyz", STORY, days=5)

    assert corpus.get_votes() == [(STORY, 5)]


def test_repeated_citation_neither_adds_nor_refreshes_vote(corpus):
    corpus.add_posts("ab", OTHER, days=10)
    corpus.add_posts("ab", OTHER, STORY)
    corpus.add_posts("ab", STORY)

    assert corpus.get_votes() == [(STORY, 2)]


def test_navigation_sharing_and_self_links_do_not_vote(corpus):
    for blog in "ab":
        corpus.add_post(
            blog,
            html=f"""<html><body><nav><a href="https://ring.example/">Webring</a></nav>
            <article><p>{corpus.generate_text(40)}. Read <a href="{STORY}">the story</a>, and
            <a href="https://shop.{blog}.example/mug">my mug</a>, and not
            <a rel="nofollow" href="{OTHER}">that</a>.
            <a href="https://twitter.com/intent/tweet?text=hi">Tweet</a></p></article></body></html>""",
        )

    assert corpus.get_votes() == [(STORY, 2)]


def test_a_republished_chart_does_not_vote(corpus):
    charting = [f"https://paper.example/{n}" for n in range(6)]
    for link in charting:
        corpus.add_posts("ab", link, days=1)
    corpus.add_posts("uvwxy", *charting)
    corpus.add_post("z", *charting[:3], title="Today's Top 40")

    assert sorted(corpus.get_votes()) == [(link, 2) for link in charting]


def test_url_variants_are_one_target(corpus):
    corpus.add_post("a", STORY)
    corpus.add_post("b", f"{STORY}?utm_source=feed#top")
    corpus.add_post("c", "http://www.paper.example/story/?ref=c.example")
    corpus.add_post("d", STORY)

    assert corpus.get_votes() == [(STORY, 4)]


def test_entry_quotes_its_citers_and_is_titled_by_their_anchor_text(corpus):
    html = f"""<p>Nothing here. Then I read <a href="{STORY}">the owl story</a> twice! More.</p>"""
    post = corpus.add_post("d", html=html)

    [story] = corpus.get_items()

    assert story.title == "the owl story"
    assert [(citer.url, citer.owner, citer.quote) for citer in story.citers] == [
        (post, "d.example", "Then I read the owl story twice!")
    ]


def test_entry_has_series_and_movement(corpus):
    corpus.add_posts("ab", OTHER, days=1.5)
    corpus.add_post("c", STORY, days=1.5)
    corpus.add_post("d", STORY)
    corpus.add_posts("ef", "https://new.example/x", days=0.8)

    items = corpus.get_items()

    assert items[0].series[-3:] == [0, 1, 1]
    assert [(item.previous_rank, item.movement) for item in items] == [
        (2, 1),
        (None, None),
        (1, -2),
    ]


def test_quotes_honour_snippet_directives(corpus):
    sentence = f'A long sentence about <a href="{STORY}">owls</a> and their many habits.'
    robots = '<html><head><meta name="robots" content="{}"></head><body><p>{} {}</p></body></html>'
    corpus.add_post("a", html=robots.format("nosnippet", sentence, corpus.generate_text()))
    corpus.add_post(
        "b", html=robots.format("max-snippet:10", sentence, corpus.generate_text().title())
    )
    corpus.add_post("c", html=f"<p><span data-nosnippet>{sentence}</span> Open words.</p>")

    quotes = {citer.owner: citer.quote for citer in corpus.get_items()[0].citers}

    assert quotes == {"a.example": "", "b.example": "A long se…", "c.example": ""}


def test_news_and_posts_charts_filter_by_target_kind(corpus):
    article = corpus.add_post("daily", kind="news", title="Owls return", days=1)
    essay = corpus.add_post("essays", kind="blog", title="On owls", days=1)
    corpus.add_posts("ab", article, essay, "https://tool.example/")

    assert [item.title for item in corpus.get_items("news")] == ["Owls return"]
    assert [item.title for item in corpus.get_items("posts")] == ["On owls"]
    assert len(corpus.get_items("links")) == 3


def test_past_chart_ignores_later_data(corpus):
    corpus.add_posts("ab", STORY, "https://c.example/", days=10, text="owl")
    corpus.add_posts("cde", OTHER, days=9, text="owl")
    names, then = ("links", "words", "blogs"), corpus.format_days_ago(8)
    before = [corpus.get_chart(name, at=then) for name in names]
    assert all(chart.items for chart in before)

    for _ in range(12):
        corpus.add_posts("abfgh", STORY, "https://d.example/", days=7, text="owl")
    corpus.add_post("paper", url=STORY, title="Written later", days=1)

    assert [corpus.get_chart(name, at=then) for name in names] == before


def test_current_chart_matches_full_recount(corpus):
    for number in range(300):
        corpus.add_post(
            f"blog{number % 37}", f"https://t.example/{number**2 % 83}", days=number / 33
        )

    def summarize(items):
        return [(item.url, item.sources, item.previous_rank) for item in items]

    assert summarize(corpus.get_items(limit=5)) == summarize(
        corpus.get_items(limit=5, at=corpus.format_days_ago(0))
    )


def test_chart_filters_by_query_or_tag(corpus):
    corpus.collection.add_sources(["https://a.example/", "https://c.example/"], tags="birds")
    corpus.add_posts("ab", STORY, text="owls")
    corpus.add_posts("acd", OTHER, text="trains")

    assert corpus.get_votes(query="owls") == [(STORY, 2)]
    assert corpus.get_votes(tag="birds") == [(OTHER, 2), (STORY, 1)]
    assert "No source has the tag" in corpus.get_chart(tag="fish").hint


def test_blocked_sites_are_removed_as_citers_and_targets(corpus):
    corpus.add_posts("abc", STORY, "https://bad.example/x")
    corpus.import_posts()

    corpus.collection.block("a.example")
    corpus.collection.block("bad.example")

    assert corpus.get_votes() == [(STORY, 2)]


def test_private_pages_are_hidden_from_anonymous_readers(open_collection, corpus):
    corpus.collection = open_collection('[site."secret.example"]\nusername = "me"\n')
    memo = corpus.add_post("secret", STORY, OTHER, "https://a.example/", text="merger", days=1)
    corpus.add_posts("ab", STORY, memo, text="merger")

    assert {url for url, _ in corpus.get_votes()} == {STORY, OTHER, memo, "https://a.example/"}
    assert corpus.get_votes(private=False) == [(STORY, 2)]
    assert corpus.get_items("words")
    assert not corpus.get_items("words", private=False)
    assert not corpus.get_items("blogs", private=False)


def test_empty_chart_has_hint(corpus):
    corpus.add_posts("ab", STORY, days=40)

    assert "--window" in corpus.get_chart().hint
    assert "wishlists" in corpus.get_chart("wishlist").hint
    assert corpus.get_chart(window="60d").hint is None


@pytest.mark.parametrize(
    "wrong", [{"chart": "songs"}, {"window": 0}, {"limit": 0}, {"limit": 10**6}, {"by": "age"}]
)
def test_invalid_options_are_rejected(corpus, wrong):
    corpus.collection.create()

    with pytest.raises(dewline.UsageError):
        corpus.collection.trends(**wrong)


@pytest.mark.parametrize(
    "variants",
    [
        ["amazon.com/dp/0262033844?tag=ann-20", "www.amazon.com/Algorithms/dp/0262033844/ref=sr_1"],
        ["eve.substack.com/p/dew?r=1a2b", "eve.substack.com/p/dew?r=3c4d&showWelcomeOnShare=true"],
        ["paper.example/story?CMP=share_btn", "paper.example/story?unlocked_article_code=1.x"],
    ],
)
def test_affiliate_and_share_links_are_one_target(corpus, variants):
    for blog, variant in zip("ab", variants, strict=True):
        corpus.add_post(blog, f"https://{variant}")

    assert [votes for _, votes in corpus.get_votes()] == [2]


def test_target_moves_to_the_news_chart_when_its_page_arrives(corpus):
    url = "https://paper.example/eruption"
    corpus.add_posts("ab", url)
    assert corpus.get_votes("news") == []

    corpus.add_post("paper", url=url, kind="news")

    assert corpus.get_votes("news") == [(url, 2)]
