"""Synchronizing another system, or a directory, with the collection."""

import json
import os
import random
import shutil

import pytest
from support import build_html, start_dewline

import dewline
from dewline.export.directory import MANIFEST_NAME, build_file_name

NOT_STORED = r"No .* is stored"


@pytest.fixture
def import_pages(collection, tmp_path):
    """Return a function that imports a mapping of URL to text."""

    def import_texts(pages, into=collection):
        lines = (
            json.dumps({"url": url, "title": "A page", "text": text}) for url, text in pages.items()
        )
        (tmp_path / "pages.jsonl").write_text("\n".join(lines))
        assert not into.import_(tmp_path / "pages.jsonl").failed

    return import_texts


def apply_lines(replica, lines):
    cursor = None
    for line in lines:
        replica.pop(line.url, None)
        if not line.deleted:
            replica[line.url] = line.text
        cursor = line.cursor
    return cursor


def list_files(directory):
    return {p for p in directory.rglob("*") if p.is_file() and p.name != MANIFEST_NAME}


def export_json_lines(run_cli, *arguments):
    return [json.loads(line) for line in run_cli("export", *arguments).stdout.splitlines()]


def test_line_has_text_aliases_usage_and_dates(site, collection, run_cli):
    site.add_page("/", "Home", links=["/pears", "/old", "/missing"])
    signal = {"Content-Signal": "ai-train=no"}
    pears = site.add_page("/pears", "Pears", "Pears ripen in October", headers=signal)
    old = site.add_redirect("/old", "/pears")
    collection.crawl(site.url)

    lines = export_json_lines(run_cli)

    [line] = [line for line in lines if line["url"] == pears]
    assert len(lines) == 2
    assert (line["title"], line["text"]) == ("Pears", "Pears ripen in October")
    assert (line["aliases"], line["usage"]) == ([old], {"ai-train": False})
    assert {"language", "kind", "published", "fetched", "changed"} < line.keys()


def test_export_since_the_last_cursor_is_empty(collection, import_pages):
    import_pages({"http://localhost/a": "apples", "http://localhost/b": "beans"})

    assert list(collection.export(since=apply_lines({}, collection.export()))) == []


def test_export_since_a_cursor_has_edits_and_deletions(site, collection, run_cli):
    site.add_page("/", "Home", links=["/pears", "/plums"])
    pears = site.add_page("/pears", "Pears", "Pears ripen in October")
    plums = site.add_page("/plums", "Plums", "Damsons make good jam")
    collection.crawl(site.url)
    cursor = apply_lines({}, collection.export())
    site.add_page("/pears", "Pears", "Pears should be picked while they are hard")
    site.add_response("/plums", status=410)
    collection.crawl(recheck=True)

    lines = export_json_lines(run_cli, "--since", cursor)

    assert {line["url"]: line.get("text") or line["deleted"] for line in lines} == {
        pears: "Pears should be picked while they are hard",
        plums: True,
    }


def test_full_export_has_no_deletions(collection, import_pages):
    import_pages({"http://localhost/a": "apples", "http://localhost/b": "beans"})
    collection.block("http://localhost/b")

    assert [line.url for line in collection.export()] == ["http://localhost/a"]


def test_interrupted_consumer_converges_while_pages_change(collection, import_pages, monkeypatch):
    monkeypatch.setattr("dewline.export.stream._BATCH_SIZE", 4)
    rng, replica, cursor = random.Random(1), {}, None
    urls = [f"http://localhost/{n}/" for n in range(30)]
    import_pages({url: f"first words of {url}" for url in urls})

    def iter_lines_with_concurrent_edits(lines, stop):
        for number, line in zip(range(stop), lines, strict=False):
            yield line
            if number == 2:
                import_pages({url: f"{rng.random()} {url} anew" for url in rng.sample(urls, 4)})
                collection.block(line.url)
                collection.block(rng.choice(urls))

    for stop in (7, 3, 11, 100):
        lines = iter_lines_with_concurrent_edits(collection.export(since=cursor), stop)
        cursor = apply_lines(replica, lines) or cursor
    apply_lines(replica, collection.export(since=cursor))

    assert replica == {line.url: line.text for line in collection.export()}
    assert 20 < len(replica) < 30


@pytest.mark.slow
def test_workers_export_the_same_lines_as_one_process(collection, import_pages, monkeypatch):
    import_pages({f"http://localhost/{n}": f"words of page {n}" for n in range(10)})
    expected = list(collection.export(format="chunks"))
    monkeypatch.setattr("dewline.export.stream._BATCH_SIZE", 3)

    assert len(expected) == 10
    assert list(collection.export(format="chunks")) == expected


@pytest.fixture
def restored_backup(collection, import_pages, tmp_path):
    """Yield a backup, a cursor from before it was made, and a cursor from after."""
    import_pages({"http://localhost/a": "apples"})
    earlier_cursor = apply_lines({}, collection.export())
    collection.backup(tmp_path / "backup")
    import_pages({"http://localhost/b": "beans"})
    with dewline.open(tmp_path / "backup") as restored:
        yield restored, earlier_cursor, apply_lines({}, collection.export())


def test_backup_refuses_a_later_cursor_even_after_more_changes(restored_backup, import_pages):
    restored, _, later_cursor = restored_backup

    with pytest.raises(dewline.DewlineError, match="expired"):
        restored.export(since=later_cursor)
    import_pages({f"http://localhost/{n}": f"page {n}" for n in range(5)}, restored)
    with pytest.raises(dewline.DewlineError, match="expired"):
        restored.export(since=later_cursor)


def test_backup_accepts_an_earlier_cursor(restored_backup, import_pages):
    restored, earlier_cursor, _ = restored_backup
    import_pages({f"http://localhost/{n}": f"page {n}" for n in range(5)}, restored)

    assert len(list(restored.export(since=earlier_cursor))) == 5


def test_cursor_of_another_collection_is_refused(collection, import_pages, tmp_path):
    import_pages({"http://localhost/a": "apples"})
    cursor = apply_lines({}, collection.export())

    with dewline.open(tmp_path / "other") as other:
        import_pages({"http://localhost/a": "apples"}, other)
        with pytest.raises(dewline.DewlineError, match="another collection"):
            other.export(since=cursor)


def test_malformed_cursor_is_refused(import_pages, run_cli):
    import_pages({"http://localhost/a": "apples"})

    assert "not a cursor" in run_cli("export", "--since", "yesterday", code=2).stderr


def crawl_and_export_markdown(collection, url):
    collection.crawl(url)
    return {line.url: line.text for line in collection.export(format="markdown")}[url]


def test_markdown_keeps_the_structure_of_html(site, collection):
    guide = """<h1>Guide</h1><p>Read the <a href="/notes">notes</a> before you begin.</p>
        <h2>Install</h2><pre><code>pip install dew</code></pre>
        <table><tr><th>Key</th><th>Value</th></tr><tr><td>delay</td><td>1s</td></tr></table>"""
    url = site.add_response("/guide", f"<title>Guide</title><main>{guide}</main>")

    markdown = crawl_and_export_markdown(collection, url)

    for part in ("## Install", "```\npip install dew\n```", "| delay | 1s |"):
        assert part in markdown
    assert f"[notes]({site / 'notes'})" in markdown


def test_markdown_source_is_exported_verbatim(site, collection):
    source = "# Notes\n\n* one\n* two\n"
    url = site.add_response("/notes.md", source, type="text/markdown")

    assert crawl_and_export_markdown(collection, url) == source


def test_markdown_escapes_tags_in_plain_text(site, collection):
    url = site.add_response("/a.txt", "Never run <script>this</script>", type="text/plain")

    assert r"\<script>this\</script>" in crawl_and_export_markdown(collection, url)


def test_markdown_of_a_frameset_has_the_text_of_its_frames(site, collection):
    url = site.add_response("/", '<title>Frames</title><frameset><frame src="/f"></frameset>')
    site.add_page("/f", "Frame", "Words inside a frame")

    assert "Words inside a frame" in crawl_and_export_markdown(collection, url)


@pytest.fixture
def exported_file(collection, import_pages, tmp_path):
    """Export one page to the directory `out`, and return its file."""
    import_pages({"http://localhost/a": "apples"})
    collection.export_to(tmp_path / "out")
    [path] = list_files(tmp_path / "out")
    return path


def test_directory_export_writes_a_file_per_page(import_pages, tmp_path, run_cli):
    import_pages({f"http://localhost/{path}": f"about {path}" for path in ("a", "b/c", "b/d")})

    assert run_cli("export", "--to", tmp_path / "out", "--json").json["written"] == 3
    assert len(list_files(tmp_path / "out")) == 3


def test_exported_file_starts_with_front_matter(exported_file):
    assert exported_file.read_text().startswith('---\nurl: "http://localhost/a"\ntitle: "A page"\n')


def test_unchanged_page_is_not_rewritten(exported_file, collection, tmp_path):
    assert collection.export_to(tmp_path / "out").written == 0


def test_edited_page_is_rewritten(exported_file, collection, import_pages, tmp_path):
    import_pages({"http://localhost/a": "now about something else"})

    assert collection.export_to(tmp_path / "out").written == 1
    assert exported_file.read_text().endswith("now about something else\n")


def test_deleted_file_is_restored(exported_file, collection, tmp_path):
    exported_file.unlink()

    assert collection.export_to(tmp_path / "out").written == 1
    assert exported_file.exists()


def test_format_change_replaces_the_files(exported_file, collection, tmp_path):
    collection.export_to(tmp_path / "out", format="text")

    assert list_files(tmp_path / "out") == {exported_file.with_suffix(".txt")}


def test_blocked_pages_are_removed_and_unrelated_files_are_kept(collection, import_pages, tmp_path):
    output_directory = tmp_path / "out"
    import_pages({f"http://localhost/{path}": f"about {path}" for path in ("b/c", "b/d", "x/y")})
    collection.export_to(output_directory)
    user_file = output_directory / "localhost" / "b" / "mine.md"
    user_file.write_text("my own notes")
    collection.block("localhost/b/")
    collection.block("localhost/x/")

    summary = collection.export_to(output_directory)

    assert (summary.written, summary.removed, summary.files) == (0, 3, 0)
    assert list_files(output_directory) == {user_file}
    assert not (output_directory / "localhost" / "x").exists()


def test_directory_accepts_restored_backup_but_not_another_collection(
    collection, import_pages, tmp_path
):
    output_directory = tmp_path / "out"
    import_pages({"http://localhost/a": "apples"})
    shutil.copytree(collection.data_directory.path, tmp_path / "snapshot")
    import_pages({"http://localhost/b": "beans"})
    collection.export_to(output_directory)

    with dewline.open(tmp_path / "snapshot") as restored, dewline.open(tmp_path / "new") as other:
        summary = restored.export_to(output_directory)
        assert (summary.written, summary.removed, summary.files) == (0, 1, 1)
        import_pages({"http://localhost/c": "cherries"}, other)
        with pytest.raises(dewline.DewlineError, match="another collection"):
            other.export_to(output_directory)


def test_file_names_are_safe_and_distinct():
    paths = [
        "",
        "a",
        "A",
        "a/",
        "a.html",
        "a?b=1",
        "%2F..%2F..%2Fetc",
        "con/nul",
        "%00%0A",
        ".git/",
    ]
    paths += ["x" * 1500, "y/" * 700, "%F0%A0%80%80" * 150]
    names = [build_file_name(f"http://[::1]:8000/{path}", "md") for path in paths]

    assert len({name.lower() for name in names}) == len(paths)
    for name in names:
        assert name.isprintable() and not set(name) & set('\\:*?"<>|')
        for part in name.split("/"):
            assert 0 < len(part.encode()) < 255 and part[0] != "." and part not in ("con", "nul")


def crawl_two_versions(collection, site, head=""):
    """Crawl the home page of `site` before and after an edit. Return the cursor between them."""
    site.add_response("/", build_html("Salaries", "Ada earns plenty", head=head))
    collection.crawl(site.url)
    cursor = apply_lines({}, collection.export())
    site.add_response("/", build_html("Salaries", "Ada has been given a rise", head=head))
    collection.crawl(recheck=True)
    return cursor


def test_private_page_is_withheld_from_public_readers(site, open_collection):
    collection, url = open_collection(f'[site."{site.host}"]\nusername = "me"'), site / ""
    cursor = crawl_two_versions(collection, site)
    [change] = collection.changes()

    assert change.url == url and "rise" in collection.read(url).text
    assert list(collection.export(private=False)) == []
    assert list(collection.export(since=cursor, private=False)) == []
    assert collection.changes(private=False) == []
    for read_page in (collection.read, collection.versions, collection.stored_copy):
        with pytest.raises(dewline.DewlineError, match=NOT_STORED):
            read_page(url, private=False)
    with pytest.raises(dewline.DewlineError, match=NOT_STORED):
        collection.diff(url, change.version, private=False)


def test_noarchive_page_is_withheld_from_public_readers(site, collection):
    url = site / ""
    crawl_two_versions(collection, site, head='<meta name="robots" content="noarchive">')

    assert [change.url for change in collection.changes()] == [url]
    assert "rise" in collection.read(url).text
    assert list(collection.export(private=False)) == []
    assert collection.changes(private=False) == []
    for read_page in (collection.read, collection.versions):
        with pytest.raises(dewline.DewlineError, match="noarchive"):
            read_page(url, private=False)
    with pytest.raises(dewline.DewlineError, match="noarchive"):
        collection.stored_copy(url)


def test_blocked_page_is_withheld_from_every_reader(site, collection):
    url = site / ""
    crawl_two_versions(collection, site)
    collection.block(url)

    assert list(collection.export()) == []
    assert collection.changes() == []
    for read_page in (collection.read, collection.versions, collection.stored_copy):
        with pytest.raises(dewline.DewlineError, match=NOT_STORED):
            read_page(url)


def test_public_export_has_public_pages(site, collection):
    url = site.add_page("/", "Open", "Open to all")
    collection.crawl(url)

    assert [line.url for line in collection.export(private=False)] == [url]


def test_version_is_read_only_through_its_own_url(site, collection, import_pages):
    crawl_two_versions(collection, site)
    [change] = collection.changes()
    import_pages({"http://localhost/a": "apples"})

    for version in (change.version, 10**30):
        with pytest.raises(dewline.DewlineError, match=NOT_STORED):
            collection.read("http://localhost/a", version=version)


@pytest.mark.parametrize(
    "edited", ["if ripe:\n    pick()\neat()", "if ripe:\n    eat()\n    pick()"]
)
def test_whitespace_only_code_edit_is_exported(site, collection, edited):
    site.add_response("/", "<title>Pears</title><pre>if ripe:\n    pick()\n    eat()</pre>")
    collection.crawl(site.url)
    [before] = collection.export()
    site.add_response("/", f"<title>Pears</title><pre>{edited}</pre>")
    collection.crawl(recheck=True)

    [after] = collection.export(since=before.cursor, format="markdown")
    assert edited in after.text and after.changed == before.changed


def test_names_are_the_same_in_an_ascii_locale(import_pages, collection, data_directory, tmp_path):
    import_pages({"https://example.org/café/thé": "Tea"})
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with start_dewline(
        "export", "--to", tmp_path / "out", "--data", data_directory, env=ascii_only
    ) as export:
        assert export.wait() == 0

    assert collection.export_to(tmp_path / "out").written == 0
