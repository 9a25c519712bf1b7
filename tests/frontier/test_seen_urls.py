from dewline.frontier.seen_urls import SeenUrls


def test_recurring_link_stays_while_one_off_links_are_evicted():
    seen_urls = SeenUrls(generation_size=10)
    seen_urls.add_urls(["/menu"])

    for number in range(100):
        links = ["/menu", f"/{number}"]
        assert seen_urls.filter_unseen(links) == [f"/{number}"]
        seen_urls.add_urls(links)

    assert seen_urls.filter_unseen(["/0", "/99"]) == ["/0"]


def test_url_is_removed_from_both_generations():
    seen_urls = SeenUrls(generation_size=1)
    seen_urls.add_urls(["/a"])
    seen_urls.add_urls(["/a"])

    seen_urls.remove_urls(["/a"])

    assert seen_urls.filter_unseen(["/a"]) == ["/a"]
