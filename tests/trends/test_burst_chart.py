"""Word bursts."""

import random

import pytest

BLOGS = "abcdefghijkl"


@pytest.fixture
def baseline_corpus(corpus):
    """Twelve blogs with a post every other day for a month."""
    for days in range(0, 32, 2):
        corpus.add_posts(BLOGS, days=days + 0.5)
    return corpus


def test_no_bursts_without_rate_change(baseline_corpus):
    chart = baseline_corpus.get_chart("words")

    assert chart.items == []
    assert "three independent" in chart.hint


def test_co_occurring_terms_form_one_entry(baseline_corpus):
    posts = [
        baseline_corpus.add_post(
            blog,
            text=f"Mount Zorblax {baseline_corpus.generate_text(2)} eruption",
            title=f"Ash at {blog}",
        )
        for blog in "abcde"
    ]
    baseline_corpus.add_posts("ghij", text="quokka")

    volcano, quokka = baseline_corpus.get_items("words")

    assert {"mount zorblax", "zorblax", "eruption"} <= set(volcano.words)
    assert "Mount Zorblax" in volcano.title
    assert sorted(volcano.sources) == posts
    assert volcano.examples[0].title.startswith("Ash at")
    assert volcano.series[-3:] == [0, 0, 5]
    assert (quokka.words, quokka.movement) == (["quokka"], None)


def test_repetition_by_one_owner_is_not_a_burst(baseline_corpus):
    baseline_corpus.add_posts("a" * 30, text="zorblax zorblax")
    baseline_corpus.add_posts([f"shill{n}.spam.example" for n in range(20)], text="quokka")

    assert baseline_corpus.get_items("words") == []


def test_copies_of_a_syndicated_story_count_once(baseline_corpus):
    story = " ".join(f"wire{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(120))
    baseline_corpus.add_posts(BLOGS, text=story)

    assert baseline_corpus.get_items("words") == []


def test_weekday_names_do_not_burst_in_any_language(corpus):
    finnish = [
        "maanantai",
        "tiistai",
        "keskiviikko",
        "torstai",
        "perjantai",
        "lauantai",
        "sunnuntai",
    ]
    for days in range(29):
        corpus.add_posts(BLOGS, days=days + 0.1, text=finnish[days % 7])

    assert corpus.get_items("words", window="1d") == []
    assert corpus.get_items("words") == []


@pytest.mark.parametrize(
    ("alphabet", "space", "news"),
    [
        ("天气很好今我们去公园散步吃饭学习工作", "", "火山爆发"),
        ("のはがをにでとも今日雨本読山川", "", "オリンピック"),
        ("가나다라마바사아자차", "", "올림픽"),
        (["дом", "сад", "кот", "лес", "река", "хлеб", "окно", "стол"], " ", "извержение"),
        (["घर", "पानी", "किताब", "सड़क", "रात", "दिन", "बाज़ार"], " ", "ज्वालामुखी"),
    ],
)
def test_bursts_are_found_in_any_script(corpus, alphabet, space, news):
    rng = random.Random(2)

    def write_post(blog, days, middle=""):
        around = [space.join(rng.choices(alphabet, k=12)) for _ in range(2)]
        corpus.add_post(
            blog, days=days, title="", html=f"<p>{(space + middle + space).join(around)}</p>"
        )

    for days in range(0, 30, 2):
        for blog in BLOGS[:8]:
            write_post(blog, days + 0.5)
    for blog in BLOGS[:6]:
        write_post(blog, 0.1, news)

    assert corpus.get_items("words")[0].words[0] == news


def test_blogs_and_news_have_their_own_charts(baseline_corpus):
    baseline_corpus.add_posts("abcd", text="zorblax", kind="blog")
    for days in range(0, 30, 2):
        baseline_corpus.add_posts(
            ["times", "herald", "star"], days=days, text="" if days else "quokka", kind="news"
        )

    assert [item.words for item in baseline_corpus.get_items("words")] == [["zorblax"]]
    assert [item.words[0] for item in baseline_corpus.get_items("news-words")] == ["quokka"]


def test_bursts_are_detected_without_baseline(corpus):
    corpus.add_post("a", html="<p>The comet was visible from the garden on Monday</p>")
    corpus.add_post("b", html="<p>On Monday we saw the comet</p>")
    corpus.add_post("c", html="<p>Monday was cloudy, so the comet hid</p>")

    assert [item.words for item in corpus.get_items("words")] == [["comet"]]


def test_blocked_site_is_excluded_immediately(baseline_corpus):
    baseline_corpus.add_posts("abc", text="zorblax")
    assert baseline_corpus.get_items("words")

    baseline_corpus.collection.block("a.example")

    assert baseline_corpus.get_items("words") == []


def test_new_phrase_bursts_in_a_small_collection(corpus):
    for number, paper in enumerate("abcd"):
        corpus.add_post(paper, days=5 + number, kind="news")
        corpus.add_post(paper, text="Comet Halloway", kind="news")

    assert corpus.get_items("news-words")[0].words[0] == "comet halloway"


def test_own_headlines_of_syndicated_articles_count(baseline_corpus):
    report = " ".join(f"wire{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(120))
    for blog, title in zip("abc", ["Zorblax", "Zorblax erupts", "Zorblax wakes"], strict=True):
        baseline_corpus.add_post(blog, text=report, title=title)

    assert [item.words for item in baseline_corpus.get_items("words")] == [["zorblax"]]


def test_window_without_a_past_warns_and_omits_evenly_used_words(corpus):
    for days in range(25):
        corpus.add_post(BLOGS[days % 12], days=days, text="Compare")
    corpus.add_posts("abcde", text="Zorblax")

    chart = corpus.get_chart("words", window="30d")

    assert [item.words for item in chart.items] == [["zorblax"]]
    assert "past is too short" in chart.hint
