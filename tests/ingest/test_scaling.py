"""The work of the write path is linear in the number of pages and sources."""

from support import Reply, build_rss

from dewline.model.sources import SourceRequest

PAGE_COUNT = 200


def test_duplicates_become_distinct_with_linear_writes(crawl):
    texts = crawl.add_articles(PAGE_COUNT, word_count=10)
    routes = dict(crawl.routes)
    for path in texts.keys() - {"/"}:
        crawl.add_page(path, "Coming soon", "This chapter is being written.")
    crawl.run()
    crawl.routes, change_count = routes, crawl.database.db.total_changes

    crawl.run(recheck=True)

    assert crawl.get_indexed_texts() == texts
    assert crawl.database.db.total_changes - change_count < 20 * PAGE_COUNT


def test_first_fetch_of_feeds_does_not_reload_all_sources(crawl):
    urls = [f"https://blog{index}.example/feed" for index in range(20)]
    crawl.session.sources.add_sources([SourceRequest(url=url) for url in urls])
    crawl.routes["/feed"] = Reply(build_rss([]), type="application/rss+xml")
    statements = []
    crawl.database.db.set_trace_callback(statements.append)

    crawl.run(days=0.01)

    assert (
        sum(source.format == "feed" for source in crawl.session.frontier.scopes.sources.values())
        == 20
    )
    assert [statement for statement in statements if "FROM sources" in statement] == []
