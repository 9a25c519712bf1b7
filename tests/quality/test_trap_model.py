from datetime import UTC, datetime
from random import Random

import pytest

from dewline.model.document import Document, Link
from dewline.model.units import DAY, HOUR
from dewline.quality import facets
from dewline.quality.traps import model
from dewline.quality.traps.model import Observation, TrapState
from dewline.quality.traps.novelty import NoveltyCache, is_novel
from dewline.quality.traps.probes import generate_probes
from dewline.quality.traps.template import PageTemplate

ORIGIN = "https://a.example"
NOON = datetime(2026, 6, 15, 12, tzinfo=UTC).timestamp()


def build_probes(referrer_path, path):
    return generate_probes(ORIGIN + path, ORIGIN + referrer_path, now=NOON, random=Random(0))


@pytest.mark.parametrize(
    ("evidence", "path", "has_new_links", "filler_count", "is_trap"),
    [
        ("", "/n/7", True, 1000, False),
        ("a probe", "/n/7", True, 19, False),
        ("a probe", "/n/7", True, 20, True),
        ("a probe", "/cal/2026/06", True, 20, True),
        ("a probe", "/cal/2026-06-15", True, 39, False),
        ("a probe", "/cal/2026-06-15", True, 40, True),
        ("a probe", "/cal/2026-06-15", False, 6, False),
        ("a probe", "/cal/2026-06-15", False, 7, True),
    ],
)
def test_trap_needs_evidence_and_consecutive_filler(
    evidence, path, has_new_links, filler_count, is_trap
):
    state = TrapState(unbounded_evidence=evidence)
    weight = model.compute_weight(ORIGIN + path, has_new_links=has_new_links)
    for page_id in range(filler_count):
        state.record_filler(Observation(page_id, weight))

    assert state.is_trap == is_trap


def test_real_page_reopens_trap():
    state = TrapState(unbounded_evidence="a probe", score=model.TRAP_SCORE)

    state.record_content()

    assert not state.is_trap


@pytest.mark.parametrize(
    ("evidence", "expected_counts"), [("", [3, 12, 48]), ("a probe", [3, 6, 12, 24, 48, 96])]
)
def test_probes_back_off_exponentially(evidence, expected_counts):
    state, probe_counts = TrapState(), []
    for page_count in range(1, 101):
        if state.record_branching():
            probe_counts.append(page_count)
            state.record_probe_outcome(evidence)

    assert probe_counts == expected_counts


@pytest.mark.parametrize(
    ("charges", "elapsed", "expected_delay"),
    [
        ([(9999, 0)], 0, None),
        ([(9999, 0), (1, HOUR)], HOUR, 12 * HOUR),
        ([(10_000, 0)], 12 * HOUR, None),
        ([(9999, 0), (1, DAY)], DAY, None),
        ([(10_000, 0), (10_000, DAY)], DAY, 36 * HOUR),
    ],
)
def test_budget_postpones_until_next_day(charges, elapsed, expected_delay):
    state = TrapState()
    for cost, offset in charges:
        state.charge_budget(cost, NOON + offset)

    assert state.get_postponement(NOON + elapsed) == (expected_delay and NOON + expected_delay)


def test_novel_page_renews_budget():
    state = TrapState()
    state.charge_budget(model.DAILY_BUDGET, NOON)

    state.record_novel_page()

    assert state.get_postponement(NOON) is None


@pytest.mark.parametrize(
    ("referrer_path", "path", "probe_path", "continuation", "dead_end"),
    [
        ("/n/4", "/n/5", "/n/1000005", "/n/1000006", "/n/1000004"),
        ("/c/12?p=1", "/c/12?p=2", "/c/12?p=1000002", "/c/12?p=1000003", "/c/12?p=3"),
        ("/t/1700000000", "/t/1700086400", "/t/2700086400", "/t/2700172800", "/t/1700172800"),
        ("/m/2026/5", "/m/2026/6", "/m/2426/6", "/m/2426/7", "/m/2026/7"),
        ("/d/1950-01-01", "/d/1950-01-02", "/d/2062-01-02", "/d/2062-01-03", "/d/1950-01-03"),
        ("/?d=20260101", "/?d=20260102", "/?d=20540102", "/?d=20540103", "/"),
        ("/a/b/", "/a/b/a/", "/a/b/a/" + "b/a/" * 18, "/a/b/a/" + "b/a/" * 19, "/a/b/"),
    ],
)
def test_first_probe_extrapolates_link(referrer_path, path, probe_path, continuation, dead_end):
    probe = build_probes(referrer_path, path)[0]

    assert probe.url == ORIGIN + probe_path
    assert probe.evaluate([ORIGIN + continuation])
    assert not probe.evaluate([ORIGIN + dead_end])


@pytest.mark.parametrize(
    ("get_links", "is_unbounded"),
    [
        pytest.param(lambda url: [url.replace("bern", "thun")], False, id="another value"),
        pytest.param(lambda url: [f"{ORIGIN}/t?from=thun&to=biel"], False, id="ignored value"),
        pytest.param(lambda url: [f"{url}&print=1"] * ("print" not in url), False, id="one option"),
        pytest.param(lambda url: [f"{url}&via=olten"], True, id="growth"),
        pytest.param(lambda url: [f"{ORIGIN}/t?from=bern&to={url[:-9:-1]}"], True, id="generator"),
    ],
)
def test_random_probe_needs_repeated_growth_or_invented_links(get_links, is_unbounded):
    [outcome] = build_probes("/t?from=bern&to=chur", "/t?from=bern&to=sion")

    while not isinstance(outcome, bool):
        outcome = outcome.evaluate(get_links(outcome.url))

    assert outcome == is_unbounded


@pytest.mark.parametrize(
    ("title", "text", "link_count", "is_match"),
    [
        ("Friday 5 May 2026", "No events\nVisitor 1207", 2, True),
        ("Friday 5 May 2026", "Harbour concert\nVisitor 1207", 2, False),
        ("Friday 5 May 2026", "No events\nBut a concert\nVisitor 1207", 2, False),
        ("Friday 5 May 2026", "No events\nVisitor 1207\n17 23 41", 2, False),
        ("Friday 5 May 2026", "No events\nVisitor 1207", 9, False),
    ],
)
def test_template_matches_only_pages_without_content(title, text, link_count, is_match):
    links = [Link(f"{ORIGIN}/link/{index}") for index in range(9)]
    template = PageTemplate()
    for day, probe_title in ("01-09", "Monday 9 January 2054"), ("03-20", "Sunday 20 March 2054"):
        probe = Document(probe_title, "No events\nVisitor 1100", links=links[:2])
        template.add_response(f"{ORIGIN}/d/2054-{day}", probe)

    document = Document(title, text, links=links[:link_count])

    assert template.matches(f"{ORIGIN}/d/2026-05-05", document) == is_match


def test_fixed_words_in_anchors_do_not_match_template():
    links, template = [Link(f"{ORIGIN}/all", "No more events")], PageTemplate()
    template.add_response(
        f"{ORIGIN}/n/9", Document("Day", "No events", "No more events", links=links)
    )

    document = Document("Day", "Harbour concert", "No more events", links=links)

    assert not template.matches(f"{ORIGIN}/n/5", document)


def test_changed_numbers_do_not_make_long_text_novel():
    cache = NoveltyCache()
    first, second = (f"Day\nOn day {n} {'nothing happens ' * 20}" for n in (1, 2))

    assert is_novel(cache.add_text(1, f"{ORIGIN}/", first))
    assert not is_novel(cache.add_text(1, f"{ORIGIN}/", second))
    assert is_novel(cache.add_text(2, f"{ORIGIN}/", second))


@pytest.mark.parametrize(
    ("queries", "combination_count"),
    [
        (["a=1&b=1", "a=1&b=2", "a=1&c=1", "a=1&d=1"], 3 * 2 * 2),
        (["a=1&a=2", "a=1&a=3", "a=1&a=4", "a=1&a=5"], 2**4),
        ([f"a={n}" for n in range(2, 99)], 0),
    ],
)
def test_filter_combinations_are_counted(queries, combination_count):
    links = [f"{ORIGIN}/list?{query}" for query in queries]

    assert facets.count_filter_combinations(f"{ORIGIN}/list?a=1", links) == combination_count
