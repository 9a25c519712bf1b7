"""Pages that no ordinary link names, and links that the scope leaves out."""


def test_translations_and_llms_txt_entries_are_crawled_within_scope(site, collection):
    alternates = "".join(
        f'<link rel="alternate" hreflang="de" href="{href}">' for href in ("de", "/outside")
    )
    site.add_page("/docs/", "Home", links=["/docs/guide"], head=alternates)
    site.add_response(
        "/sitemap.xml",
        f"""<urlset xmlns:xhtml="http://www.w3.org/1999/xhtml"><url><loc>{site / "docs/"}</loc>
        <xhtml:link rel="alternate" hreflang="fr" href="{site / "docs/fr"}"/></url></urlset>""",
        type="application/xml",
    )
    entries = ("docs/unlinked", "docs/guide.md", "docs/notes.md", "outside", "docs/llms-full.txt")
    llms_txt = "# Site\n\n" + "".join(f"- [Page]({entry}): about it\n" for entry in entries)
    site.add_response("/llms.txt", llms_txt, type="text/plain")
    expected = ["/docs/de", "/docs/fr", "/docs/guide", "/docs/notes.md", "/docs/unlinked"]
    for path in expected:
        site.add_page(path, path, f"The text of {path}")

    collection.crawl(site / "docs/")

    assert sorted(site.page_paths) == ["/docs/", *expected]


def test_start_url_whose_links_are_mostly_out_of_scope_gets_a_hint(site, collection):
    links = [f"/guide/{name}" for name in ("soil", "seeds", "water")]
    url = site.add_page("/guide/intro", "Intro", links=[*links, "/about"])

    [hint] = collection.crawl(url).hints

    assert f"start from {site / 'guide/'} or add --scope site" in hint
    assert collection.crawl(site / "guide/").hints == []
