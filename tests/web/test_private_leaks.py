"""No anonymous route shows private text or URLs, however the page became private."""

from datetime import UTC, datetime

from support import build_rss
from web.server import run_server

from dewline.trends.models import CHARTS

SECRET = "zanzibar"


def test_no_public_route_has_private_text_or_url(create_site, open_collection, tmp_path):
    intranet, public, members = create_site(), create_site(), create_site()
    collection = open_collection(f'[site."{intranet.host}"]\nusername = "crawler"')
    home = public.add_page("/", "Payroll office", "The payroll office is open")
    text = f'The payroll of {SECRET}. See <a href="{home}">{SECRET}</a>.'
    signed_url = public.add_page(f"/file?signature={SECRET}", SECRET, text)
    intranet.add_page("/", SECRET, text, links=["/file", "/alias", public / f"missing-{SECRET}"])
    intranet.add_redirect("/file", signed_url, 302)
    intranet.add_redirect("/alias", public.add_redirect(f"/hop-{SECRET}", home), 302)
    letter = members.add_response(f"/{SECRET}", "Members only", 403)
    entry = {"link": letter, "description": text, "pubDate": datetime.now(UTC).isoformat()}
    feed = members.add_response(f"/rss?token={SECRET}", build_rss([entry], title=SECRET))
    (directory := tmp_path.resolve() / SECRET).mkdir()
    (directory / "notes.html").write_text(text)
    collection.crawl([home, intranet.url, feed, directory])
    requests = [(path, {}) for path in ("/", "/bot", "/changes", "/api/status", "/metrics")]
    requests += [(f"{base}/{chart}", {}) for base in ("/trends", "/api/trends") for chart in CHARTS]
    requests += [(path, {"q": "payroll"}) for path in ("/search", "/api/search", "/api/context")]
    for site in (intranet, public, members):
        paths = "/citations", "/api/citations", "/api/explain", "/copy", "/versions", "/api/read"
        requests += [(path, {"url": site / ""}) for path in paths]
        requests += [("/site", {"name": site.host}), ("/api/report", {"site": site.host})]

    with run_server(collection.data_directory.path, "--no-crawl") as server:
        responses = [server.visitor.get(path, params=query) for path, query in requests]
        operator_page = server.operator.get("/search", params={"q": "payroll"}).text

    assert [str(r.url) for r in responses if SECRET in r.text or r.status_code >= 500] == []
    assert SECRET not in str(collection.coverage(private=False))
    assert SECRET in operator_page and 'href="/copy?url=file%3A' in operator_page
