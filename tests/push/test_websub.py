"""WebSub against the real `dewline serve`, with a hub of the test's own."""

import hmac
import time
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from push.helpers import Blog, run_server
from support import Reply, search_urls, wait_until


@pytest.fixture
def subscription(open_collection, data_directory, site, create_site):
    """A search-only server that has sent one subscription request, through a redirect."""
    collection, hub = open_collection("allow_private = true"), create_site()
    hub.routes["/old"] = Reply(status=308, headers={"Location": "/hub"})
    hub.add_response("/hub", status=202)
    blog = Blog(site, head=f'<atom:link rel="hub" href="{hub / "old"}"/>')

    def get_forms():
        return [dict(parse_qsl(r.body.decode())) for r in hub.requests if r.path == "/hub"]

    with run_server(data_directory, site / "feed", "--search-only") as server:
        [form] = wait_until(get_forms)
        callback = urlsplit(form["hub.callback"]).path

        def verify(**changes):
            query = form | {"hub.challenge": "<b>42"} | {f"hub.{k}": v for k, v in changes.items()}
            return server.send_request(callback, **query)

        def deliver(body=b"<feed/>", secret=form["hub.secret"]):
            signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
            return server.send_request(callback, body, {"X-Hub-Signature": f"sha256={signature}"})[
                0
            ]

        yield SimpleNamespace(
            collection=collection, blog=blog, get_forms=get_forms, verify=verify, deliver=deliver
        )


def test_only_requested_subscription_is_confirmed_and_then_renewed(subscription, site):
    assert subscription.verify(topic=site / "other")[0] == 404
    assert subscription.verify(mode="unsubscribe")[0] == 404

    assert subscription.verify(lease_seconds=4) == (200, "<b>42")

    wait_until(lambda: len(subscription.get_forms()) == 2)


def test_signed_delivery_of_any_size_triggers_fetch_while_feed_is_followed(subscription, site):
    subscription.blog.post("heron")
    assert subscription.deliver(secret="a guess") == 202
    time.sleep(0.5)
    assert site.paths.count("/feed") == 1

    assert subscription.deliver(b"<feed/>".ljust(5_000_000)) == 202
    wait_until(lambda: search_urls(subscription.collection, "heron"))

    subscription.collection.remove_sources(site / "feed")
    assert subscription.deliver() == 410
