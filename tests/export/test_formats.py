"""Export as chunks and as llms.txt, and Markdown without links."""

import json

import pytest

URL = "https://example.org/guide"
SECTIONS = {
    "install": '<h2 id="install">Install</h2><p>Run the <a href="/setup">setup</a> script.</p>',
    "usage": '<h2 id="usage">Usage</h2><p>Start it with one command and then leave it alone.</p>',
}


@pytest.fixture
def import_guide(collection, tmp_path):
    def import_sections(*names):
        html = "<h1>Guide</h1>" + "".join(SECTIONS[name] for name in names)
        (tmp_path / "pages.jsonl").write_text(json.dumps({"url": URL, "html": html}))
        collection.import_(tmp_path / "pages.jsonl")

    import_sections(*SECTIONS)
    return import_sections


def test_chunks_have_a_line_per_section(import_guide, run_cli):
    lines = [json.loads(it) for it in run_cli("export", "--format", "chunks").stdout.splitlines()]

    assert [(line["url"], line["breadcrumbs"]) for line in lines] == [
        (URL, ["Guide"]),
        (f"{URL}#install", ["Guide", "Install"]),
        (f"{URL}#usage", ["Guide", "Usage"]),
    ]
    assert (
        lines[1]["markdown"] == "## Install\n\nRun the [setup](https://example.org/setup) script."
    )


def test_chunk_keeps_its_id_and_hash_when_another_is_removed(import_guide, collection):
    *_, before = collection.export(format="chunks")
    import_guide("usage")
    _, after = collection.export(format="chunks", since=before.cursor)
    assert (after.id, after.hash, after.count) == (before.id, before.hash, 2)


def test_resuming_inside_a_page_repeats_the_whole_page(import_guide, collection):
    chunks = list(collection.export(format="chunks"))
    assert list(collection.export(format="chunks", since=chunks[1].cursor)) == chunks
    assert list(collection.export(format="chunks", since=chunks[2].cursor)) == []


def test_no_links_keeps_the_link_text(import_guide, run_cli):
    line = json.loads(run_cli("export", "--format", "markdown", "--no-links").stdout)
    assert "Run the setup script." in line["text"]


def test_llms_files_are_an_index_and_the_full_text(import_guide, collection, tmp_path):
    collection.export_to(tmp_path, format="llms")

    summary = "Start it with one command and then leave it alone."
    assert (tmp_path / "llms.txt").read_text().endswith(f"\n- [Guide]({URL}): {summary}\n")
    full_text = (tmp_path / "llms-full.txt").read_text()
    assert full_text.startswith(f"# Guide\n\nSource: {URL}\n\n## Install\n")


def test_llms_files_omit_pages_that_refuse_ai_input(site, collection):
    site.add_page("/", "Home", "Open to all", links=["/closed"])
    site.add_page("/closed", "Refused", "Not for models", headers={"Content-Signal": "ai-input=no"})
    collection.crawl(site.url)

    for full in (False, True):
        text = "".join(collection.export_llms(full=full))
        assert "Home" in text and "Refused" not in text
