"""The crawler's public identity: contact page, reverse DNS and request signatures."""

import json
import socket
import subprocess
from base64 import urlsafe_b64decode
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from http_message_signatures import HTTPMessageVerifier, algorithms
from support import rerun_in_namespace, wait_until

import dewline
from dewline.fetch.signing import DIRECTORY_PATH, Signer

ZONE = [
    "--host-record=crawl.example.test,192.0.2.7,2001:db8::7",
    "--host-record=crawl.badexample.test,192.0.2.8",
    "--ptr-record=9.2.0.192.in-addr.arpa,crawl.example.test",
    "--host-record=www.example.test,127.0.0.2",
]
# The example of RFC 8037, with its thumbprint.
SEED = "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A="
KEY_ID = "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"


@contextmanager
def run_dns_server(tmp_path):
    def is_responding():
        with suppress(OSError):
            return socket.gethostbyname("www.example.test")

    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", tmp_path / "resolv.conf", "/etc/resolv.conf"], check=True)
    options = "--no-daemon --no-resolv --no-hosts --conf-file=/dev/null --local=/#/ --bogus-priv"
    with subprocess.Popen(["dnsmasq", *options.split(), *ZONE]) as server:
        try:
            wait_until(is_responding)
            yield
        finally:
            server.kill()


def get_checks_by_name(checkup):
    return {check.name: check for check in checkup.checks}


def test_address_is_verified_by_reverse_and_forward_dns(
    request, create_site, collection, run_cli, tmp_path
):
    if not rerun_in_namespace(request, "dnsmasq", "mount"):
        return
    with run_dns_server(tmp_path):
        assert "Verified" in run_cli("verify-bot", "192.0.2.7", "example.test").stdout
        assert "not in" in run_cli("verify-bot", "192.0.2.8", "example.test", code=1).stdout
        for address in ("2001:DB8:0::7", "::ffff:192.0.2.7"):
            assert collection.verify_bot(address, ".Example.TEST.").verified
        assert "not resolve back" in collection.verify_bot("192.0.2.9", "example.test").reason
        assert "no PTR record" in collection.verify_bot("192.0.2.10", "example.test").reason
        for invalid_arguments in (("example.test", "example.test"), ("192.0.2.7", "")):
            with pytest.raises(dewline.UsageError):
                collection.verify_bot(*invalid_arguments)

        site = create_site("127.0.0.2")
        site.add_page("/bot", "About our crawler")
        contact = f"http://www.example.test:{site.port}/bot"
        assert run_cli("doctor", "--contact", contact, "--address", "192.0.2.7", "--json").json[
            "ok"
        ]
        assert contact in site.requests[0].headers["User-Agent"]
        assert (
            "--address" in get_checks_by_name(collection.doctor(contact=contact))["address"].detail
        )
        assert not collection.doctor(contact=contact, address="192.0.2.9").ok
        elsewhere = get_checks_by_name(collection.doctor(contact=contact, address="192.0.2.8"))
        assert elsewhere["address"].result == "warning"


def test_doctor_reports_each_problem(create_site, open_collection):
    site, unnamed = create_site(), create_site()
    site.add_redirect("/moved", site.add_page("/bot", "About our crawler"))
    site.add_redirect("/away", unnamed.add_page("/", "Not named by the operator"))
    collection = open_collection()

    def check_contact(path):
        return get_checks_by_name(collection.doctor(contact=site / path))["contact"]

    assert "none is set" in get_checks_by_name(collection.doctor())["contact"].detail
    assert check_contact("moved").result == "ok"
    assert "404" in check_contact("missing").detail
    assert "private address" in check_contact("away").detail and unnamed.requests == []

    checkup = open_collection('notify = ["pigeon://hunter2"]\nca_bundle = "/no/such"').doctor()
    details = " ".join(check.detail for check in checkup.checks if check.result == "failed")
    assert (
        not checkup.ok
        and "pigeon" in details
        and "ca_bundle" in details
        and "hunter2" not in details
    )


def test_request_signatures_match_key_directory(site, open_collection, tmp_path):
    key = Ed25519PrivateKey.from_private_bytes(urlsafe_b64decode(SEED))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "key.pem").write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
    collection = open_collection(
        f'signing_key = "{tmp_path}/key.pem"\ncontact = "https://bot.test/about"'
    )
    collection.crawl(site.add_page("/", "Home"))

    body, headers = Signer(collection.settings).build_key_directory("bot.test")

    [jwk] = json.loads(body)["keys"]
    assert jwk["kid"] == KEY_ID and "d" not in jwk
    keys = {KEY_ID: Ed25519PublicKey.from_public_bytes(urlsafe_b64decode(jwk["x"] + "="))}
    verifier = HTTPMessageVerifier(
        signature_algorithm=algorithms.ED25519,
        key_resolver=SimpleNamespace(resolve_public_key=keys.get),
    )
    assert "/robots.txt" in site.paths
    for received in site.requests:
        request = SimpleNamespace(
            method="GET", url=site / received.path, headers=dict(received.headers)
        )
        [signed] = verifier.verify(request)
        assert signed.parameters["tag"] == "web-bot-auth"
        assert signed.covered_components['"@authority"'] == site.host
        assert signed.covered_components['"signature-agent"'] == '"https://bot.test"'
    directory_request = SimpleNamespace(
        method="GET", url=f"https://bot.test{DIRECTORY_PATH}", headers={}
    )
    directory_response = SimpleNamespace(
        status_code=200, url=directory_request.url, headers=headers, request=directory_request
    )
    assert (
        verifier.verify(directory_response)[0].parameters["tag"]
        == "http-message-signatures-directory"
    )


def test_invalid_signing_key_fails_before_any_request(site, open_collection, tmp_path):
    (tmp_path / "key.pem").write_text("not a key")
    for settings, cause in {
        f'signing_key = "{tmp_path}/key.pem"': "needs a contact",
        f'signing_key = "{tmp_path}/key.pem"\ncontact = "https://bot.test/"': "not an Ed25519",
        f'signing_key = "{tmp_path}/none"\ncontact = "https://bot.test/"': "cannot be read",
    }.items():
        with pytest.raises(dewline.DewlineError, match=cause):
            open_collection(settings).crawl(site.url)
    assert site.requests == []
