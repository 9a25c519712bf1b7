"""Checks the crawler's public identity (contact page and reverse DNS) and its settings."""

import asyncio
import socket
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dewline.alerts.channels import validate_channel
from dewline.diagnostics.reverse_dns import parse_ip_address, verify_bot
from dewline.errors import DewlineError
from dewline.fetch.client import FetchError, HttpClient
from dewline.fetch.dns import Resolver
from dewline.fetch.identity import build_user_agent
from dewline.fetch.validation import validate_settings
from dewline.model.messages import FetchRequest, Lease
from dewline.model.settings import Settings
from dewline.model.states import Role
from dewline.model.units import HOUR, format_duration
from dewline.politeness.address_policy import check_ip_address
from dewline.store.data_directory import DataDirectory
from dewline.store.warc.object_store import ObjectStore
from dewline.urls.normalize import (
    get_hostname,
    get_registered_domain,
    normalize_url,
    parse_user_url,
)


class Check(Struct):
    name: str
    result: Literal["ok", "warning", "failed"]
    detail: str


class Checkup(Struct):
    ok: bool  # True if no check failed.
    user_agent: str
    checks: list[Check]


def run_checks(
    data_directory: DataDirectory, settings: Settings, address: str | None, domain: str | None
) -> Checkup:
    address = None if address is None else str(parse_ip_address(address))
    checks = list(_check_settings(data_directory, settings))
    if not checks:
        checks.append(Check("settings", "ok", "no problems found"))
    with ThreadPoolExecutor(1) as executor:  # the caller's thread may have an event loop already
        contact, contact_addresses = executor.submit(asyncio.run, _check_contact(settings)).result()
    checks += [contact, _check_address(settings, address, domain, contact_addresses)]
    return Checkup(
        all(check.result != "failed" for check in checks), build_user_agent(settings), checks
    )


async def _check_contact(settings: Settings) -> tuple[Check, list[str]]:
    """Return the result of fetching the contact page, and the IP addresses of its host."""
    if not settings.contact:
        advice = "none is set, so site owners cannot tell who is crawling; set `contact` to a page"
        return Check("contact", "failed", advice), []
    addresses: list[str] = []
    try:
        url = parse_user_url(settings.contact)
        addresses = await Resolver().resolve(get_hostname(url))
        final_url = await _fetch_contact_page(settings, url)
    except (DewlineError, FetchError, OSError) as error:
        return Check("contact", "failed", f"{settings.contact}: {error}"), addresses
    return Check("contact", "ok", f"{final_url} is reachable"), addresses


async def _fetch_contact_page(settings: Settings, contact: str) -> str:
    """Follow redirects from `contact`, whose host alone may be private. Return the final URL."""
    client, url = HttpClient(replace(settings, signing_key=None)), contact
    try:
        for _ in range(settings.limits.redirects + 1):
            lease = Lease(0, await _resolve_allowed_addresses(settings, url, contact), [], {})
            response = await client.fetch(
                FetchRequest(0, url, Role.FILE), lease, lambda _: (0, True)
            )
            if 200 <= response.status < 300:
                return url
            is_redirect = 300 <= response.status < 400
            if not (is_redirect and (target := normalize_url(response.location or "", url))):
                raise DewlineError(f"HTTP {response.status}")
            url = target
    finally:
        await client.close()
    raise DewlineError(f"it redirects more than {settings.limits.redirects} times")


async def _resolve_allowed_addresses(settings: Settings, url: str, contact: str) -> list[str]:
    host = get_hostname(url)
    addresses = await Resolver().resolve(host)
    if not (addresses or settings.proxy):
        raise DewlineError(f"{host} does not resolve")
    for address in addresses:
        is_source_host = host == get_hostname(contact)
        if error_message := check_ip_address(
            address, is_source_host=is_source_host, allow_private=settings.allow_private
        ):
            raise DewlineError(error_message)
    return addresses


def _check_address(
    settings: Settings, public_address: str | None, domain: str | None, peers: list[str]
) -> Check:
    address = public_address or (
        None if settings.proxy else next(_get_local_addresses(peers), None)
    )
    if address is None:
        advice = "the address that sites see cannot be found from here; give it with --address"
        return Check("address", "warning", advice)
    bot_check = verify_bot(address, domain)
    if not (public_address or parse_ip_address(address).is_global):
        advice = f"{address} is private; behind NAT, give the address that sites see with --address"
        return Check("address", "warning", f"{advice} ({bot_check.reason})")
    if not (bot_check.verified and bot_check.name):
        advice = "ask your provider for a PTR record whose name resolves to this address"
        return Check("address", "failed", f"{bot_check.reason}; {advice}")
    contact = normalize_url(settings.contact or "")
    contact_domain = get_registered_domain(get_hostname(contact)) if contact else None
    if domain is None and contact_domain not in (None, get_registered_domain(bot_check.name)):
        return Check(
            "address",
            "warning",
            f"{bot_check.reason}, but is not in {contact_domain} like the contact",
        )
    return Check("address", "ok", bot_check.reason)


def _get_local_addresses(peers: list[str]) -> Iterator[str]:
    """Yield the local address used to reach each of `peers`. A UDP connect sends no packet."""
    for peer in peers:
        try:
            family = socket.AF_INET6 if ":" in peer else socket.AF_INET
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect((peer, 443))
                yield probe.getsockname()[0]
        except OSError:
            continue


def _check_settings(data_directory: DataDirectory, settings: Settings) -> Iterator[Check]:
    try:
        validate_settings(settings)
    except DewlineError as error:
        yield Check("settings", "failed", str(error))
    for channel in settings.notify:
        try:
            validate_channel(channel)
        except DewlineError as error:
            yield Check("settings", "failed", f"notify: {error}")
    if prefix := settings.cold_storage.url:
        try:
            ObjectStore(settings.cold_storage).check_bucket(prefix)
        except DewlineError as error:
            yield Check("settings", "failed", str(error))
    for warning in _find_setting_warnings(data_directory, settings):
        yield Check("settings", "warning", warning)


def _find_setting_warnings(data_directory: DataDirectory, settings: Settings) -> Iterator[str]:
    if settings.delay < 1 or settings.connections > 1:
        yield "a delay under 1s, or several connections, suits only your own servers"
    if settings.allow_private:
        yield "allow_private lets any page's links lead the crawler into your own network"
    if (age := settings.retention.max_age) is not None and age < HOUR:
        yield f"retention.max_age keeps only {format_duration(age)} of history; write days like 90d"
    max_size, max_disk = settings.retention.max_size, settings.max_disk
    if max_size and max_disk and max_size >= max_disk:
        yield "max_disk pauses the crawl before retention.max_size would free any space"
    has_secrets = settings.notify or any(site.has_credentials for site in settings.site.values())
    if has_secrets and _is_readable_by_others(data_directory.settings_file):
        yield f"other users can read the secrets in {data_directory.settings_file}; chmod 600 it"


def _is_readable_by_others(path: Path) -> bool:
    file_mode, directory_mode = path.stat().st_mode, path.parent.stat().st_mode
    return bool(
        (file_mode & stat.S_IRGRP and directory_mode & stat.S_IXGRP)
        or (file_mode & stat.S_IROTH and directory_mode & stat.S_IXOTH)
    )
