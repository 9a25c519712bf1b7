"""Staged parsing of a batch of pages."""

from dewline.parse.html import read_html, read_html_in_stages
from dewline.parse.stages import interleave_stages


def test_batch_advances_one_stage_at_a_time():
    calls = []

    def record_stages(name, stage_count):
        for index in range(stage_count):
            calls.append(f"{name}{index}")
            yield
        return name

    results = list(filter(None, interleave_stages([record_stages("a", 3), record_stages("b", 2)])))
    assert calls == ["a0", "b0", "a1", "b1", "a2"]
    assert results == ["b", "a"]


def test_interleaved_pages_equal_pages_parsed_alone():
    pages = [
        (f"<nav><a href=up>Up</a></nav><h1 id=s{n}>Title {n}</h1><p>Text", f"https://a.test/{n}/")
        for n in range(3)
    ]
    documents = filter(None, interleave_stages([read_html_in_stages(*page) for page in pages]))
    assert list(documents) == [read_html(*page) for page in pages]
