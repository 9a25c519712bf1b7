"""Forward-confirmed reverse DNS, which sites use to verify a crawler's identity."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

from msgspec import Struct

from dewline.errors import UsageError
from dewline.urls.normalize import get_hostname, is_ip_address, parse_user_url


class BotCheck(Struct):
    address: str
    domain: str | None
    verified: bool
    name: str | None  # The PTR name of the address.
    reason: str


def verify_bot(address: str, domain: str | None) -> BotCheck:
    """Check that `address` has a PTR name, in `domain` if given, that resolves back to it."""
    ip = parse_ip_address(address)
    domain = None if domain is None else _parse_domain(domain)

    def make_result(name: str | None, reason: str, *, verified: bool = False) -> BotCheck:
        return BotCheck(str(ip), domain, verified, name, reason)

    try:
        primary_name, aliases, _ = socket.gethostbyaddr(str(ip))
    except OSError, UnicodeError:
        return make_result(None, f"{ip} has no PTR record")
    names = [name.lower().rstrip(".") for name in (primary_name, *aliases)]
    names = [name for name in names if not is_ip_address(name)]
    matching_names = [name for name in names if domain is None or f".{name}".endswith(f".{domain}")]
    if not matching_names:
        return make_result(
            primary_name, f"{ip} is named {primary_name}, which is not in {domain or 'any domain'}"
        )
    for name in matching_names:
        if ip in _resolve_name(name):
            return make_result(
                name, f"{ip} is named {name}, which resolves back to it", verified=True
            )
    return make_result(
        matching_names[0],
        f"{ip} is named {matching_names[0]}, but that name does not resolve back to it",
    )


def parse_ip_address(text: str) -> IPv4Address | IPv6Address:
    try:
        ip = ip_address(text.strip().strip("[]").partition("%")[0])
    except ValueError:
        raise UsageError(f"{text[:80]!r} is not an IP address") from None
    return (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip


def _parse_domain(text: str) -> str:
    try:
        domain = get_hostname(parse_user_url(text.strip().lstrip("*.").rstrip(".")))
    except UsageError:
        domain = ""
    if not domain or is_ip_address(domain):
        raise UsageError(f"{text[:80]!r} is not a domain; write it like example.org")
    return domain


def _resolve_name(name: str) -> set[IPv4Address | IPv6Address]:
    try:
        entries = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        return set()
    return {parse_ip_address(str(entry[4][0])) for entry in entries}
