"""Decides whether a request may be made, to which IP addresses, and with which credentials."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from dewline.crawl.robots_fetcher import RobotsFetcher
from dewline.fetch.dns import Resolver
from dewline.fetch.identity import build_credential_headers
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import Host
from dewline.ingest.pipeline import IngestPipeline
from dewline.ingest.restrictions import RestrictionEnforcer
from dewline.model.messages import Fault, LeaseResult
from dewline.model.reasons import Reason, Verdict
from dewline.model.settings import Settings, Site
from dewline.model.units import MINUTE
from dewline.politeness.address_policy import check_ip_address
from dewline.politeness.delay import update_delay_state
from dewline.urls.normalize import get_hostname, get_origin, strip_scheme_and_www

if TYPE_CHECKING:
    from dewline.crawl.site_sessions import SiteSession

DNS_TTL = 10 * MINUTE
MAX_WAIT_FOR_UNREACHABLE_SOURCE = 3.0


class RequestGate:
    def __init__(
        self,
        settings: Settings,
        frontier: Frontier,
        restrictions: RestrictionEnforcer,
        ingest: IngestPipeline,
        on_progress: Callable[[], None],
    ) -> None:
        self._restrictions, self._ingest, self._on_progress = restrictions, ingest, on_progress
        self._settings, self._frontier = settings, frontier
        self._resolver = Resolver()
        self._robots_fetcher = RobotsFetcher(frontier, restrictions, ingest)
        self._sessions: dict[int, SiteSession] = {}  # by the identity of its `Site`
        self.dns_tasks: set[asyncio.Task[None]] = set()

    def start_dns_lookup(self, host: Host, now: float) -> bool:
        """Start a DNS lookup if `host` needs one, and return True.

        The host waits for the result.
        """
        if now < host.resolved_until or self._frontier.blocks.find_rule(f"{host.origin}/"):
            return False
        host.resolving = True
        task = asyncio.create_task(self._resolve_host(host))
        self.dns_tasks.add(task)
        return True

    def ensure_prerequisites(self, host: Host, now: float) -> bool:
        """Log in to `host` if necessary, and then fetch its robots.txt if it has expired.

        Return False while it is not logged in. A refused host needs neither.
        """
        if self._check_blocks(host, f"{host.origin}/"):
            return True
        if (session := self.get_session(host)) and not session.ensure_logged_in(host, now):
            return False
        self._robots_fetcher.ensure_requested(host, now)
        return True

    def check_request(
        self, host: Host, url: str, *, is_prerequisite: bool = False
    ) -> Verdict | None:
        """Return why `url` may not be requested, or None if it may."""
        if is_prerequisite:  # only a block of the whole host prevents it
            return self._check_blocks(host, f"{host.origin}/")
        if verdict := self._check_blocks(host, url) or self._restrictions.check_robots(host, url):
            return verdict
        return session.check_url(url) if (session := self.get_session(host)) else None

    def check_initiator(self, host: Host, initiator: Host | None) -> Verdict | None:
        """Return why a script on a page of `initiator` may not request `host`, or None if it may.

        A page must not be able to publish, or probe, what only the crawler can reach.
        """
        if initiator is None or initiator is host:
            return None
        if self.has_credentials(host) and not self.has_credentials(initiator):
            return Verdict(Reason.ERROR, "its host has credentials, and the page's host has none")
        if self._is_private(host) and not self._is_private(initiator):
            return Verdict(Reason.ERROR, "its host has a private address, and the page's has not")
        return None

    def has_credentials(self, host: Host) -> bool:
        return self._get_credentialed_site(host) is not None

    def get_credentials(self, host: Host) -> dict[str, str]:
        """Return the credential headers for every request to `host`."""
        site = self._get_credentialed_site(host)
        return build_credential_headers(site) if site else {}

    def get_session(self, host: Host) -> SiteSession | None:
        """Return the session that holds the cookies of `host`, if it has a login or cookie file."""
        if not ((site := self._get_credentialed_site(host)) and site.has_session):
            return None
        if id(site) not in self._sessions:
            from dewline.crawl.site_sessions import SiteSession

            self._sessions[id(site)] = SiteSession(site, self._frontier)
        return self._sessions[id(site)]

    def _get_credentialed_site(self, host: Host) -> Site | None:
        """Return the settings whose credentials `host` may receive.

        Over HTTP it gets them only if its source URL is `http:`.
        """
        if not self._settings.site:
            return None
        name = strip_scheme_and_www(host.origin)
        site = self._settings.get_site(name)
        if not site.has_credentials:
            return None
        scopes = self._frontier.scopes
        is_intended_host = name in self._settings.site or scopes.is_seed_host(host.origin)
        http_sources = (
            source.trusted
            and source.url.startswith("http:")
            and strip_scheme_and_www(get_origin(source.url)) == name
            for source in scopes.sources.values()
        )
        is_secure = host.origin.startswith("https:") or any(http_sources)
        return site if is_intended_host and is_secure else None

    def mark_unreachable(self, host: Host) -> None:
        """Expire the DNS entry of `host`.

        A crawl waits briefly for a source, and not for others.
        """
        host.resolved_until = 0.0
        host.max_wait = (
            MAX_WAIT_FOR_UNREACHABLE_SOURCE
            if self._frontier.scopes.is_seed_host(host.origin)
            else 0.0
        )

    def _is_private(self, host: Host) -> bool:
        return any(map(_is_private_address, host.ip_addresses))

    def _check_blocks(self, host: Host, url: str) -> Verdict | None:
        if verdict := self._restrictions.check_blocks(url):
            return verdict
        return Verdict(Reason.ERROR, host.address_error) if host.address_error else None

    async def _resolve_host(self, host: Host) -> None:
        ip_addresses = await self._resolver.resolve(get_hostname(f"{host.origin}/"))
        now = time.time()
        is_source_host = self._frontier.scopes.is_seed_host(host.origin)
        check = partial(
            check_ip_address,
            is_source_host=is_source_host,
            allow_private=self._settings.allow_private,
        )
        errors = [error for address in ip_addresses if (error := check(address))]
        allowed = [address for address in ip_addresses if not check(address)]
        # A proxy chooses the IP address itself, so every address must be allowed.
        host.address_error = errors[0] if errors and (self._settings.proxy or not allowed) else None
        site = self._settings.get_site(strip_scheme_and_www(host.origin))
        is_public = (self._settings.proxy and not ip_addresses) or not all(
            map(_is_private_address, ip_addresses)
        )
        if {"robots", "noindex"} & {*site.overrule} and is_public and not site.has_credentials:
            host.address_error = host.address_error or (
                "`overrule` may name robots or noindex only for a site with credentials or a "
                "private address"
            )
        host.ip_addresses = _select_ip_addresses(allowed, host.delay_state.failure_count)
        if ip_addresses or self._settings.proxy:
            host.resolved_until = now + DNS_TTL
        else:
            lease_result = LeaseResult(
                0, 1, 0.0, Fault.UNREACHABLE, "its name was not found in DNS"
            )
            host.delay_state = update_delay_state(
                host.delay_state, lease_result, self._frontier.get_delay_policy(host), now
            )
            self.mark_unreachable(host)
            self._frontier.hosts.mark_dirty(host)
            self._ingest.on_host_unreachable(host, now)
        host.resolving = False
        self.dns_tasks.discard(asyncio.current_task())
        self._frontier.workbench.schedule_host(host)
        self._on_progress()


def _is_private_address(address: str) -> bool:
    return check_ip_address(address, is_source_host=False, allow_private=False) is not None


def _select_ip_addresses(addresses: list[str], failure_count: int) -> list[str]:
    """Return one IP address per family, IPv4 first, rotating with `failure_count`."""
    families = [a for a in addresses if ":" not in a], [a for a in addresses if ":" in a]
    return [family[failure_count % len(family)] for family in families if family]
