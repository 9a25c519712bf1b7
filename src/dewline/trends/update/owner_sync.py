"""Keeps stored owners and their kinds consistent with the sources and mirrors.

A new source can split a platform into tenants or mark an owner as news, which invalidates rows.
Only the affected pages are reprocessed.
"""

import sqlite3

from dewline.model.owners import OwnerResolver
from dewline.store.reader import CrawlDbReader
from dewline.trends.keys import compute_owner_key
from dewline.trends.targets import TargetResolver
from dewline.urls.normalize import strip_scheme_and_www


class OwnerSync:
    def __init__(self, db: sqlite3.Connection, crawl_db: CrawlDbReader) -> None:
        self._db = db
        self._crawl_db = crawl_db
        self.synchronize()

    def is_stale(self) -> bool:
        return (
            self._crawl_db.get_meta("sources"),
            self._crawl_db.get_meta("mirrors"),
        ) != self._generation

    def synchronize(self) -> None:
        self._generation = (self._crawl_db.get_meta("sources"), self._crawl_db.get_meta("mirrors"))
        self.owners = owners = self._crawl_db.get_owners()
        kinds = {
            owners.get_owner(source.home or source.url): str(source.kind)
            for source in self._crawl_db.get_sources()
            if source.kind != "site"
        }
        self.accounts = {s.id: owners.get_account(s) for s in self._crawl_db.get_sources()}
        self.targets = TargetResolver(self._db, self._crawl_db, owners, kinds)
        owners_by_prefix = {
            prefix: owners.get_owner(f"https://{prefix}") for prefix in owners.list_prefixes()
        }
        owners_by_prefix |= {f"{owner}/": owner for owner in kinds}
        new = {(prefix, owner, kinds.get(owner, "")) for prefix, owner in owners_by_prefix.items()}
        old = set(self._db.execute("SELECT * FROM owner_prefixes"))
        self._db.executemany(
            "DELETE FROM owner_prefixes WHERE prefix = ?", [r[:1] for r in old - new]
        )
        self._db.executemany("INSERT INTO owner_prefixes VALUES (?, ?, ?)", new - old)
        if self._db.execute("SELECT 1 FROM pages LIMIT 1").fetchone():
            self._invalidate_owners(
                {name for row in new ^ old for name in _list_possible_owners(*row[:2])}
            )

    def _invalidate_owners(self, names: set[str]) -> None:
        keys = [(compute_owner_key(name),) for name in names]
        self._db.executemany("REPLACE INTO stale SELECT page, 1 FROM pages WHERE owner = ?", keys)
        self._db.executemany(
            "REPLACE INTO stale SELECT page, 1 FROM mentions WHERE cited = ?", keys
        )


def _list_possible_owners(prefix: str, owner: str) -> set[str]:
    """Return every owner name under which pages at `prefix` may have been stored."""
    url = f"https://{prefix}"
    parts = strip_scheme_and_www(url).rstrip("/").split("/")
    ancestors = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
    return {owner, OwnerResolver().get_owner(url), *ancestors}
