"""Dewline with real neighbours, in a network namespace: nginx, a DNS server and Firefox."""

import json
import socket
import ssl
import subprocess
from contextlib import contextmanager

import trustme
from playwright.sync_api import expect
from support import rerun_in_namespace, wait_until
from web.browsers import click_button, expect_notice, launch_chromium
from web.server import run_server

PROXY_PORT, MARIONETTE_PORT = 8080, 2828
ENTER_KEY = "\ue007"  # WebDriver's code
NGINX_CONFIG = """daemon off; master_process off; user root; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:%d;
        location /find/ {
            proxy_pass %s;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto $scheme;
        }
    }
}"""


@contextmanager
def run_daemon(command, port):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as process:
        try:
            wait_until(is_listening, timeout=90)
            yield
        finally:
            process.terminate()


def test_https_site_is_added_by_name_behind_nginx(request, create_site, data_directory, tmp_path):
    if not rerun_in_namespace(request, "dnsmasq", "nginx", "mount", "chromium"):
        return
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("orchard.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    site = create_site(tls=tls)
    site.add_page("/", "Orchard", "Medlars are bletted in November.")
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", tmp_path / "resolv.conf", "/etc/resolv.conf"], check=True)
    dns = ["dnsmasq", "-d", "-C/dev/null", "-R", "-h", f"--host-record=orchard.test,{site.address}"]
    public_url = f"http://search.localhost:{PROXY_PORT}/find"
    options = "--public-url", public_url, "--ca-bundle", tmp_path / "ca.pem", "--delay", 0

    with run_daemon(dns, 53), run_server(data_directory, *options) as server:
        (tmp_path / "nginx.conf").write_text(NGINX_CONFIG % (PROXY_PORT, server.url))
        nginx = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        with run_daemon(nginx, PROXY_PORT), launch_chromium() as browser:
            page = browser.new_page()
            page.goto(f"{public_url}/admin/sources")
            page.get_by_label("Operator’s token").fill(server.token)
            click_button(page, "Sign in")
            page.get_by_label("Sites or feeds").fill(f"https://orchard.test:{site.port}/")
            click_button(page, "Add and crawl")
            expect_notice(page, "Added 1 source")
            expect(page).to_have_url(f"{public_url}/admin/sources")
            wait_until(lambda: server.search_urls("medlars"))
            page.keyboard.type("/medlars")
            expect(page.locator("[aria-busy]")).to_have_count(0)
            page.get_by_role("option", name="See all results").click()
            expect(page).to_have_url(f"{public_url}/search?q=medlars")


class MarionetteClient:
    """Drives Firefox through its built-in protocol, since Playwright needs a patched build."""

    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._read_message()
        self.send("NewSession")
        self.send("SetTimeouts", implicit=30_000)

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._read_message()
        assert not error, error
        return result and result.get("value")

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def wait_for_load(self, query_string):
        """Wait for the page at `query_string`. A form sent earlier replaces its history entry."""
        condition = f"location.search == '{query_string}' && document.readyState == 'complete'"
        wait_until(lambda: self.evaluate(condition))

    def click(self, selector):
        (element_id,) = self.send("FindElement", using="css selector", value=selector).values()
        self.send("ElementClick", id=element_id)

    def type_keys(self, text):
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])

    def _read_message(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


def test_search_and_dashboard_work_in_firefox(request, open_collection, site, tmp_path):
    if not rerun_in_namespace(request, "firefox-esr"):
        return
    site.add_page("/", "Orchard", "Medlars are bletted in November.")
    (collection := open_collection()).crawl(site.url)
    command = ["env", f"HOME={tmp_path}", "firefox-esr", "--headless", "--marionette"]
    with (
        run_server(collection.data_directory.path, "--no-crawl") as server,
        run_daemon([*command, "--profile", tmp_path], MARIONETTE_PORT),
        socket.create_connection(("127.0.0.1", MARIONETTE_PORT)) as connection,
    ):
        firefox = MarionetteClient(connection)
        firefox.send("Navigate", url=f"{server.url}/admin?token={server.token}")
        firefox.click("a[href='/admin/hosts']")
        firefox.click("button[aria-label^=Pause]")
        wait_until(lambda: collection.hosts()[0].paused)

        firefox.send("Navigate", url=server.url)
        firefox.type_keys("medlars")
        widget = "document.querySelector('dewline-search').shadowRoot"
        wait_until(lambda: "Orchard" in firefox.evaluate(f"{widget}.textContent"))
        firefox.type_keys(ENTER_KEY)
        firefox.wait_for_load("?q=medlars")
        firefox.click("option[value=news]")
        firefox.wait_for_load("?q=medlars&categories=news")
        firefox.send("Back")
        firefox.wait_for_load("?q=medlars")
        wait_until(lambda: firefox.evaluate("document.forms.search.categories.value") == "")
