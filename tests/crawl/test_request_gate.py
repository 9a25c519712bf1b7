"""Addresses, credentials, TLS, proxies and limits."""

import gzip
import shutil
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest
import trustme
from support import (
    Reply,
    build_html,
    build_rss,
    rerun_in_namespace,
    search_urls,
    skip_unless,
    wait_until,
)

from dewline.politeness.address_policy import check_ip_address


@pytest.mark.parametrize(
    ("address", "allowed_by_default", "named"),
    [
        ("8.8.8.8", True, True),
        ("2606:4700::1", True, True),
        ("127.0.0.1", False, True),
        ("0.0.0.0", False, True),
        ("10.1.2.3", False, True),
        ("100.64.0.1", False, True),
        ("::1", False, True),
        ("fd00::1", False, True),
        ("::ffff:192.168.0.1", False, True),
        ("64:ff9b::a00:1", False, True),
        ("2002:7f00:1::", False, True),
        ("169.254.1.1", False, False),
        ("::ffff:169.254.1.1", False, False),
        ("fe80::1", False, False),
    ],
)
def test_ip_address_policy(address, allowed_by_default, named):
    assert (
        check_ip_address(address, is_source_host=False, allow_private=False) is None
    ) is allowed_by_default
    assert (check_ip_address(address, is_source_host=True, allow_private=False) is None) is named
    assert check_ip_address(address, is_source_host=False, allow_private=True) is None


def test_private_host_is_not_requested_unless_it_is_a_source(create_site, collection):
    site, private_site = create_site(), create_site()
    neighbour = create_site(site.address)
    by_name = create_site("127.0.0.1")
    private_urls = [
        private_site / "a.pdf",
        neighbour / "b.pdf",
        f"http://localhost:{by_name.port}/c.pdf",
    ]
    site.set_robots_txt(f"Sitemap: {private_site / 'map.xml'}")
    site.add_page("/", "Home", links=[*private_urls, "/hop.pdf"])
    site.add_redirect("/hop.pdf", private_site / "d.pdf")
    site.add_response(
        "/feed",
        build_rss([{"link": private_site / "post"}], home=private_site.url),
        type="text/xml",
    )
    moved = site.add_redirect("/moved/", private_site.url)

    collection.crawl([site.url, site / "feed", moved])

    assert private_site.paths == neighbour.paths == by_name.paths == []
    assert "private address" in collection.explain(private_urls[0]).reason

    collection.crawl(recheck=True, allow_private=True)
    assert "/a.pdf" in private_site.paths and "/c.pdf" in by_name.paths


def test_credentials_are_sent_only_to_their_host(create_site, open_collection, data_directory):
    credentialed_site, other = create_site(), create_site()
    credentialed_site.add_page(
        "/", "Payroll", links=["/out"], headers={"Set-Cookie": "id=cookiesecret"}
    )
    credentialed_site.add_redirect("/out", other.add_page("/landing", "Landing"))
    site = f'[site."{credentialed_site.host}"]\n'
    site += 'username = "me"\npassword = "pw"\nheaders.X-Key = "keysecret"'
    collection = open_collection(site)

    collection.crawl([credentialed_site.url, other.add_page("/", "Other")])

    assert {
        (r.headers["Authorization"], r.headers["X-Key"]) for r in credentialed_site.requests
    } == {("Basic bWU6cHc=", "keysecret")}
    assert not any(r.headers["Authorization"] or r.headers["X-Key"] for r in other.requests)
    archive = b"".join(
        gzip.decompress(path.read_bytes()) for path in (data_directory / "warc").iterdir()
    )
    assert b"Payroll" in archive and b"secret" not in archive and b"bWU6cHc" not in archive
    assert search_urls(collection, "payroll") and not search_urls(
        collection, "payroll", private=False
    )


def test_tls_certificate_is_verified(create_site, collection, tmp_path):
    def serving(certificate):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate.configure_cert(context)
        return create_site("127.0.0.1", tls=context)

    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    good = serving(authority.issue_cert("localhost"))
    misnamed = serving(authority.issue_cert("other.test"))
    unchained = authority.create_child_ca().issue_cert("localhost")
    broken = serving(
        trustme.LeafCert(
            unchained.private_key_pem.bytes(), unchained.cert_chain_pems[0].bytes(), []
        )
    )
    good.add_page("/", "Tarragon")
    urls = [f"https://localhost:{site.port}/" for site in (good, misnamed, broken)]

    collection.crawl(urls, ca_bundle=str(tmp_path / "ca.pem"))

    assert search_urls(collection, "tarragon") == urls[:1]
    assert "no alternative certificate subject name matches" in collection.explain(urls[1]).reason
    assert "issuer" in collection.explain(urls[2]).reason
    assert misnamed.paths == broken.paths == []


def test_requests_use_the_proxy(create_site, collection):
    proxy, site = create_site(), create_site()
    proxy.routes[site / ""] = Reply(build_html("Chervil"))

    collection.crawl(site.url, proxy=f"http://user:pw@{proxy.host}")

    assert search_urls(collection, "chervil") == [site / ""] and site.paths == []
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic dXNlcjpwdw=="


def test_hostnames_are_resolved_once_and_checked(request, create_site, collection, tmp_path):
    if not rerun_in_namespace(request, "dnsmasq", "nft", "mount"):
        return
    site, private_site = create_site(), create_site()
    records = [f"orchard.test,{site.address},::1", f"sneaky.test,{private_site.address}"]
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", tmp_path / "resolv.conf", "/etc/resolv.conf"], check=True)
    drop_ipv6 = "table ip6 t { chain c { type filter hook input priority 0; policy drop; }; }"
    subprocess.run(["nft", drop_ipv6], check=True)
    log = tmp_path / "dns.log"
    options = ["-d", "-C/dev/null", "-R", "-h", "-q", "--local=/test/", f"--log-facility={log}"]
    url = f"http://orchard.test:{site.port}/"
    site.add_page("/", "Home", links=["/a", "/b", f"http://sneaky.test:{private_site.port}/x.pdf"])
    site.add_page("/a", "Marjoram")
    command = ["dnsmasq", *options, *(f"--host-record={record}" for record in records)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", 53)) == 0)
            summary = collection.crawl([url, "http://absent.test/"])
        finally:
            server.terminate()

    assert search_urls(collection, "marjoram") == [f"{url}a"] and private_site.paths == []
    assert Path(log).read_text().count("query[A] orchard.test") == 1
    assert "not found in DNS" in summary.problems[0]


def test_invalid_responses_fail_with_a_reason(create_site, open_collection):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"

    def respond_slowly(_):
        yield head + b"\r\n"
        for _ in range(100):
            time.sleep(0.1)
            yield b"x"

    def respond_endlessly(_):
        yield head + b"\r\n"
        yield from [b"x" * 65536] * 1000

    def respond_compressed(body):
        return Reply(body, headers={"Content-Encoding": "gzip"})

    cases = {
        "time limit": respond_slowly,
        "larger than": respond_endlessly,
        "the limit of 2,000,000": respond_compressed(gzip.compress(bytes(50_000_000))),
        "gzip body is cut short": respond_compressed(
            gzip.compress(build_html("Cut").encode())[:-20]
        ),
        "body was cut short": lambda _: iter([head + b"Content-Length: 9999\r\n\r\nshort"]),
        "not valid HTTP": lambda _: iter([b"\x1b[31m nonsense\r\n\r\n"]),
        "nest": Reply("<div>" * 100_000),
        "links": Reply("".join(f'<a href="/{n}">x</a>' for n in range(20_000))),
    }
    sites = {reason: create_site() for reason in cases}
    for reason, site in sites.items():
        site.routes["/"] = cases[reason]
    valid_site = create_site()
    valid_site.set_robots_txt("User-agent: *\nDisallow: /no\n" + "# padding\n" * 500_000)
    valid_site.add_page(
        "/", "Borage", links=["/no", "/" + "x" * 3000], headers={"X-Long": "y" * 9000}
    )
    collection = open_collection('[limits]\nbody = "2MB"\ntimeout = 2')

    collection.crawl([valid_site.url, *(site.url for site in sites.values())])

    for reason, site in sites.items():
        verdict = collection.explain(site.url)
        assert verdict.state == "failed" and reason in verdict.reason
    assert search_urls(collection, "borage") and valid_site.page_paths == ["/"]
    assert "longer than" in collection.explain(valid_site / ("x" * 3000)).reason


def test_frameset_does_not_publish_a_private_page(create_site, open_collection):
    credentialed_site, public_site = create_site(), create_site()
    public_site.add_response(
        "/",
        f'<title>Lure</title><frameset><frame src="{credentialed_site.add_page("/", "Salaries")}">',
    )
    collection = open_collection(f'[site."{credentialed_site.host}"]\nusername = "me"')

    collection.crawl([credentialed_site.url, public_site.url])

    assert search_urls(collection, "salaries") == [credentialed_site / ""]
    assert search_urls(collection, "salaries", private=False) == []


def test_ca_without_key_usage_extension_is_trusted(create_site, collection, tmp_path):
    skip_unless(shutil.which("openssl"), "openssl is not installed")
    script = """key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=Test
        openssl req $key -keyout site.key -out site.csr -subj /CN=localhost
        echo subjectAltName=DNS:localhost > extensions
        openssl x509 -req -in site.csr -CA ca.pem -CAkey ca.key -extfile extensions -out site.pem"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "site.pem", tmp_path / "site.key")
    site = create_site("127.0.0.1", tls=context)
    site.add_page("/", "Lovage")

    collection.crawl(f"https://localhost:{site.port}/", ca_bundle=str(tmp_path / "ca.pem"))

    assert search_urls(collection, "lovage")


def test_proxy_407_for_robots_txt_allows_nothing(create_site, collection):
    proxy, site = create_site(), create_site()
    proxy.add_response(site / "robots.txt", status=407)

    summary = collection.crawl(site.url, proxy=f"http://{proxy.host}")

    assert set(proxy.paths) == {site / "robots.txt"}
    assert "407" in summary.problems[0]
