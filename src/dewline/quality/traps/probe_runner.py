"""Sends the probes of a group of URLs one after another, until one shows it to be unbounded."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import NamedTuple

from dewline.frontier.suspect_urls import TrapKey
from dewline.model.document import Document
from dewline.model.messages import FetchResult
from dewline.model.packing import unpack_document
from dewline.quality.actions import DetectorActions
from dewline.quality.traps.probes import Probe, generate_probes


class ProbeEvidence(NamedTuple):
    """A probe that the site served, with links that go further."""

    probe: Probe
    document: Document


class ProbeRunner:
    def __init__(
        self,
        actions: DetectorActions,
        on_finished: Callable[[TrapKey, ProbeEvidence | None, float], None],
    ) -> None:
        """`on_finished` gets the group, the evidence if any, and the time."""
        self._actions, self._on_finished, self._random = actions, on_finished, Random()
        self._pending_keys: set[TrapKey] = set()

    def is_pending(self, key: TrapKey) -> bool:
        return key in self._pending_keys

    def start_probes(self, key: TrapKey, url: str, referrer_url: str, now: float) -> None:
        """Probe beyond the link from `referrer_url` to `url`, unless `key` is being probed."""
        if key not in self._pending_keys:
            self._pending_keys.add(key)
            probes = generate_probes(url, referrer_url, now=now, random=self._random)
            self._send_first_probe(key, probes, now)

    def _send_first_probe(self, key: TrapKey, probes: list[Probe], now: float) -> None:
        if probes:
            self._actions.send_probe(probes[0].url, partial(self._on_result, key, probes))
        else:
            self._finish_probes(key, None, now)

    def _on_result(self, key: TrapKey, probes: list[Probe], result: FetchResult) -> None:
        probe, *remaining_probes = probes
        parsed_page, now = result.parsed_page, result.fetched_at
        outcome = probe.evaluate(parsed_page.links) if parsed_page else False
        if isinstance(outcome, Probe):
            self._send_first_probe(key, [outcome, *remaining_probes], now)
        elif outcome and parsed_page:
            self._finish_probes(key, ProbeEvidence(probe, unpack_document(parsed_page.packed)), now)
        else:
            self._send_first_probe(key, remaining_probes, now)

    def _finish_probes(self, key: TrapKey, evidence: ProbeEvidence | None, now: float) -> None:
        self._pending_keys.remove(key)
        self._actions.wake_host(key.host_id, now)  # its URLs may have been waiting for the outcome
        self._on_finished(key, evidence, now)
