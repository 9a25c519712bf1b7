"""The queue of sites submitted by anonymous visitors. No URL in it is fetched."""

from dewline.frontier.frontier import Frontier
from dewline.push.models import Answer, Receipt
from dewline.store.writer import CrawlDbWriter
from dewline.urls.normalize import get_hostname, get_registered_domain
from dewline.urls.variants import get_url_variants

MAX_PENDING = 10_000
MAX_PENDING_PER_DOMAIN = 50
MAX_TITLE_LENGTH = 200

_SUBMITTED = Receipt(Answer.SUBMITTED, "Thanks. The site now waits for the operator to accept it.")
_REPEATED = Receipt(Answer.SUBMITTED, "This site was already submitted, and is still waiting.")
_DECLINED = Receipt(Answer.REFUSED, "The operator has declined this site.")
_FULL = Receipt(Answer.THROTTLED, "Too many submissions are waiting; try again later.")


class SubmissionQueue:
    def __init__(self, crawl_db: CrawlDbWriter, frontier: Frontier) -> None:
        self._db, self._frontier = crawl_db.db, frontier

    def add(self, url: str, title: str, via: str, now: float) -> Receipt:
        if self._frontier.blocks.find_rule(url) or self._frontier.scopes.check_url(url, None):
            return _DECLINED
        update = """UPDATE submissions SET last = ?, times = times + 1
            WHERE url IN (?, ?, ?, ?) RETURNING rejected"""
        if rows := self._db.execute(update, (now, *get_url_variants(url))).fetchall():
            return _DECLINED if rows[0][0] else _REPEATED
        domain = get_registered_domain(get_hostname(url))
        pending_count, domain_count = self._db.execute(
            """SELECT (SELECT count(*) FROM submissions WHERE NOT rejected),
                (SELECT count(*) FROM submissions WHERE domain = ? AND NOT rejected)""",
            [domain],
        ).fetchone()
        if pending_count >= MAX_PENDING or domain_count >= MAX_PENDING_PER_DOMAIN:
            return _FULL
        self._db.execute(
            "INSERT INTO submissions (url, domain, title, via, first, last) VALUES (?,?,?,?,?,?)",
            (url, domain, " ".join(title.split())[:MAX_TITLE_LENGTH], via, now, now),
        )
        return _SUBMITTED
