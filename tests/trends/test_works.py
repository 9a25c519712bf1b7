"""Books, video and music across shops."""

import pytest

from dewline.trends.works import extract_work_id

DUNE = "isbn:9780441013593"
ALBUM = "release-group/f5093c06-23e3-404f-aeaa-40f72885ee3a"


@pytest.mark.parametrize(
    ("url", "work"),
    [
        ("https://www.amazon.co.uk/Dune-Frank-Herbert/dp/0441013597/ref=sr_1?tag=me", DUNE),
        ("https://bookshop.org/a/1/9780441013593", DUNE),
        ("https://shop.example/find?isbn=0-441-01359-7", DUNE),
        ("https://openlibrary.org/isbn/080442957X", "isbn:9780804429573"),
        ("https://smile.amazon.com/gp/product/B00B7NPRY8", "asin:B00B7NPRY8"),
        ("https://m.imdb.com/de/title/tt0087182/reviews", "imdb:tt0087182"),
        ("https://openlibrary.org/works/OL893415W/Dune", "openlibrary:OL893415W"),
        (f"https://musicbrainz.org/{ALBUM}", f"musicbrainz:{ALBUM}"),
        ("https://shop.example/9780441013594", None),
        ("https://forum.example/thread/0441013597", None),
        ("https://notimdb.com/title/tt0087182", None),
    ],
)
def test_work_id_is_extracted_from_url(url, work):
    assert extract_work_id(url) == work


def test_links_to_different_shops_merge_into_one_work(corpus):
    corpus.add_post(
        "a", html='<p>Buy <a rel="sponsored" href="https://amazon.com/dp/0441013597">Dune</a></p>'
    )
    corpus.add_post("b", "https://bookshop.org/p/books/dune/1?ean=9780441013593")
    book = '{"@type": "Book", "name": "Dune", "isbn": "0-441-01359-7"}'
    script = f'<script type="application/ld+json">{book}</script>'
    corpus.add_post("c", html=f"<html><head>{script}</head><body><p>A review</p></body></html>")
    corpus.add_posts("de", "https://www.imdb.com/title/tt0087182/")

    assert [(item.id, item.citations) for item in corpus.get_items("wishlist")] == [
        (DUNE, 3),
        ("imdb:tt0087182", 2),
    ]
    assert corpus.get_items("wishlist")[0].title == "Dune"
