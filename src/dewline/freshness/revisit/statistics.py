"""Change statistics of a page and of a host, with exponential decay.

Fields are stored by position.
"""

from typing import Self

import msgspec
from msgspec import Struct

from dewline.model.units import DAY

HOST_STATS_HALF_LIFE = 60 * DAY
MIN_EVIDENCE = 2.5  # three recent observations

_encode = msgspec.msgpack.Encoder().encode


class RevisitHistory(Struct, array_like=True, gc=False):
    """The revisit statistics of one page, stored in `pages.history`."""

    fetched_at: int = 0  # time of the last response
    body_fetched_at: int = 0  # time of the last response with a body
    validator_hash: int = 0  # hash of the ETag or Last-Modified header of that response
    has_lastmod: bool = False  # a feed or sitemap gives its modification time
    cache_lifetime: int = 0  # freshness lifetime of the last response, from Cache-Control
    # Changes found and seconds observed, with a long and a short half-life.
    changes: float = 0
    observed_seconds: float = 0
    recent_changes: float = 0
    recent_observed_seconds: float = 0
    consecutive_304_count: int = 0
    consecutive_unindexed_count: int = 0  # consecutive fetches that returned nothing to index
    has_lastmod_hint: bool = False  # a listing has announced a change that has not been fetched yet
    missed_by_lastmod: bool = False  # no listing announced the last change
    is_pinged: bool = False
    false_ping_count: int = 0  # consecutive pings that were not followed by a change
    has_pending_ping: bool = False  # a ping arrived while the page was in flight
    is_expedited: bool = False  # due early because another page on its host changed

    @classmethod
    def decode(cls, packed: bytes | None) -> RevisitHistory:
        return _decode(packed) if packed else cls()

    def encode(self) -> bytes:
        return _encode(self)


_decode = msgspec.msgpack.Decoder(RevisitHistory).decode


class HostChangeStats(Struct, array_like=True, gc=False):
    """Change statistics aggregated over the pages of one host."""

    decayed_at: float = 0.0
    changes: float = 0.0
    expected_changes: float = 0.0  # changes expected at the typical rate of each page
    lastmod_true_positives: float = 0.0  # a listing announced a change, and the page had changed
    lastmod_false_positives: float = 0.0
    lastmod_false_negatives: float = 0.0
    lifetime_hits: float = 0.0
    lifetime_misses: float = 0.0
    stale_validators: float = 0.0  # new content was served with an old ETag or Last-Modified

    def apply_decay(self, now: float) -> Self:
        if now - self.decayed_at > DAY:
            decay = 0.5 ** ((now - self.decayed_at) / HOST_STATS_HALF_LIFE)
            for name in self.__struct_fields__[1:]:
                setattr(self, name, getattr(self, name) * decay)
            self.decayed_at = now
        return self

    @property
    def has_unreliable_lastmod(self) -> bool:
        """Whether the host updates lastmod values without changing the pages."""
        return (
            self.lastmod_false_positives >= MIN_EVIDENCE
            and self.lastmod_false_positives > 3 * self.lastmod_true_positives
        )

    @property
    def has_accurate_lastmod(self) -> bool:
        return (
            self.lastmod_true_positives >= MIN_EVIDENCE
            and self.lastmod_true_positives > self.lastmod_false_positives
        )

    @property
    def has_complete_lastmod(self) -> bool:
        """Whether a page can be assumed unchanged unless its lastmod value changes."""
        return (
            self.has_accurate_lastmod
            and self.lastmod_true_positives > 5 * self.lastmod_false_negatives
        )

    @property
    def has_accurate_lifetimes(self) -> bool:
        return self.lifetime_hits >= MIN_EVIDENCE and self.lifetime_hits > 10 * self.lifetime_misses

    @property
    def has_stale_validators(self) -> bool:
        return self.stale_validators > 0.25
