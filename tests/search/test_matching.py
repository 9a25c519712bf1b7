"""Word boundaries, typos, synonyms and pins."""

import pytest
from search.corpus import import_pages, make_filler, make_html_page, make_page, search_urls

import dewline

TEXTS = {
    "v742": "Firmware v7.4.2 fixes the timer.",
    "v724": "Firmware 7.2.4 adds a timer.",
    "camel": "Call readSoilMoisture hourly.",
    "soil": "Sandy soil warms early.",
    "joined": "BookSwap opens on Saturday.",
    "split": "The seed bank opens on Sunday.",
    "stop": "VentMotorStopForZone cuts the power.",
    "start": "VentMotorStart applies the power.",
    "wifi": "The sensor joins the Wi-Fi network.",
    "email": "Send an email about ticket 48213.",
    "rebase": "Run git rebase to create a linear history.",
    "mode": "Enable dark mode in the authentication dialog.",
    "modern": "A dark and modern theme.",
    "causal": "A causal link.",
    "casual": "A casual remark.",
}
GERMAN_TEXTS = {
    "compound": "Die Regenwasserpumpe steht im Schuppen und wird im Herbst entleert.",
    "parts": "Die Pumpe ist alt, aber das Regenwasser reicht nicht für den Brunnen.",
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    frequent = "Use git to create a branch. Reset the thermostat."
    with dewline.open(tmp_path_factory.mktemp("matching") / "data") as collection:
        import_pages(
            collection,
            *(make_page(f"a.org/{name}", text) for name, text in TEXTS.items()),
            *(
                make_html_page(f"de.org/{name}", "", f"<p>{text}</p>", language="de")
                for name, text in GERMAN_TEXTS.items()
            ),
            *(make_page(f"b.org/{n}", f"{frequent} {make_filler(n, 3)}") for n in range(40)),
            make_page("a.org/typo", "Reset the thermostst."),
        )
        yield collection


def get_full_matches(collection, query):
    results = collection.search(query).results
    return [result.url.rpartition("/")[2] for result in results if result.all_words]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("7.4.2", "v742"),
        ("v7.2.4", "v724"),
        ("soil moisture", "camel"),
        ("read_soil_moisture", "camel"),
        ("book swap", "joined"),
        ("SeedBank", "split"),
        ("seedbank", "split"),
        ("VentMotorStop", "stop"),
        ("wifi", "wifi"),
        ("e-mail", "email"),
        ("Pumpe", "parts compound"),
        ("Brunnenpumpe", "parts"),
        ("sensor.network", "wifi"),
        ('"seedbank"', ""),
    ],
)
def test_word_boundaries_do_not_prevent_match(corpus, query, expected):
    assert get_full_matches(corpus, query) == expected.split()


def test_part_of_identifier_is_highlighted(corpus):
    (result,) = corpus.search("moisture").results
    assert [result.snippet[start:end] for start, end in result.highlights] == ["Moisture"]


@pytest.mark.parametrize(
    ("query", "corrected"),
    [
        ("git rebace", "git rebase"),
        ("sesnor", "sensor"),
        ("xensor", "sensor"),
        ("autentiction", "authentication"),
        ("sesnor site:a.org", "sensor site:a.org"),
        ("fimwre", None),  # two edits need nine letters
        ("drak", None),  # one edit needs five
        ("48231", None),
        ('"sesnor"', None),
        ("causal", None),
    ],
)
def test_typo_is_corrected_within_edit_limits(corpus, query, corrected):
    response = corpus.search(query)
    assert response.corrected == corrected
    if corrected:
        assert response.results == corpus.search(corrected).results


def test_later_result_pages_are_corrected_too(corpus):
    assert len(corpus.search("brnach", offset=10).results) == 10


def test_indexed_typo_is_first_and_its_correction_follows(corpus):
    response = corpus.search("thermostst")
    assert (response.suggestion, response.corrected) == ("thermostat", None)
    assert [result.all_words for result in response.results[:2]] == [True, False]
    assert corpus.search("thermostat").suggestion is None


def test_exact_match_precedes_heading_one_edit_away(collection):
    import_pages(
        collection,
        make_page("a.org", "Inference is not always causal."),
        make_page("b.org", "How to guess.", "Casual inference"),
    )
    response = collection.search("causal inference")
    assert (response.results[0].site, response.suggestion) == ("a.org", "casual inference")


def test_completion_uses_previous_word(corpus):
    assert corpus.complete("dark mo") == ["dark mode", "dark modern"]


@pytest.mark.parametrize(
    ("synonyms", "expected"),
    [
        ('[["k8s", "kubernetes"], ["sign in", "timeout"]]', ["ab", "ab", "cd", "cd"]),
        ('{ k8s = "kubernetes", timeout = ["sign in"] }', ["ab", "b", "c", "cd"]),
    ],
)
def test_synonym_groups_are_mutual_and_tables_one_way(open_collection, synonyms, expected):
    collection = open_collection(f"[search]\nsynonyms = {synonyms}")
    texts = {"a": "k8s", "b": "kubernetes", "c": "sign in", "d": "timeout"}
    import_pages(collection, *(make_page(f"x.org/{name}", text) for name, text in texts.items()))
    assert ["".join(sorted(get_full_matches(collection, q))) for q in texts.values()] == expected


def test_pinned_page_is_first_unless_filtered_or_blocked(open_collection):
    collection = open_collection('[search.pins]\n"Install" = ["b.org/start#setup", "gone.org"]')
    body = "<h1 id=a>Start</h1><p>Hello.</p><h2 id=setup>Setup</h2><p>Run it.</p>"
    import_pages(
        collection,
        make_page("a.org", "Install it.", "Install"),
        make_html_page("b.org/start", "", body),
    )
    first, second = collection.search("install").results
    assert (first.sections[0].url, first.pinned) == ("https://b.org/start#setup", True)
    assert not second.pinned
    assert search_urls(collection, "install site:a.org") == ["a.org"]
    collection.block("b.org")
    assert search_urls(collection, "install") == ["a.org"]
