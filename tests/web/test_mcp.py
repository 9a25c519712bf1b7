import asyncio
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client, StdioServerParameters


def run_mcp_session(data, call_tools, *options):
    words = ["-m", "dewline", "mcp", "--data", str(data), *options]
    command = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))

    async def run_conversation():
        async with Client(command) as client:
            await call_tools(client)

    with ThreadPoolExecutor(1) as thread:  # Playwright may have a loop on this one
        thread.submit(asyncio.run, run_conversation()).result()


def test_official_client_calls_every_tool(sample_collection):
    ferry = sample_collection.town / "ferry"

    async def call_tools(client):
        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == {
            "context",
            "search",
            "read",
            "sources",
            "changes",
            "trends",
            "citations",
        }
        assert all(tool.annotations.read_only_hint for tool in tools)

        assert (await call("search", query="when is the ferry"))["results"][0]["url"] == ferry
        assert "leaves at noon" in (await call("context", query="ferry"))["passages"][0]["markdown"]
        assert (await call("read", url=ferry, outline=True))["url"] == ferry
        sites = [entry["site"] for entry in (await call("sources"))["sites"]]
        assert (await call("search", query=f"site:{sites[0]}"))["total"]
        assert not any(site in sample_collection.intranet.url for site in sites)
        whole = await call("read", url=ferry)
        assert "leaves at noon" in whole["markdown"]
        first = await call("read", url=ferry, length=20)
        rest = await call("read", url=ferry, start=first["next"])
        assert (first["markdown"] + rest["markdown"], rest["next"]) == (whole["markdown"], None)

        edits = (await call("changes", since="1d"))["changes"]
        assert {"url": ferry, "added": "noon", "removed": "dawn"}.items() <= next(
            edit for edit in edits if edit["url"] == ferry
        ).items()
        assert (await call("trends"))["items"][0]["url"] == sample_collection.town / "tricks"
        assert (await call("citations", target=sample_collection.town / "tricks"))["sites"] == 3

        refused = await client.call_tool("read", {"url": sample_collection.town / "poems"})
        assert "ai-input=no" in refused.content[0].text
        assert not (await call("search", query="payroll"))["results"]
        missing = await client.call_tool("read", {"url": sample_collection.intranet.url})
        assert missing.is_error
        assert "No copy of" in missing.content[0].text

    run_mcp_session(sample_collection.data, call_tools, "--public")


def test_no_tool_returns_text_of_page_that_refuses_ai_input(site, collection, data_directory):
    refusal = {"Content-Signal": "ai-input=no"}
    site.add_page("/", "Home", links=["/allowed", "/refused"])
    for text in ("is planned", "has been cancelled"):
        site.add_page("/allowed", "Marigold", f"The marigold harvest {text}")
        link = '<a href="/allowed">zanzibar</a>'
        site.add_page("/refused", "Zanzibar", f"The harvest {text} in {link}", headers=refusal)
        collection.crawl(site.url, recheck=True)

    async def call_tools(client):
        for tool, arguments in [
            ("search", {"query": "harvest"}),
            ("search", {"query": "planned", "archive": True}),
            ("changes", {}),
            ("citations", {"target": site / "allowed"}),
        ]:
            result = str((await client.call_tool(tool, arguments)).structured_content)
            assert site / "refused" in result and "zanzibar" not in result.lower()
            assert "marigold" in result.lower() or tool == "citations"

    run_mcp_session(data_directory, call_tools)


@pytest.mark.parametrize(("is_allowed", "expected_count"), [(True, 1), (False, 0)])
def test_chart_omits_entry_whose_sources_all_refuse_ai_input(
    collection, data_directory, tmp_path, is_allowed, expected_count
):
    post = {"published": "2026-03-01", "kind": "blog", "links": ["https://cited.example/"]}
    post["usage"] = {"ai-input": is_allowed}
    posts = [post | {"url": f"https://{name}.example/", "text": name} for name in "abc"]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    collection.import_(tmp_path / "posts.jsonl")

    async def call_tools(client):
        result = await client.call_tool("trends", {"chart": "links", "at": "2026-03-02"})
        assert len(result.structured_content["items"]) == expected_count

    run_mcp_session(data_directory, call_tools)


def test_stories_chart_has_lead_and_pages(collection, data_directory, tmp_path):
    headlines = ["Zorblax erupts, ash closes Quellport", "Quellport flees the ash of Zorblax"]
    articles = [
        {"url": f"https://paper{number}.example/eruption", "title": text, "text": text}
        for number, text in enumerate(headlines)
    ]
    (tmp_path / "news.jsonl").write_text("\n".join(map(json.dumps, articles)))
    collection.import_(tmp_path / "news.jsonl")

    async def call_tools(client):
        result = await client.call_tool("trends", {"chart": "stories"})
        [story] = result.structured_content["items"]
        assert story["title"] in headlines
        assert set(story["pages"]) == {article["url"] for article in articles}

    run_mcp_session(data_directory, call_tools)
