"""The ranking of blogs, and the owners that it counts."""

from dewline.model.owners import OwnerResolver
from dewline.model.sources import Source


def get_ranking(corpus, **options):
    return [item.id.removesuffix(".example") for item in corpus.get_items("blogs", **options)]


def test_link_from_high_ranked_blog_outweighs_two_from_unranked_blogs(corpus):
    corpus.add_posts("abcdef", "https://star.example/")
    corpus.add_post("star", "https://protege.example/essay", "https://a.example/")
    corpus.add_posts("gh", "https://plain.example/", "https://no-blog.example/")
    corpus.add_posts(["protege", "plain"])

    by_score = get_ranking(corpus, by="score")
    assert get_ranking(corpus, by="citations")[:2] == ["star", "plain"]
    assert by_score[0] == "star"
    assert by_score.index("protege") < by_score.index("plain")


def test_single_blog_has_rank_and_citers(corpus):
    corpus.add_post("star", days=50)
    old = corpus.add_post("a", "https://star.example/1", "https://star.example/2", days=40)
    new = corpus.add_post("b", "https://star.example/1")
    corpus.import_posts()

    star = corpus.collection.blog("star.example")

    assert (star.rank, star.url, star.sources) == (1, "https://star.example/", [new, old])
    assert corpus.collection.blog("star.example", at=corpus.format_days_ago(5)).sources == [old]
    assert corpus.get_items("blogs", window="7d")[0].sources == [new]
    assert corpus.collection.blog("a.example").citations == 0
    assert corpus.collection.blog("nobody.example") is None


def test_only_separately_added_tenants_are_separate_owners():
    owners = OwnerResolver(
        [
            Source(url="https://host.example/@ann"),
            Source(url="https://host.example/@bob"),
            Source(url="https://feeds.example/1", format="feed", home="https://cat.pages.example/"),
            Source(url="https://pinged.pages.example/", trusted=False),
            Source(url="https://manual.example/docs/3.1/"),
            Source(url="https://manual.example/docs/3.2/"),
        ]
    )

    assert owners.get_owner("https://host.example/@ann/1") == "host.example/@ann"
    assert owners.get_owner("https://host.example/@annie") == "host.example"
    assert owners.get_owner("https://cat.pages.example/1") == "cat.pages.example"
    assert owners.get_owner("https://pinged.pages.example/1") == "pages.example"
    assert owners.get_owner("https://manual.example/docs/3.1/a") == "manual.example"


def test_mirror_has_owner_of_original():
    owners = OwnerResolver(mirrors={"copy.example/ann/": "medium.com/@ann/"})

    assert owners.get_owner("http://copy.example/ann/post") == "medium.com/@ann"
    assert owners.get_owner("http://copy.example/own") == "copy.example"
