"""Records that other crawlers write and that must not replace a page's text."""

import os
import threading
import uuid

import pytest
from support import build_html, search_urls

URL = "https://a.example/article"
HTML = build_html("Article", f"Angelica {'grows tall ' * 100} beside the lovage").encode()


def encode_record(record_type, block, day=1, url=URL, **fields):
    fields = {"Record-ID": f"<{uuid.uuid4().urn}>"} | fields
    lines = "".join(f"WARC-{name}: {value}\r\n" for name, value in fields.items())
    head = (
        f"WARC/1.1\r\nWARC-Type: {record_type}\r\nWARC-Target-URI: {url}\r\n{lines}"
        f"WARC-Date: 2026-03-{day:02}T12:00:00Z\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def encode_response(body=HTML, status="200 OK", header="Content-Type: text/html", **options):
    block = f"HTTP/1.1 {status}\r\n{header}\r\n\r\n".encode() + body
    return encode_record("response", block, **options)


def encode_request(request_line, header="Host: a.example", **options):
    return encode_record("request", f"{request_line}\r\n{header}\r\n\r\n".encode(), **options)


ID, REFERENCE = {"Record-ID": "<urn:x:1>"}, {"Concurrent-To": "<urn:x:1>"}
SEE_OTHER = {"body": b"", "status": "303 See Other", "header": "Location: /thanks", "day": 2}
LATER_RECORDS = {
    "truncated": encode_response(HTML[:200], day=2, Truncated="length"),
    "post, request first": encode_request("POST /article HTTP/1.1", day=2, **ID)
    + encode_response(**SEE_OTHER, **REFERENCE),
    "post, response first": encode_response(**SEE_OTHER, **ID)
    + encode_request("POST /article HTTP/1.1", day=2, **REFERENCE),
    "head, unlinked": encode_request("HEAD /article HTTP/1.1", day=2) + encode_response(b"", day=2),
    "range": encode_response(HTML[:200], "206 Partial Content", day=2),
    "not modified": encode_response(b"", "304 Not Modified", day=2),
    "large video": encode_response(
        bytes(600_000), header="Content-Type: video/mp4", url=f"{URL}/v"
    ),
}


@pytest.fixture
def import_records(open_collection, tmp_path):
    def run(*records):
        collection = open_collection('[limits]\nbody = "500KB"')
        (tmp_path / "in.warc").write_bytes(b"".join(records))
        assert collection.import_(tmp_path / "in.warc").problems == []
        return collection

    return run


@pytest.mark.parametrize("name", LATER_RECORDS)
def test_complete_capture_survives(import_records, name):
    collection = import_records(LATER_RECORDS[name], encode_response())

    assert search_urls(collection, "lovage") == [URL]
    assert len(collection.versions(URL)) == 1


def test_truncated_capture_is_used_when_there_is_no_other(import_records):
    assert search_urls(import_records(LATER_RECORDS["truncated"]), "angelica") == [URL]


def test_interim_responses_are_skipped(import_records):
    interim = (
        "103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK"
    )

    assert search_urls(import_records(encode_response(status=interim)), "lovage") == [URL]


def test_response_to_authorized_request_is_private(import_records):
    request = encode_request("GET /article HTTP/1.1", "Authorization: Basic eDp5", **REFERENCE)

    collection = import_records(encode_response(**ID), request)

    assert search_urls(collection, "lovage") == [URL]
    assert search_urls(collection, "lovage", private=False) == []


def test_warc_is_read_from_pipe(collection, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[encode_response()], daemon=True).start()

    assert collection.import_(pipe).pages == 1
