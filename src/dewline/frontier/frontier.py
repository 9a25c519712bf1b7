"""The frontier: the durable URL queue, partitioned by host."""

from collections import deque
from math import inf

from msgspec.structs import replace

from dewline.frontier.hosts import AuxiliaryRequest, Host, HostRegistry
from dewline.frontier.scope import ScopeIndex
from dewline.frontier.workbench import Workbench
from dewline.model.blocklist import Blocklist
from dewline.model.pages import Page, Priority
from dewline.model.settings import Settings
from dewline.model.sources import Source
from dewline.model.states import Role
from dewline.politeness.delay import DelayPolicy
from dewline.store.writer import CrawlDbWriter
from dewline.urls.local import LOCAL_ORIGIN, is_local_url
from dewline.urls.normalize import get_origin

_PRIORITIES = ", ".join(str(priority.value) for priority in Priority)
# Listing the priorities lets SQLite seek to the head of each instead of scanning the host's queue.
_SELECT_DUE = f"""SELECT id, priority FROM pages INDEXED BY queue
    WHERE host = ? AND priority IN ({_PRIORITIES}) AND due <= ? ORDER BY priority, due LIMIT ?"""
_SELECT_FIRST_DUE = "SELECT min(due) FROM ({})".format(
    " UNION ALL ".join(
        f"SELECT min(due) AS due FROM pages WHERE host = ?1 AND priority = {value} AND due > ?2"
        for value in map(int, Priority)
    )
)


class Frontier:
    def __init__(self, crawl_db: CrawlDbWriter, settings: Settings) -> None:
        self._crawl_db, self._settings = crawl_db, settings
        self.hosts = HostRegistry(crawl_db.db, settings.agent)
        self.workbench = Workbench(settings.connections)
        self.scopes = ScopeIndex(crawl_db.get_sources(), settings)
        self.blocks = Blocklist(crawl_db.get_blocks())

    def load_hosts(self) -> None:
        """Add every host with scheduled pages to the workbench. Needed only for a crawl."""
        for host in self.hosts:
            if host.origin != LOCAL_ORIGIN:  # no spider may ever be sent for a file
                host.due = self._get_first_due_time(host, after=-inf)
                self.workbench.schedule_host(host)

    def shift_times(self, seconds: float) -> None:
        """Add `seconds` to every due time and crawl delay deadline."""
        self._crawl_db.shift_due_times(seconds)
        for host in self.hosts:
            host.delay_state = replace(
                host.delay_state, ready_at=host.delay_state.ready_at + seconds
            )
            host.resolved_until = 0.0
            self.hosts.mark_dirty(host)
        self.workbench.shift_times(seconds)
        self.load_hosts()

    def get_delay_policy(self, host: Host) -> DelayPolicy:
        delay = self._settings.get_site(host.origin.partition("://")[2]).delay
        return DelayPolicy(
            delay=self._settings.delay if delay is None else delay,
            crawl_delay=self.hosts.get_robots(host).delay,
            is_source_host=self.scopes.is_seed_host(host.origin),
        )

    def add_url(
        self,
        url: str,
        *,
        source: Source | None,
        role: Role,
        via: Page | None,
        priority: Priority,
        backlog: bool,
        now: float,
        due: float | None,
    ) -> int | None:
        """Insert `url` and return its page ID, or None if it is already known."""
        host = self.hosts.get_or_create(get_origin(url))
        page_id = self._crawl_db.add_page(
            url,
            host.id,
            source=source.id if source else None,
            role=role,
            via=via,
            now=now,
            backlog=backlog,
            priority=priority,
            due=due,
        )
        if page_id and due is not None:
            self.wake_host(host, due, urgent=priority is Priority.URGENT and due <= now)
        return page_id

    def save_page(self, page: Page) -> None:
        """Save `page` and update the due time of its host."""
        self._crawl_db.save_page(page)
        if page.due is not None:
            self.wake_host(self.hosts[page.host], page.due)

    def make_due(self, page: Page, now: float, priority: Priority = Priority.URGENT) -> None:
        """Make `page` due at `now` with at least `priority`, and save it.

        The crawl delay still applies.
        """
        if is_local_url(page.url):
            page.etag = None  # so that the next directory scan reads it
        elif page.due is None or page.due > now or page.priority > priority:
            page.schedule(now, priority)
        self._crawl_db.save_page(page)
        self.wake_host(self.hosts[page.host], now, urgent=priority is Priority.URGENT)

    def enqueue_request(self, request: AuxiliaryRequest) -> None:
        """Enqueue an auxiliary `request` for its host.

        It passes the request gate like any other.
        """
        host = self.hosts.get_or_create(get_origin(request.fetch_request.url))
        host.auxiliary_requests = host.auxiliary_requests or deque()
        (
            host.auxiliary_requests.appendleft
            if request.is_prerequisite
            else host.auxiliary_requests.append
        )(request)
        self.workbench.schedule_host(host)

    def wake_host(self, host: Host, due: float, *, urgent: bool = False) -> None:
        """Tell the workbench that `host` has a page due at `due`."""
        if (due < host.due or (urgent and not host.urgent)) and host.origin != LOCAL_ORIGIN:
            host.due = min(host.due, due)
            host.urgent |= urgent
            self.workbench.schedule_host(host)

    def take_due_pages(self, host: Host, limit: int, now: float) -> list[int]:
        """Return the IDs of up to `limit` due pages of `host` that are not in flight."""
        rows = self._crawl_db.db.execute(
            _SELECT_DUE, (host.id, now, limit + len(host.in_flight) + 1)
        )
        due = [row for row in rows if row[0] not in host.in_flight]
        if len(due) > limit:
            host.due, host.urgent = now, due[limit][1] == Priority.URGENT
        else:
            host.due, host.urgent = self._get_first_due_time(host, after=now), False
        return [page_id for page_id, _ in due[:limit]]

    def _get_first_due_time(self, host: Host, after: float) -> float:
        due: float | None = self._crawl_db.db.execute(
            _SELECT_FIRST_DUE, (host.id, after)
        ).fetchone()[0]
        return inf if due is None else due
