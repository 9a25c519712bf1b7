"""The revisit scheduler on a simulated clock, with the real crawl database and frontier."""

import time
from array import array
from contextlib import ExitStack

import pytest
from support import build_html

from dewline.freshness.changes.detector import Outcome
from dewline.freshness.revisit.scheduler import RevisitScheduler
from dewline.linkgraph.mapped_arrays import get_scores_path, write_arrays
from dewline.model.document import Document, Entry, Listing
from dewline.model.messages import Fault, FetchResult, build_parsed_page
from dewline.model.packing import pack_document
from dewline.model.pages import Priority
from dewline.model.reasons import INDEXED, Reason, Verdict
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.model.states import Role, State, Tier
from dewline.model.units import DAY, HOUR, MINUTE
from dewline.parse.html import read_html
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import open_session

HOME = "https://dew.example/"


class Simulation:
    def __init__(self, writer):
        self.writer, self.crawl_db, self.scheduler = writer, writer.database, writer.scheduler
        self.now = float(int(time.time()))

    def add_source(self, url=HOME, **options):
        self.writer.sources.add_sources([SourceRequest(url=url, **options)])
        return self._mark_indexed(url)

    def add_page(self, url, role=Role.PAGE):
        source = self.writer.frontier.scopes.find_source(url)
        options = {
            "via": self.crawl_db.find_page(HOME),
            "priority": Priority.BACKLOG,
            "backlog": True,
        }
        self.writer.frontier.add_url(url, source=source, role=role, now=self.now, due=0, **options)
        return self._mark_indexed(url)

    def _mark_indexed(self, url):
        page = self.crawl_db.find_page(url)
        self.crawl_db.set_state(page, INDEXED)
        return page

    def record_fetch(self, page, outcome=Outcome.SAME, lifetime=None):
        """Record a fetch at the current time, and return the interval until the next."""
        page.fetched = self.now
        self.scheduler.schedule_revisit(page, outcome, self.now, lifetime)
        self.crawl_db.save_page(page)
        return page.due - self.now

    def record_revisits(self, page, outcome=Outcome.SAME, times=1, **options):
        for _ in range(times):
            self.now = max(self.now, page.due)
            interval = self.record_fetch(page, outcome, **options)
        return interval

    def simulate_days(self, pages, days, changes=lambda page: False):
        """Advance the clock by `days`, and return the number of fetches of each page."""
        visits = dict.fromkeys(pages, 0)
        for _ in range(days * 4):
            self.now += 6 * HOUR
            for page in (page for page in pages if page.due <= self.now):
                self.record_fetch(page, Outcome.CHANGED if changes(page) else Outcome.SAME)
                visits[page] += 1
            self.scheduler.rebalance_sample(self.now)
        return visits

    def ingest_html(self, page, text, links="", after=DAY):
        self.now += after
        document = read_html(build_html("Dew", text).replace("<ul>", f"<ul>{links}"), page.url)
        report = FetchResult(
            page.id,
            self.now,
            200,
            warc_record=b"x",
            parsed_page=build_parsed_page(document, page.url),
        )
        return self.writer.ingest.process_fetch_result(page, report, self.now)

    def ingest_sitemap(self, listing, dates):
        entries = [Entry(page.url, updated=at) for page, at in dates.items()]
        self.writer.ingest.listings.process_listing(
            listing,
            Listing("sitemap", entries),
            FetchResult(listing.id, self.now),
            is_first_fetch=False,
            now=self.now,
        )


@pytest.fixture
def make_simulation(data_directory):
    with ExitStack() as stack:
        yield lambda **settings: Simulation(
            stack.enter_context(open_session(DataDirectory(data_directory), Settings(**settings)))
        )


@pytest.fixture
def simulation(make_simulation):
    return make_simulation()


@pytest.mark.parametrize(
    ("tier", "start", "minimum", "maximum"),
    [
        (Tier.MAJOR, 15 * MINUTE, 5 * MINUTE, HOUR),
        (Tier.IMPORTANT, HOUR, 15 * MINUTE, 6 * HOUR),
        (Tier.NEWS, DAY, HOUR, 2 * DAY),
        (Tier.BLOG, 12 * HOUR, HOUR, 7 * DAY),
    ],
)
def test_tier_sets_initial_interval_and_bounds(simulation, tier, start, minimum, maximum):
    home_page = simulation.add_source(tier=tier)
    assert simulation.record_fetch(home_page, Outcome.NEW) == pytest.approx(start)
    assert home_page.priority is Priority.URGENT
    assert 1.9 * start < simulation.record_revisits(home_page, times=100) <= maximum
    assert minimum <= simulation.record_revisits(home_page, Outcome.CHANGED, times=100) < start


@pytest.mark.parametrize(
    ("role", "failure_count", "transient", "expected_delay"),
    [
        (Role.PAGE, 1, True, 0),
        (Role.PAGE, 2, True, 0),
        (Role.PAGE, 3, True, 2 * HOUR),
        (Role.PAGE, 1, False, 30 * MINUTE),
        (Role.PAGE, 5, False, 8 * HOUR),
        (Role.PAGE, 50, False, 30 * DAY),
        (Role.FEED, 50, False, DAY),
    ],
)
def test_retry_delay(simulation, role, failure_count, transient, expected_delay):
    page = simulation.add_page(f"{HOME}page", role)
    page.failures = failure_count

    simulation.scheduler.schedule_retry(page, simulation.now, transient=transient)

    assert page.due == simulation.now + expected_delay


@pytest.mark.parametrize(
    ("reason", "had_version", "fetch_count", "expected_days"),
    [
        (Reason.GONE, False, 1, 30),
        (Reason.GONE, True, 1, 1),
        (Reason.GONE, True, 3, 9),
        (Reason.GONE, True, 9, 180),
        (Reason.REDIRECT, True, 1, 1),
        (Reason.UNSUPPORTED, True, 1, 1),
        (Reason.NOINDEX, False, 1, 30),
        (Reason.SAME_CONTENT, True, 1, 30),
    ],
)
def test_unindexed_page_interval(simulation, reason, had_version, fetch_count, expected_days):
    page = simulation.add_page(f"{HOME}page")
    page.version = 1 if had_version else None
    simulation.crawl_db.set_state(page, Verdict(reason))

    interval = simulation.record_revisits(page, Outcome.NOTHING, times=fetch_count)

    assert interval == pytest.approx(expected_days * DAY, rel=0.15)  # the jitter


def test_only_significant_changes_shorten_interval_and_bursts_decay(simulation):
    noisy, edited = (
        simulation.add_page("https://a.example/"),
        simulation.add_page("https://b.example/"),
    )
    start = (
        simulation.record_fetch(noisy, Outcome.NEW),
        simulation.record_fetch(edited, Outcome.NEW),
    )
    assert simulation.record_revisits(noisy, Outcome.NOISE, times=5) > start[0]
    assert simulation.record_revisits(edited, Outcome.CHANGED, times=20) < DAY
    assert simulation.record_revisits(edited, times=100) > 4 * DAY


def test_new_page_inherits_host_rate_and_change_expedites_host_pages(simulation):
    pages = [simulation.add_page(f"https://busy.example/{n}") for n in range(10)]
    for page in pages:
        simulation.record_fetch(page, Outcome.NEW)
    simulation.now += 2 * DAY
    simulation.record_fetch(pages[0], Outcome.CHANGED)
    assert sum(page.due == simulation.now + HOUR for page in pages) == 3
    simulation.simulate_days(pages, 10, changes=lambda page: True)
    new_page, other_host_page = (
        simulation.add_page("https://busy.example/new"),
        simulation.add_page("https://c.example/"),
    )
    assert (
        simulation.record_fetch(new_page, Outcome.NEW)
        < simulation.record_fetch(other_host_page, Outcome.NEW) / 2
    )


def test_article_interval_grows_with_age(simulation):
    intervals = []
    for age in (HOUR, 30 * DAY, 3000 * DAY):
        post = simulation.add_page(f"https://blog.example/{age}", Role.POST)
        post.published = simulation.now - age
        intervals.append(simulation.record_fetch(post, Outcome.NEW))
    assert intervals[0] < 1.2 * DAY < 14 * DAY < intervals[1] < intervals[2] == 180 * DAY


@pytest.mark.parametrize("budget", [5, 20])
def test_daily_budget_favours_changing_pages_and_starves_none(make_simulation, budget):
    world = make_simulation(daily_budget=budget)
    pages = [world.add_page(f"https://site{n}.example/") for n in range(100)]
    for page in pages:
        world.record_fetch(page, Outcome.NEW)
    visits = world.simulate_days(pages, 80, changes=lambda page: page.id <= 5)
    assert sum(visits.values()) / 80 == pytest.approx(budget, rel=0.2)
    assert 0 < min(visits.values()) < visits[pages[0]] / 3


def test_unindexed_pages_back_off_and_sources_are_retried_daily(simulation):
    home_page, copy = simulation.add_source(), simulation.add_page(f"{HOME}copy")
    simulation.crawl_db.set_state(copy, Verdict(Reason.URL_VARIANT))
    assert simulation.record_fetch(copy, Outcome.NEW) > 20 * DAY
    assert 100 * DAY < simulation.record_revisits(copy, times=5) < 220 * DAY
    simulation.crawl_db.set_state(home_page, Verdict(Reason.GONE))
    simulation.record_fetch(home_page, Outcome.NOTHING)
    assert simulation.record_revisits(home_page, Outcome.NOTHING, times=50) == DAY
    home_page.failures = 5000
    simulation.scheduler.schedule_retry(home_page, simulation.now, transient=True)
    assert home_page.due == simulation.now + DAY


def test_accurate_lastmod_expedites_changed_pages_and_delays_others(simulation):
    simulation.add_source()
    sitemap = simulation.add_page(f"{HOME}sitemap.xml", Role.SITEMAP)
    *edited, unchanged_page = pages = [simulation.add_page(f"{HOME}{n}") for n in range(5)]
    simulation.ingest_sitemap(sitemap, dict.fromkeys(pages, simulation.now - DAY))
    for page in pages:
        default_interval = simulation.record_fetch(page, Outcome.NEW)
    simulation.now += HOUR
    simulation.ingest_sitemap(sitemap, dict.fromkeys(edited, simulation.now))
    assert [page for page in pages if page.due <= simulation.now] == edited
    for page in edited:
        simulation.record_fetch(page, Outcome.CHANGED)
    simulation.scheduler.rebalance_sample(simulation.now)
    assert unchanged_page.due - simulation.now > 1.5 * default_interval


def test_unreliable_lastmod_is_ignored(simulation):
    simulation.add_source()
    sitemap = simulation.add_page(f"{HOME}sitemap.xml", Role.SITEMAP)
    pages = [simulation.add_page(f"{HOME}{n}") for n in range(200)]
    for page in pages:
        simulation.record_fetch(page, Outcome.NEW)
    refetch_counts = []
    for _ in range(3):
        simulation.now += HOUR
        simulation.ingest_sitemap(sitemap, dict.fromkeys(pages, simulation.now))
        refetch_counts.append(
            len([simulation.record_fetch(page) for page in pages if page.due <= simulation.now])
        )
    assert refetch_counts == [50, 0, 0]


def test_future_or_older_lastmod_is_not_a_change(simulation):
    simulation.add_source()
    sitemap, page = (
        simulation.add_page(f"{HOME}sitemap.xml", Role.SITEMAP),
        simulation.add_page(f"{HOME}a"),
    )
    simulation.record_fetch(page, Outcome.NEW)
    for updated in (simulation.now + 400 * DAY, simulation.now + 400 * DAY, simulation.now - DAY):
        simulation.ingest_sitemap(sitemap, {page: updated})
        assert page.due > simulation.now


def test_cache_control_lengthens_interval_while_accurate(simulation):
    plain, cached = (simulation.add_source(f"https://{name}.example/") for name in "ab")
    for page, lifetime in ((plain, None), (cached, 3 * DAY)):
        simulation.record_fetch(page, Outcome.NEW, lifetime)
    assert cached.due == plain.due
    started = simulation.now
    default_interval = simulation.record_revisits(plain, times=10)
    simulation.now = started
    assert simulation.record_revisits(cached, times=10, lifetime=3 * DAY) > 1.3 * default_interval
    simulation.now += HOUR
    assert simulation.record_fetch(cached, Outcome.CHANGED, 3 * DAY) < default_interval


def test_stale_validators_force_unconditional_requests(simulation):
    page, other = simulation.add_page(f"{HOME}a"), simulation.add_page(f"{HOME}b")
    page.etag = '"for ever"'
    simulation.record_fetch(page, Outcome.NEW)
    for _ in range(5):
        assert simulation.scheduler.trusts_validators(page, simulation.now)
        simulation.record_revisits(page, Outcome.NOT_MODIFIED)
    assert not simulation.scheduler.trusts_validators(page, simulation.now)
    simulation.record_revisits(page, Outcome.CHANGED)
    assert not simulation.scheduler.trusts_validators(other, simulation.now)
    assert simulation.scheduler.trusts_validators(other, simulation.now + 365 * DAY)


def test_false_pings_back_off_and_in_flight_ping_is_kept(simulation):
    page = simulation.add_source()
    simulation.record_fetch(page, Outcome.NEW)
    intervals = []
    for _ in range(7):
        simulation.scheduler.apply_ping(page, simulation.now, Priority.URGENT)
        intervals.append(page.due - simulation.now)
        simulation.record_revisits(page)
    assert intervals == [0, 0, 5, 20, 80, 300, 300]
    simulation.writer.frontier.hosts[page.host].in_flight.add(page.id)
    simulation.scheduler.apply_ping(page, simulation.now, Priority.URGENT)
    assert simulation.record_fetch(page, Outcome.CHANGED) == 0  # refetched, as it was in flight


def test_alternating_page_counts_as_one_change(simulation):
    page = simulation.add_source()
    simulation.ingest_html(page, "The tide is high.")
    outcomes = [
        simulation.ingest_html(page, f"The tide is {word}. {n + 1} views", after=9 * DAY)
        for n, word in enumerate(["low", "high"] * 8)
    ]
    assert outcomes == [Outcome.CHANGED] + [Outcome.NOISE] * 15
    assert len(simulation.crawl_db.get_history(page)) == 3
    assert "high" in simulation.crawl_db.get_document(page).text
    assert simulation.ingest_html(page, "The tide is low.", after=60 * DAY) is Outcome.CHANGED


def test_constantly_changing_number_becomes_noise_but_price_does_not(simulation):
    simulation.add_source()
    gauge, shop = simulation.add_page(f"{HOME}gauge"), simulation.add_page(f"{HOME}shop")
    for page, line in ((gauge, "Wageni leo: {}"), (shop, "A kettle is €{}")):
        outcomes = [simulation.ingest_html(page, line.format(n * 7 % 23 + 1)) for n in range(12)]
        assert outcomes.count(Outcome.CHANGED) == (4 if page is gauge else 11)
    assert simulation.ingest_html(gauge, "Wageni leo: 3. The gate is shut.") is Outcome.CHANGED


def test_new_headline_changes_home_page_but_advertisements_and_old_links_do_not(simulation):
    home_page, _ = simulation.add_source(), simulation.add_page(f"{HOME}old")

    def ingest_with_link(url, words):
        return simulation.ingest_html(
            home_page, "Welcome to the news.", f'<li><a href="{url}">{words}</a></li>'
        )

    ingest_with_link("/first", "The first story of the day")
    changed = home_page.changed
    for n in range(20):
        assert (
            ingest_with_link(f"https://ads.example/{n}", f"Buy kettle number {n} now")
            is Outcome.NOISE
        )
    assert ingest_with_link("/old", "A story picked from the archive") is Outcome.NOISE
    assert home_page.changed == changed
    assert len(simulation.crawl_db.get_history(home_page)) <= 3
    assert ingest_with_link("/flood", "The river has burst its banks") is Outcome.CHANGED


def test_added_link_is_stored_as_insignificant_version(simulation):
    simulation.add_source()
    page = simulation.add_page(f"{HOME}page")

    def ingest_links(*names):
        links = "".join(f'<li><a href="https://{name}.example/">{name}</a></li>' for name in names)
        assert (
            simulation.ingest_html(page, "Dew forms at night.", links, after=HOUR)
            is not Outcome.CHANGED
        )
        return [version.significant for version in simulation.crawl_db.get_history(page)]

    assert ingest_links("kettles") == [True]
    assert ingest_links("flights") == ingest_links("kettles", "friend") == [True, False]


def test_edited_feed_entry_triggers_refetch(simulation):
    feed = simulation.add_source(f"{HOME}feed")

    def ingest_feed(title):
        listing = Listing("feed", [Entry(f"{HOME}post", title)], home=HOME)
        posts = {f"{HOME}post": pack_document(Document(title=title))}
        simulation.writer.ingest.listings.process_listing(
            feed,
            listing,
            FetchResult(feed.id, simulation.now, posts=posts),
            is_first_fetch=False,
            now=simulation.now,
        )
        return simulation.crawl_db.find_page(f"{HOME}post")

    post = ingest_feed("Dew")
    simulation.record_fetch(post, Outcome.NEW)
    assert ingest_feed("Dew").due > simulation.now
    assert ingest_feed("Frost") is post
    assert post.due <= simulation.now
    assert simulation.crawl_db.get_entry(post.id).title == "Frost"


def test_revisits_and_new_links_precede_backlog(simulation):
    home_page, known = simulation.add_source(), simulation.add_page(f"{HOME}known")
    simulation.ingest_html(
        home_page, "Home", "".join(f'<a href="/{n}">old</a>' for n in range(300)), after=0
    )
    simulation.record_fetch(known, Outcome.NEW)
    simulation.ingest_html(home_page, "Home", '<a href="/news">new</a>', after=20 * DAY)
    frontier = simulation.writer.frontier
    first = frontier.take_due_pages(frontier.hosts[home_page.host], 4, simulation.now)
    names = [simulation.crawl_db.get_page(page).url.removeprefix(HOME) for page in first]
    assert names == ["sitemap.xml", "llms.txt", "news", "known"]


def test_unreachable_host_changes_neither_state_nor_history(simulation):
    page = simulation.add_source()
    simulation.ingest_html(page, "The tide is high.")
    history = page.history
    for fault in [Fault.UNREACHABLE, Fault.TIMEOUT] * 100:
        simulation.now += DAY
        report = FetchResult(page.id, simulation.now, 0, fault, Verdict(Reason.ERROR, "no answer"))
        simulation.writer.ingest.process_fetch_result(page, report, simulation.now)
    assert (page.state, page.history) == (State.INDEXED, history)
    assert page.due <= simulation.now + DAY


def test_important_page_is_revisited_sooner(simulation):
    pages = [simulation.add_page(f"https://{name}.example/") for name in "ab"]
    intervals = [simulation.record_fetch(page, Outcome.NEW) for page in pages]
    path = get_scores_path(simulation.writer.data_directory)
    path.parent.mkdir(parents=True)
    write_arrays(path, {"ids": array("q", [1, 2]), "importance": array("f", [1, 4])})
    writer = simulation.writer
    RevisitScheduler(
        writer.data_directory, writer.settings, writer.database, writer.frontier
    ).rebalance_sample(simulation.now)
    assert [page.due - simulation.now for page in pages] == pytest.approx(
        [intervals[0], intervals[1] / 2]
    )
