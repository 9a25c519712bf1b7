"""Accepts or rejects submitted sites: by the operator, or automatically under open submission."""

import time

from dewline.errors import DewlineError
from dewline.frontier.frontier import Frontier
from dewline.model.settings import Settings
from dewline.model.sources import Source, SourceRequest
from dewline.model.units import DAY, to_datetime
from dewline.politeness.address_policy import check_ip_address
from dewline.push.models import Answer, Receipt, Submission
from dewline.rate_limit import RateLimit
from dewline.sources.manager import SourceManager
from dewline.store.reader import CrawlDbReader
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_hostname, get_origin, is_ip_address, strip_scheme_and_www

_OPEN_SUBMISSION_LIMIT = RateLimit("open submission", burst=100, refill_seconds=DAY / 100)
BATCH_SIZE = 20
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".home.arpa")
_ADDED = Receipt(Answer.ADDED, "Thanks. The site has been added, and will be crawled soon.")


def list_submissions(database: CrawlDbReader, *, rejected: bool) -> list[Submission]:
    rows = database.db.execute(
        "SELECT url, title, via, first, last, times FROM submissions WHERE rejected = ? "
        "ORDER BY first, rowid",
        [rejected],
    )
    return [
        Submission(
            url,
            title,
            via,
            to_datetime(first),
            to_datetime(last),
            times,
            looks_private(url),
            rejected,
        )
        for url, title, via, first, last, times in rows
    ]


def looks_private(url: str) -> bool:
    """Whether the host of `url` is visibly private, without a DNS lookup."""
    name = get_hostname(url).rstrip(".")
    if is_ip_address(name):
        return check_ip_address(name, is_source_host=False, allow_private=False) is not None
    return "." not in name or name.endswith(_PRIVATE_SUFFIXES)


class SubmissionManager:
    def __init__(
        self,
        settings: Settings,
        database: CrawlDbWriter,
        frontier: Frontier,
        sources: SourceManager,
    ) -> None:
        self._settings = settings
        self._database = database
        self._frontier = frontier
        self._sources = sources

    def accept_submission(self, url: str) -> Source:
        """Add a submitted site as a source. A visibly private host becomes trusted.

        A public-looking name stays untrusted, because the submitter controls its DNS.
        """
        url = self._find_submission(url)
        return self._add_as_sources([url], trusted=looks_private(url))[0]

    def reject_submission(self, url: str) -> str:
        url = self._find_submission(url)
        self._database.db.execute("UPDATE submissions SET rejected = 1 WHERE url = ?", [url])
        return url

    def apply_open_submission(self, url: str, receipt: Receipt) -> Receipt:
        """Admit `url` if open submission allows it, and return the final receipt."""
        if receipt.answer is Answer.SUBMITTED and self._settings.web.open_submission:
            return _ADDED if self._admit_urls([url], time.time()) else receipt
        return receipt

    def admit_pending(self, now: float) -> None:
        """Under open submission, admit sites from changes.xml or over the daily limit."""
        if not self._settings.web.open_submission:
            return
        query = f"SELECT url FROM submissions WHERE NOT rejected AND vetted = 0 LIMIT {BATCH_SIZE}"
        self._admit_urls([url for (url,) in self._database.db.execute(query)], now)

    def _admit_urls(self, urls: list[str], now: float) -> list[Source]:
        db, admitted = self._database.db, []
        for url in urls:
            # An anonymous submitter must not widen the scope on a host that the operator trusts.
            is_private = looks_private(url) and not self._settings.allow_private
            has_credentials = self._settings.get_site(
                strip_scheme_and_www(get_origin(url))
            ).has_credentials
            if is_private or has_credentials or self._frontier.scopes.is_seed_host(get_origin(url)):
                db.execute("UPDATE submissions SET vetted = 1 WHERE url = ?", [url])
            elif _OPEN_SUBMISSION_LIMIT.try_acquire(db, "", now):
                admitted.append(url)
        return self._add_as_sources(admitted, trusted=False) if admitted else []

    def _add_as_sources(self, urls: list[str], *, trusted: bool) -> list[Source]:
        db, requests = self._database.db, []
        for url in urls:
            title, via = db.execute(
                "SELECT title, via FROM submissions WHERE url = ?", [url]
            ).fetchone()
            is_blog = via in ("ping", "changes")
            requests.append(
                SourceRequest(
                    url=url, title=title, kind="blog" if is_blog else None, trusted=trusted
                )
            )
        sources = self._sources.add_sources(requests)
        db.executemany("DELETE FROM submissions WHERE url = ?", [[url] for url in urls])
        return sources

    def _find_submission(self, url: str) -> str:
        """Return the submitted URL that matches `url`, ignoring the scheme and a trailing slash."""
        schemeless_url = strip_scheme_and_www(url).rstrip("/")
        query = "SELECT url FROM submissions WHERE instr(url, ?) ORDER BY url != ?"
        for (submitted_url,) in self._database.db.execute(query, (schemeless_url, url)).fetchall():
            if strip_scheme_and_www(submitted_url).rstrip("/") == schemeless_url:
                return str(submitted_url)
        raise DewlineError(f"{url} was not submitted; `dewline sources submissions` shows what was")
