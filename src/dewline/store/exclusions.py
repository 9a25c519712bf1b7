"""Counts the URLs that one writer session kept out of the index or removed from it."""

from collections import Counter

from dewline.model.pages import Page
from dewline.model.reasons import Reason
from dewline.model.states import POSTPONED, Role, State

_NORMAL_STATES = frozenset({State.INDEXED, State.QUEUED, State.LISTING, State.FRAME, State.CITED})
# Such a URL had no page to withhold, so it counts only if it had been indexed.
_EMPTY_STATES = frozenset({State.GONE, State.REDIRECT, State.FAILED, State.OUT_OF_SCOPE})


class ExclusionCounter:
    def __init__(self, first_sequence_number: int) -> None:
        """`first_sequence_number` is the session's first position in the change log."""
        self._first_sequence_number = first_sequence_number
        self._transitions: dict[int, tuple[str, str]] = {}  # initial and current state, by page ID

    def record_transition(self, page: Page, reason: Reason) -> None:
        """Record that `page` is about to get the state of `reason`."""
        previous, current = _get_label(page.state, page.reason), _get_label(reason.state, reason)
        if page.id in self._transitions:
            previous = self._transitions[page.id][0]
        elif page.role is Role.SITEMAP or {previous, current} <= _NORMAL_STATES:
            return
        elif previous is State.INDEXED and (page.listed or 0) >= self._first_sequence_number:
            previous = State.QUEUED  # it was first indexed in this session
        self._transitions[page.id] = previous, current

    def count_withheld(self) -> dict[str, int]:
        """Count, by their new state, the URLs that were excluded without having been indexed."""
        counts = self._count_changes(was_indexed=False)
        return {label: count for label, count in counts.items() if label not in _EMPTY_STATES}

    def count_removed(self) -> dict[str, int]:
        """Count, by their new state, the pages that left the index."""
        return self._count_changes(was_indexed=True)

    def _count_changes(self, *, was_indexed: bool) -> dict[str, int]:
        counts = Counter(
            str(current)
            for initial, current in self._transitions.values()
            if current != initial
            and current not in _NORMAL_STATES
            and (initial is State.INDEXED) == was_indexed
        )
        return dict(counts.most_common())


def _get_label(state: State, reason: Reason) -> str:
    return POSTPONED if state is State.QUEUED and reason is not Reason.QUEUED else state
