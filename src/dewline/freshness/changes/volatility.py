"""Per-page volatility: the versions that a page reverts to, and the phrases that keep changing."""

from msgspec import Struct

from dewline.freshness.changes.detector import Edit
from dewline.model.units import DAY

MEMORY_DURATION = 30 * DAY  # for superseded versions and for the changes of a phrase
MAX_RECENT_VERSIONS = 8
MAX_TRACKED_PHRASES = 100
MAX_STABLE_VALUE_CHANGES = 2  # a phrase that changes more often is volatile
# A number is a counter once it has changed on this many consecutive fetches, over this duration.
MIN_COUNTER_CHANGES, MIN_COUNTER_DURATION = 4, DAY


class PageVolatility(Struct, array_like=True):
    """Fields are stored by position. Phrases are identified by the hashes in `Edit`."""

    superseded_at: dict[int, float] = {}  # by version ID, most recent last
    counters: dict[int, tuple[int, float]] = {}  # consecutive changes, and the time of the first
    phrase_changes: dict[int, tuple[int, float]] = {}  # recent changes, and the time of the last
    last_changed: frozenset[int] = frozenset()  # the phrases that changed in the last fetch
    unconfirmed: frozenset[int] = frozenset()  # those of them that count as a change if they stay

    def get_recent_versions(self, now: float) -> list[int]:
        """Return the IDs of versions superseded within MEMORY_DURATION, most recent first."""
        return [
            version_id
            for version_id, superseded_at in reversed(self.superseded_at.items())
            if now - superseded_at < MEMORY_DURATION
        ]

    def record_superseded(self, version_id: int, now: float) -> None:
        self.superseded_at.pop(version_id, None)
        self.superseded_at[version_id] = now
        self.superseded_at = dict(list(self.superseded_at.items())[-MAX_RECENT_VERSIONS:])

    def is_confirmed_by(self, edit: Edit) -> bool:
        """Return whether a value that the last fetch treated as noise has stayed through `edit`."""
        return not self.unconfirmed <= edit.changed_keys

    def record_edit(self, edit: Edit, now: float, *, is_noise: bool) -> None:
        """Count the phrases that `edit` changes, and note those that need confirmation.

        If the edit `is_noise`, these are the phrases that rarely change. A value that changes in
        two consecutive fetches is volatile, but a reverted edit may well follow the edit at once.
        """
        changes = {
            phrase: entry
            for phrase, entry in self.phrase_changes.items()
            if now - entry[1] < MEMORY_DURATION
        }
        phrases = frozenset(sorted(edit.changed_keys)[:MAX_TRACKED_PHRASES])
        for phrase in phrases:
            changes[phrase] = changes.pop(phrase, (0, now))[0] + 1, now
        candidates = phrases & edit.new_keys
        if not edit.is_significant:
            candidates -= self.last_changed
        self.unconfirmed = frozenset(
            phrase
            for phrase in candidates
            if is_noise and changes[phrase][0] <= MAX_STABLE_VALUE_CHANGES
        )
        self.phrase_changes = dict(list(changes.items())[-MAX_TRACKED_PHRASES:])
        self.last_changed = phrases

    def observe_counters(self, edit: Edit, now: float) -> bool:
        """Record the numbers that `edit` changes. Return whether all are known to be counters."""
        previous, self.counters = self.counters, {}
        if len(edit.numeric_phrases) > MAX_TRACKED_PHRASES:
            return False
        for phrase in edit.numeric_phrases:
            change_count, since = previous.get(phrase, (0, now))
            self.counters[phrase] = min(change_count, MIN_COUNTER_CHANGES) + 1, since
        return bool(self.counters) and all(
            change_count > MIN_COUNTER_CHANGES and now - since >= MIN_COUNTER_DURATION
            for change_count, since in self.counters.values()
        )
