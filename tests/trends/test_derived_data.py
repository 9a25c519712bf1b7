"""The trends database is derived data: it can be deleted, rebuilt and cached."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dewline.trends.models import CHARTS

STORY = "https://paper.example/news/story"


@pytest.fixture
def populated_corpus(corpus):
    corpus.add_posts("abc", STORY, "https://d.example/posts/1", text="zorblax", days=1)
    corpus.import_posts()
    corpus.add_posts("cd", "https://imdb.com/title/tt1/", "https://a.example/", days=2)
    corpus.import_posts()
    return corpus


def get_all_charts(corpus):
    return [corpus.get_chart(name, at=corpus.format_days_ago(0)) for name in CHARTS]


def test_rebuild_gives_identical_charts(populated_corpus):
    before = get_all_charts(populated_corpus)

    populated_corpus.collection.rebuild()

    assert all(chart.items for chart in before)
    assert get_all_charts(populated_corpus) == before


@pytest.mark.parametrize("damage", ["delete", "garble", "garble inside", "run ahead"])
def test_missing_or_corrupt_database_is_rebuilt(populated_corpus, data_directory, damage):
    file, before = data_directory / "derived" / "trends" / "trends.db", populated_corpus.get_votes()
    populated_corpus.collection.close()
    if damage == "delete":
        file.unlink()
    elif damage == "run ahead":
        with closing(sqlite3.connect(file)) as db, db:
            db.execute("UPDATE meta SET value = 1000000 WHERE name = 'cursor'")
    else:
        content = file.read_bytes()
        intact_bytes = 0 if damage == "garble" else 3 * 8192
        file.write_bytes(content[:intact_bytes] + b"x" * (len(content) - intact_bytes))

    populated_corpus.add_post("e")

    assert populated_corpus.get_votes() == before


def test_cached_charts_honour_blocks(corpus):
    for number in range(2100):
        corpus.add_post(f"blog{number % 50}", days=number / 70)
    corpus.add_posts("abcd", text="zorblax")
    assert corpus.get_items("words")[0].citations == 4

    corpus.collection.block("a.example")

    assert corpus.get_items("words")[0].citations == 3


def test_link_chart_measures_movement_from_cached_ranks(monkeypatch, corpus):
    monkeypatch.setattr("dewline.trends.charts.cache._MIN_PAGES", 1)
    corpus.add_posts("ab", STORY, days=2)
    corpus.import_posts()

    corpus.add_posts("cde", "https://paper.example/news/other")

    assert [item.previous_rank for item in corpus.get_items("links")] == [None, 1]


def test_consumer_does_not_import_numpy():
    code = "import sys, dewline.trends.update.consumer; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_cli_prints_quotes_without_control_characters(populated_corpus, run_cli):
    populated_corpus.add_post(
        "e", html=f'<p>Red \x1b[31m alert for <a href="{STORY}">owls</a>.</p>'
    )
    populated_corpus.import_posts()

    text = run_cli("trends", "news").stdout

    assert "4 sources" in text and "alert for owls." in text and "\x1b" not in text


def test_cli_prints_one_blog_as_json(populated_corpus, run_cli):
    assert run_cli("trends", "blogs", "d.example", "--json").json["citations"] == 3


def test_cli_rejects_an_invalid_time(populated_corpus, run_cli):
    assert "teatime" in run_cli("trends", "--at", "teatime", code=2).stderr
