"""The data conversions from format 1 to format 2.

In one transaction, `RENAMES` run first, then new tables, columns and indexes are added, and then
`STEPS` run in order.
"""

import sqlite3
from collections.abc import Callable

import msgspec

RENAMES = [
    "ALTER TABLE pages RENAME lane TO priority",
    "ALTER TABLE hosts RENAME pause TO delay",
    "ALTER TABLE hosts RENAME trouble TO error",
    "ALTER TABLE incidents RENAME told TO is_reported",
    "ALTER TABLE rubbish RENAME place TO location",
    "ALTER TABLE rubbish RENAME TO pending_deletions",
    "ALTER TABLE allowances RENAME TO rate_limits",
    "ALTER TABLE habits RENAME TO volatility",
    "ALTER TABLE reputations RENAME TO host_stats",
]

# The reason codes of format 2, by state and by the start of the sentence that format 1 stored.
# The rest of the sentence becomes the detail. The first match applies.
_REASON_CODES = [
    ("queued", "", "over-budget"),
    ("listing", "it is a ", "listing"),
    ("frame", "it is a frame of another page", "frame"),
    ("cited", "it is out of scope, and was read for its title", "cited"),
    ("redirect", "it redirects ", "redirect"),
    ("duplicate", "it has the same title and main text as ", "same-content"),
    ("duplicate", "it is indexed under ", "redirect-target"),
    ("duplicate", "", "url-variant"),
    ("unknown", "", "soft-404-link"),
    ("blocked", "the operator has blocked ", "blocked"),
    ("robots", "its robots.txt disallows it", "robots-disallowed"),
    ("noindex", "its robots.txt refuses use in search", "robots-no-search"),
    ("noindex", "it has expired", "expired"),
    ("noindex", "", "noindex"),
    ("out-of-scope", "it matches the exclusion ", "excluded"),
    ("out-of-scope", "it matches no pattern to include", "not-included"),
    ("out-of-scope", "", "no-source"),
    ("gone", "it answered ", "gone"),
    ("failed", "it answered ", "http-error"),
    ("failed", "", "error"),
]
_FEED_TEXT_PREFIX = "its text is taken from its feed, since "
_LAST_GOOD_COPY_PREFIX = "the last good copy is kept, since "


def convert_reasons(db: sqlite3.Connection, now: float) -> None:
    """Replace each English sentence in `pages.reason` with a code and a detail."""
    query = "SELECT id, state, setback, reason FROM pages WHERE state != 'queued' OR reason != ''"
    db.executemany(
        "UPDATE pages SET reason = ?, reason_detail = ?, has_feed_text = ? WHERE id = ?",
        (
            (*_parse_reason(state, setback, text), text.startswith(_FEED_TEXT_PREFIX), page_id)
            for page_id, state, setback, text in db.execute(query)
        ),
    )
    db.execute("ALTER TABLE pages DROP COLUMN setback")


def _parse_reason(state: str, setback: str | None, text: str) -> tuple[str, str]:
    if state == "indexed":
        cause = text.removeprefix(_FEED_TEXT_PREFIX).removeprefix(_LAST_GOOD_COPY_PREFIX)
        if cause == text:
            return "redirect-source" if text else "indexed", ""
        state, text = setback or "failed", cause
    for code_state, prefix, code in _REASON_CODES:
        if state == code_state and text.startswith(prefix):
            detail = text.removeprefix(prefix).removesuffix(", which redirects to it")
            is_denied = code == "http-error" and detail in ("401", "403")
            return "access-denied" if is_denied else code, detail
    return state, text  # the remaining states have a code of the same name


def convert_host_errors(db: sqlite3.Connection, now: float) -> None:
    """Derive the status code and the robots.txt flag from each host's error message."""
    db.execute(
        """UPDATE hosts SET is_robots_error = error LIKE 'robots.txt%',
        error_status = iif(error LIKE '%it answered ___', CAST(substr(error, -3) AS INT), 0)"""
    )


def reschedule_withheld_pages(db: sqlite3.Connection, now: float) -> None:
    """Make due the pages that format 1 withheld on a heuristic, or lost during an outage."""
    db.execute(
        """UPDATE pages SET due = ?, priority = 3, digest = NULL -- 3 is Priority.BACKLOG
        WHERE source NOT NULL AND content IS NULL
            AND state IN ('trap', 'soft-404', 'unknown', 'mirror', 'duplicate')""",
        [now],
    )
    # A 304 never cleared a noindex header. The others had a good copy that an outage may have
    # replaced: with a redirect, an error, or one text that several pages changed to.
    db.execute(
        """UPDATE pages SET due = min(due, ?), digest = NULL WHERE due NOT NULL AND (
            state = 'noindex' OR shows NOT NULL
            OR version NOT NULL AND state IN ('redirect', 'unsupported', 'failed')
            OR content IN (
                SELECT versions.content FROM pages JOIN versions ON versions.id = version
                WHERE link_times NOT NULL GROUP BY 1 HAVING count(*) > 1))""",
        [now],
    )


def invalidate_stale_validators(db: sqlite3.Connection, now: float) -> None:
    """Force a full fetch of pages whose later responses format 1 may have discarded as noise."""
    db.execute(
        """UPDATE pages SET digest = NULL
        WHERE fetched > (SELECT at FROM versions WHERE id = version)"""
    )


def convert_revisit_histories(db: sqlite3.Connection, now: float) -> None:
    """Remove the field at index 10 of each RevisitHistory, which format 2 does not have."""

    def convert_history(packed: bytes) -> bytes:
        fields = msgspec.msgpack.decode(packed)
        return msgspec.msgpack.encode(fields[:10] + fields[11:])

    db.create_function("convert_history", 1, convert_history)
    db.execute("UPDATE pages SET history = convert_history(history) WHERE history NOT NULL")


def mark_redirect_targets(db: sqlite3.Connection, now: float) -> None:
    """Flag the pages that were discovered by a redirect, which keeps the depth of its source."""
    db.execute(
        """UPDATE pages SET is_redirect_only = 1 WHERE id IN (SELECT shows FROM pages)
        AND depth = (SELECT depth FROM pages AS parent WHERE parent.id = pages.via)"""
    )


def widen_prefix_blocks(db: sqlite3.Connection, now: float) -> None:
    """Append `*` to prefix blocks, which in format 1 matched beyond a path boundary."""
    db.execute("UPDATE blocks SET target = target || '*' WHERE target GLOB '*/*[A-Za-z0-9]'")


def mark_confidential_pages(db: sqlite3.Connection, now: float) -> None:
    """In format 1, a page was private only if it was fetched with credentials."""
    db.execute("UPDATE pages SET is_confidential = 1 WHERE private")


def reset_unproven_rules(db: sqlite3.Connection, now: float) -> None:
    """Delete the rules that format 1 learned without evidence, so that they are learned again."""
    db.execute("DROP TABLE leads")
    db.execute("DELETE FROM findings WHERE topic = 'trap'")
    query = "SELECT host, subject, details FROM findings WHERE topic = 'parameters'"
    for host_id, name, details in db.execute(query).fetchall():
        rule = msgspec.msgpack.decode(details)
        # A "session ID" with a single value may be an edition, whose links were never stored.
        if rule.get("volatile") and len(set().union(*rule.get("tried", {}).values())) == 1:
            query = "DELETE FROM findings WHERE host = ? AND topic = 'parameters' AND subject = ?"
            db.execute(query, (host_id, name))
            query = "UPDATE pages SET due = min(due, ?), digest = NULL WHERE host = ? AND due"
            db.execute(query, (now, host_id))


STEPS: list[Callable[[sqlite3.Connection, float], None]] = [
    convert_reasons,
    convert_host_errors,
    reschedule_withheld_pages,
    invalidate_stale_validators,
    convert_revisit_histories,
    mark_redirect_targets,
    widen_prefix_blocks,
    mark_confidential_pages,
    reset_unproven_rules,
]
