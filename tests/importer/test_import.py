import gzip
import io
import json
import shutil
import subprocess
from datetime import UTC, datetime

from support import build_html, search_urls, start_dewline, wait_until
from warcio.warcwriter import WARCWriter

import dewline

LINES = [
    {
        "url": "https://a.example/1",
        "title": "Juniper",
        "text": "Berries",
        "published": "2020-05-01",
    },
    {"url": "https://b.example/2", "html": build_html("Myrtle"), "links": ["https://a.example/1"]},
]


def write_json_lines(path, lines=LINES, encoding="utf-8"):
    path.write_text("\r\n".join(map(json.dumps, lines)) + "\r\n\r\n", encoding)
    return path


def test_json_lines_import_is_idempotent_and_uses_published_date(collection, tmp_path):
    assert collection.import_(write_json_lines(tmp_path / "a.jsonl")).pages == 2
    assert (
        collection.import_(write_json_lines(tmp_path / "b.jsonl", encoding="utf-16")).unchanged == 2
    )

    assert search_urls(collection, "myrtle") == ["https://b.example/2"]
    juniper = collection.explain("a.example/1")
    assert juniper.first_seen == datetime(2020, 5, 1, tzinfo=UTC) and juniper.next_visit is None

    collection.import_(write_json_lines(tmp_path / "c.jsonl", [LINES[0] | {"text": "Berries 2"}]))
    assert search_urls(collection, '"berries 2"') == ["https://a.example/1"]


def test_repeated_import_completes_indexing(collection, tmp_path):
    collection.import_(write_json_lines(tmp_path / "a.jsonl"))
    shutil.rmtree(collection.data_directory.derived)

    assert collection.import_(tmp_path / "a.jsonl").unchanged == 2

    assert search_urls(collection, "myrtle") == ["https://b.example/2"]


def test_imported_html_fragment_is_all_main_content(collection, tmp_path):
    line = {"url": "https://a.example/", "html": "<p>Sow in May.</p><aside>Mind the frost</aside>"}
    collection.import_(write_json_lines(tmp_path / "a.jsonl", [line]))

    copy = collection.read("a.example")

    assert "Mind the frost" in copy.text and "Mind the frost" in copy.markdown


def test_invalid_lines_are_reported_and_valid_lines_imported(run_cli, tmp_path):
    path = tmp_path / "mixed.jsonl.gz"
    good = json.dumps(LINES[0]).encode()
    path.write_bytes(gzip.compress(b'{"url": 5}\n' + good + b'\nnot json\n{"url": "caf\xe9"}\n'))

    result = run_cli("import", path, "--json", code=1)

    assert (result.json["pages"], result.json["failed"]) == (1, 3)
    assert "line 1:" in result.stderr and "line 4: it is not UTF-8" in result.stderr
    assert "no such file" in run_cli("import", tmp_path / "absent", code=1).stderr


def test_own_warc_files_import_completely(site, collection, data_directory, tmp_path):
    site.add_page("/", "Home", "Angelica grows tall", links=["/old"])
    site.add_redirect("/old", site.add_page("/new", "Comfrey"))
    collection.crawl(site.url)
    collection.import_(write_json_lines(tmp_path / "a.jsonl"))

    with dewline.open(tmp_path / "copy") as copy:
        assert copy.import_((data_directory / "warc").iterdir()).failed == 0

        assert copy.status().indexed == collection.status().indexed == 4
        assert copy.explain(site / "old").indexed_as == site / "new"


def test_foreign_warc_with_chunked_and_unordered_records(collection, tmp_path):
    def write_capture(writer, date, text):
        body = build_html("Herbs", text).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"
        block = head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        record = writer.create_warc_record(
            "https://a.example/",
            "response",
            io.BytesIO(block),
            len(block),
            warc_headers_dict={"WARC-Date": date},
        )
        writer.write_record(record)

    with (tmp_path / "old.warc").open("wb") as file:
        writer = WARCWriter(file, gzip=False)
        write_capture(writer, "2021-01-01T00:00:00Z", "Now it is savory")
        write_capture(writer, "2019-01-01T00:00:00Z", "Once it was tansy")

    assert collection.import_(tmp_path / "old.warc").pages == 2

    assert search_urls(collection, "savory") and not search_urls(collection, "tansy")
    assert search_urls(collection, "tansy", archive=True)


def test_import_works_while_crawler_runs(site, collection, data_directory, tmp_path):
    site.add_page("/", "Slow", wait=25)
    with start_dewline("crawl", site.url, "--data", data_directory, stderr=subprocess.DEVNULL):
        wait_until(lambda: "/" in site.paths)

        assert collection.import_(write_json_lines(tmp_path / "a.jsonl")).pages == 2
        assert wait_until(lambda: search_urls(collection, "juniper"))


def test_import_of_several_batches_keeps_file_order(monkeypatch, collection, tmp_path):
    monkeypatch.setattr("dewline.importer.files.BATCH_SIZE", 2)
    versions = [LINES[0] | {"text": f"Berries of batch{number}"} for number in range(7)]
    path = write_json_lines(tmp_path / "a.jsonl", [*versions, {"url": "nonsense"}, LINES[1]])

    result = collection.import_(path)

    assert [problem.split(": ")[1] for problem in result.problems] == ["line 8"]
    assert search_urls(collection, "batch6") == ["https://a.example/1"]
    assert search_urls(collection, "myrtle") == ["https://b.example/2"]
