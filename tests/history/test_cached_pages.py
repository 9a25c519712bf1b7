"""Reading stored versions of a page."""

import gzip

import pytest
from support import build_html

import dewline


def test_every_version_is_readable(site, collection, run_cli):
    def publish(text):
        body = build_html("Café", text).encode("latin-1")
        headers = {"Content-Encoding": "gzip"}
        site.add_response(
            "/menu", gzip.compress(body), headers=headers, type="text/html; charset=latin1"
        )
        return body

    site.add_page("/", "Home", links=["/carte"])
    alias, menu = site.add_redirect("/carte", "/menu"), site / "menu"
    first = publish("A crêpe with lemon is our special")
    collection.crawl(site.url)
    assert collection.changes() == []
    publish("A crêpe with honey is our special")
    collection.crawl(recheck=True)

    old, new = collection.versions(alias)
    assert (old.title, old.current, new.current) == ("Café", False, True)
    copy = collection.stored_copy(alias, version=old.id)
    assert (copy.url, copy.body, copy.media_type, copy.charset) == (
        menu, first, "text/html", "latin1"
    )  # fmt: skip
    assert "crêpe with lemon" in collection.read(menu, version=old.id).markdown
    assert "crêpe with honey" in run_cli("read", alias).stdout

    [change] = run_cli("changes", "--since", "1h", "--json").json
    assert (change["url"], change["added"], change["removed"]) == (menu, "honey", "lemon")
    assert collection.changes(since="2999-01-01") == collection.changes(site="example.org") == []
    parts = collection.diff(menu, new.id).parts
    assert "".join(words for mark, words in parts if mark != "added") == (
        "A crêpe with lemon is our special"
    )
    with pytest.raises(dewline.DewlineError, match="before"):
        collection.diff(menu, old.id)

    site.add_response("/menu", status=404)
    collection.crawl(recheck=True)
    last = collection.read(menu)
    assert (last.version, last.current) == (new.id, False)


def test_imported_page_is_readable_and_control_characters_are_removed(
    collection, run_cli, tmp_path
):
    (tmp_path / "in.jsonl").write_text(
        '{"url": "http://localhost/a", "html": "<p>Quiet words</p>"}\n'
        '{"url": "http://localhost/a", "text": "Loud \\u001b[2J noises here"}\n'
    )
    collection.import_(tmp_path / "in.jsonl")

    first, _ = collection.versions("localhost/a")
    assert collection.stored_copy("localhost/a", version=first.id).body == b"<p>Quiet words</p>"
    for output in (run_cli("read", "localhost/a").stdout, run_cli("changes").stdout):
        assert "Loud" in output and "\x1b" not in output
