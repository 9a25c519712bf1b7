"""Counts the sites and documents of a collection by kind, type, language and day."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from heapq import nlargest

from msgspec import Struct

from dewline.model.settings import Settings
from dewline.model.states import Kind, State
from dewline.model.units import DAY, to_datetime
from dewline.quality.site_kind import classify_site
from dewline.store import counters
from dewline.store.reader import CrawlDbReader
from dewline.urls.normalize import strip_scheme_and_www
from dewline.urls.variants import get_prefix_range

MAX_LISTED_SITES = 20
_UNKNOWN_LANGUAGE = "unknown"


class Share(Struct):
    name: str
    documents: int
    sites: int  # of this kind, mostly in this language, or with any document of this type


class Day(Struct):
    """How many of the currently indexed documents had been seen by the end of a day."""

    at: datetime
    documents: int
    sites: int
    kinds: dict[Kind, int]  # documents


class SiteSize(Struct):
    site: str
    kind: Kind
    language: str
    documents: int


class Census(Struct):
    sites: int  # with at least one indexed document
    documents: int
    urls: int
    kinds: list[Share]
    types: list[Share]
    languages: list[Share]
    states: dict[State, int]  # URLs
    site_states: dict[str, int]  # indexed, mirror, paused, failing, or empty
    growth: list[Day]
    largest: list[SiteSize]


@dataclass(slots=True)
class SiteCounts:
    """Counts of one site's indexed documents."""

    first_day: int
    kinds: Counter[Kind] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    languages: Counter[str] = field(default_factory=Counter)

    def summarize(self, site: str, settings: Settings) -> SiteSize:
        kind = settings.get_site(site).kind or classify_site(self.kinds)
        language = max(self.languages, key=self.languages.__getitem__, default=_UNKNOWN_LANGUAGE)
        return SiteSize(site, kind, language, self.kinds.total())


def build_census(crawl_db: CrawlDbReader, settings: Settings, *, private: bool) -> Census:
    """Build the census. Sites that are fetched with credentials are counted only if `private`."""
    with crawl_db.hold_snapshot():
        counts_by_site = count_documents_by_site(crawl_db, private=private)
        states, days = (
            Counter(crawl_db.get_state_counts()),
            counters.count_by_day(crawl_db, private=private),
        )
        hidden_origins = [] if private else find_private_origins(crawl_db, settings)
        for origin in hidden_origins:
            states -= count_states_under(crawl_db, f"{origin}/")
        site_states = _count_site_states(crawl_db, counts_by_site, set(hidden_origins))
    sizes = [site.summarize(name, settings) for name, site in counts_by_site.items()]
    sites = counts_by_site.values()
    return Census(
        sites=len(sizes),
        documents=sum(size.documents for size in sizes),
        urls=states.total(),
        kinds=_compute_shares(
            (counts.kinds.items() for counts in sites), (size.kind for size in sizes)
        ),
        types=_compute_shares(
            (counts.types.items() for counts in sites),
            (media_type for counts in sites for media_type in counts.types),
        ),
        languages=_compute_shares(
            (counts.languages.items() for counts in sites), (size.language for size in sizes)
        ),
        states=dict(states.most_common()),
        site_states=site_states,
        growth=_compute_growth(days, Counter(site.first_day for site in sites)),
        largest=nlargest(MAX_LISTED_SITES, sizes, key=lambda size: size.documents),
    )


def count_documents_by_site(
    crawl_db: CrawlDbReader, *, private: bool, origins: Sequence[str] = ()
) -> dict[str, SiteCounts]:
    """Count documents by site. The `www.` and scheme variants of a host are one site."""
    counts_by_site: dict[str, SiteCounts] = {}
    rows = counters.count_by_host(crawl_db, private=private, origins=origins)
    for origin, kind, media_type, language, documents, first_day in rows:
        site = counts_by_site.get(
            name := strip_scheme_and_www(origin) or "/"
        ) or counts_by_site.setdefault(name, SiteCounts(first_day))
        site.first_day = min(site.first_day, first_day)
        site.kinds[Kind(kind)] += documents
        site.types[media_type] += documents
        site.languages[language or _UNKNOWN_LANGUAGE] += documents
    return counts_by_site


def find_private_origins(crawl_db: CrawlDbReader, settings: Settings) -> list[str]:
    """Return the origins that have credentials, or that have private pages."""
    known = counters.get_private_origins(crawl_db)
    if any(site.has_credentials for site in settings.site.values()):
        origins = crawl_db.get_origins()
        known |= {
            origin
            for origin in origins
            if settings.get_site(strip_scheme_and_www(origin)).has_credentials
        }
    return sorted(known)


def count_states_under(crawl_db: CrawlDbReader, prefix: str) -> Counter[State]:
    query = "SELECT state, count(*) FROM pages WHERE url >= ? AND url < ? GROUP BY state"
    rows = crawl_db.db.execute(query, get_prefix_range(prefix))
    return Counter({State(state): count for state, count in rows})


def _count_site_states(
    crawl_db: CrawlDbReader, counts_by_site: dict[str, SiteCounts], hidden_origins: set[str]
) -> dict[str, int]:
    rows = crawl_db.db.execute(
        """SELECT origin, CASE WHEN paused THEN 'paused' WHEN failures THEN 'failing'
            WHEN id IN (SELECT host FROM findings WHERE topic = 'mirror' AND evidence != '')
            THEN 'mirror' END FROM hosts"""
    )
    states: dict[str, str] = {}
    for origin, state in rows:
        name = strip_scheme_and_www(origin) or "/"
        if (
            state == "mirror"
            and name in counts_by_site
            and counts_by_site[name].kinds.total() > MAX_LISTED_SITES
        ):
            state = None  # only a prefix or an alias of the site is a mirror
        if origin not in hidden_origins and (state or name not in states):
            states[name] = state or ("indexed" if name in counts_by_site else "empty")
    return dict(Counter(states.values()).most_common())


def _compute_shares(
    documents: Iterable[Iterable[tuple[str, int]]], sites: Iterable[str]
) -> list[Share]:
    totals, site_counts = Counter[str](), Counter(sites)
    for counts in documents:
        for name, count in counts:
            totals[name] += count
    totals.update(dict.fromkeys(site_counts, 0))
    return [Share(str(name), count, site_counts[name]) for name, count in totals.most_common()]


def _compute_growth(days: list[tuple[int, str, int]], new_sites: Counter[int]) -> list[Day]:
    added = defaultdict[int, Counter[Kind]](Counter)
    for day, kind, documents in days:
        added[day][Kind(kind)] = documents
    kinds, sites, growth = Counter[Kind](), 0, []
    for day in sorted({*added, *new_sites}):
        kinds.update(added[day])
        sites += new_sites[day]
        growth.append(Day(to_datetime(day * DAY), kinds.total(), sites, dict(kinds)))
    return growth
