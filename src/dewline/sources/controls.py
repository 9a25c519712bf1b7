"""Operator commands that block, pause and recrawl hosts and URL prefixes."""

import time
from itertools import islice
from math import ceil

from dewline.errors import DewlineError
from dewline.frontier.frontier import Frontier
from dewline.frontier.hosts import Host
from dewline.ingest.restrictions import RestrictionEnforcer
from dewline.model.units import format_duration
from dewline.sources.models import RecrawlResult
from dewline.store.writer import CrawlDbWriter
from dewline.urls.local import LOCAL_ORIGIN, is_local_url
from dewline.urls.normalize import get_origin
from dewline.urls.variants import get_url_variants

MAX_LISTED_DELAYS = 10


class CrawlControls:
    def __init__(
        self, database: CrawlDbWriter, frontier: Frontier, restrictions: RestrictionEnforcer
    ) -> None:
        self._database = database
        self._frontier = frontier
        self._restrictions = restrictions

    def block_target(self, target: str) -> int:
        return self._restrictions.add_block(target, time.time())

    def unblock_target(self, target: str) -> int:
        if (restored := self._restrictions.remove_block(target, time.time())) is None:
            covering_block = self._frontier.blocks.find_rule(
                f"http://{target}" + ("" if "/" in target else "/")
            )
            hint = f", but {covering_block} is" if covering_block else ""
            raise DewlineError(f"{target} is not blocked{hint}")
        return restored

    def pause_host(self, url: str, *, paused: bool) -> None:
        """Stop or resume requests to the host of `url`, on http and https, with and without `www.`.

        Its pages stay in the index.
        """
        origins = get_url_variants(get_origin(url))
        if not (hosts := list(filter(None, map(self._frontier.hosts.find_host, origins)))):
            raise DewlineError(f"{get_origin(url)} is not a host of this collection")
        for host in hosts:
            host.paused = paused
            self._frontier.hosts.mark_dirty(host)
            self._frontier.workbench.schedule_host(host)

    def recrawl_prefix(self, prefix: str = "") -> RecrawlResult:
        """Make every page under `prefix` due now, and expire the robots.txt of their hosts.

        Scheme and `www.` are ignored. If `prefix` is a source's URL, all of its pages are included,
        such as a feed's entries.
        """
        now, frontier = time.time(), self._frontier
        prefixes = get_url_variants(prefix) if prefix else [""]
        source_ids = [s.id for s in frontier.scopes.sources.values() if s.url in prefixes]
        page_counts = self._database.make_pages_due(prefixes, source_ids, now)
        if not prefix or is_local_url(prefix):
            for page in self._database.scan_prefix(prefix or f"{LOCAL_ORIGIN}/"):
                frontier.make_due(page, now)
        hosts = [frontier.hosts[host_id] for host_id in page_counts]
        for host in hosts if prefix else frontier.hosts:
            frontier.hosts.expire_robots(host)
            frontier.wake_host(host, now)
        delays = filter(None, (_describe_delay(host, now) for host in hosts))
        return RecrawlResult(page_counts.total(), list(islice(delays, MAX_LISTED_DELAYS)))


def _describe_delay(host: Host, now: float) -> str | None:
    state = host.delay_state
    if host.paused:
        return f"{host.origin} is paused."
    if state.failure_count and state.ready_at > now:
        wait = format_duration(ceil(state.ready_at - now))
        return f"{host.origin} is backed off for {wait}, because {state.error_message}."
    return None
