"""The query language, and text in every script."""

import time
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from search.corpus import import_pages, make_page, search_urls

import dewline


def make_language_page(url, language, text):
    return {"url": f"https://{url}", "html": f"<html lang={language}><main><p>{text}</p></main>"}


@pytest.fixture(scope="module")
def language_collection(tmp_path_factory):
    yesterday = datetime.fromtimestamp(time.time() - 86400, UTC).isoformat()
    with dewline.open(tmp_path_factory.mktemp("language") / "data") as collection:
        import_pages(
            collection,
            make_page(
                "a.org/pie", "Red apples make a sweet pie.", "Apple pie", published="2020-05-01"
            ),
            make_page(
                "a.org/docs/juice", "Juice of the apple, red or green.", "Juice", ["c.org/x"]
            ),
            make_page(
                "a.org/docs-old/pear", "A pear is no apple.", "Pears", published="2024-02-03"
            ),
            make_page(
                "blog.b.org/plum", "Plums are red.", "Plums", kind="blog", published=yesterday
            ),
            make_page("t.org/cpp", "Templates in C++ are hard."),
            make_page("t.org/c", "Pointers in C are hard."),
            make_page("t.org/sharp", "Generics in C# are easy."),
            make_page("t.org/join", "Call os.path.join(a, b), and don’t forget ticket POL-358."),
            make_page("t.org/apart", "Join the path of the os. Don said t. POL has 358 members."),
            make_page("t.org/study", "She studies running, and the generalizations of it."),
            make_language_page(
                "l.org/de", "de", "Die alten Häuser stehen an der Straße und sind nicht groß."
            ),
            make_language_page("l.org/fr", "fr", "Les chevaux sont dans un café près de la forêt."),
            make_language_page(
                "l.org/es", "es", "Las informaciones de la ciudad no son para todos los niños."
            ),
            make_language_page("l.org/ru", "ru", "Достопримечательности города и новые книги."),
            make_language_page("l.org/zh", "zh", "我们在北京大学学习搜索引擎。"),
            make_language_page("l.org/zh2", "zh", "京城以北有一所很大的学校。"),
            make_language_page("l.org/ja", "ja", "東京タワーへ行きました。"),
            make_language_page("l.org/ko", "ko", "서울에서 검색엔진을 만들었습니다."),
            make_language_page("l.org/th", "th", "ฉันชอบเรียนภาษาไทยมาก"),
            make_language_page("l.org/hi", "hi", "यह हिन्दी भाषा की किताब है।"),
        )
        yield collection


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("apple", "pie juice pear"),
        ('"red apples"', "pie"),
        ('"apples"', "pie"),
        ("“red apples”", "pie"),
        ("apple -red", "pear"),
        ('red -"red apples"', "juice plum"),
        ("+pear red", "pear"),
        ("pear OR plum", "pear plum"),
        ("intitle:apple", "pie"),
        ("apple -intitle:apple", "juice pear"),
        ("red site:a.org", "pie juice"),
        ("red site:b.org", "plum"),
        ("red site:b.org OR site:a.org/docs", "plum juice"),
        ("site:https://www.a.org/docs/", "juice"),
        ("red -site:a.org", "plum"),
        ("link:c.org/x", "juice"),
        ("link:http://www.c.org/x/", "juice"),
        ("red kind:blog", "plum"),
        ("plums filetype:TXT", "plum"),
        ("plums filetype:pdf", ""),
        ("lang:de", "de"),
        ("apple before:2021", "pie"),
        ("apple after:2024-01-01 before:2024-03", "pear"),
        ("plum OR pear since:7d", "plum"),
        ("since:7d plum OR pear after:2001", "plum"),
        ("C++", "cpp"),
        ("c#", "sharp"),
        ("C", "c"),
        ("os.path.join", "join"),
        ("don't", "join"),
        ("pol-358", "join"),
        ("study", "study"),
        ("runs", "study"),
        ("generalize", "study"),
        ("Haus", "de"),
        ("strasse", "de"),
        ("cheval", "fr"),
        ("CAFE", "fr"),
        ("d’forêt", "fr"),
        ("lang:de_AT", "de"),
        ("pointers -c", "c"),
        ('hard -"c"', "cpp"),
        ("fore\u0302t", "fr"),
        ("información", "es"),
        ("книга", "ru"),
        ("достопримечательность", "ru"),
        ("北京", "zh"),
        ("搜索引擎", "zh"),
        ("タワー", "ja"),
        ("ﾀﾜｰ", "ja"),
        ("서울", "ko"),
        ("ภาษาไทย", "th"),
        ("हिन्दी", "hi"),
        ("", ""),
        ("-apple", ""),
    ],
)
def test_query_matches_expected_pages(language_collection, query, expected):
    assert {url.rpartition("/")[2] for url in search_urls(language_collection, query)} == set(
        expected.split()
    )


@pytest.mark.parametrize(
    ("query", "marked"),
    [("cafe", "café"), ("北京", "北京"), ("os.path.join", "os.path.join"), ("c++", "C++")],
)
def test_highlight_keeps_original_spelling(language_collection, query, marked):
    (result,) = language_collection.search(query).results
    assert [result.snippet[start:end] for start, end in result.highlights] == [marked]


def test_full_matches_precede_partial_matches(language_collection):
    results = language_collection.search("green apple").results
    assert [result.all_words for result in results] == [True, False, False]
    assert results[0].url.endswith("juice")
    assert [result.score for result in results] == sorted((r.score for r in results), reverse=True)


def test_long_question_gets_partial_matches(language_collection):
    question = 'What is the best way to bake a "really good" sweet pie with apples at home?'
    assert search_urls(language_collection, question)[0] == "a.org/pie"


def test_sorting_by_date_puts_the_newest_first(language_collection):
    assert search_urls(language_collection, "plum OR pear OR pie", sort="date") == [
        "blog.b.org/plum",
        "a.org/docs-old/pear",
        "a.org/pie",
    ]


def test_suggestion_preserves_rest_of_query(language_collection):
    assert (
        language_collection.search("sweet aples site:a.org").suggestion == "sweet apples site:a.org"
    )
    assert language_collection.search("tmeplates").suggestion == "templates"
    assert language_collection.search("книгм").suggestion == "книги"
    assert language_collection.search("sweet apples").suggestion is None


@pytest.mark.parametrize(
    ("query", "corrected"),
    [
        ("os.path.jion", "os.path.join"),
        ("os.aples", None),
        ('"red aples"', '"red apples"'),
        ('"sweet aples"', None),
        ("intitle:aple", "intitle:apple"),
        ("tmeplates site:a.org", None),
        ("aples -site:aples.org", "apples -site:aples.org"),
        ("Häsuer", "häuser"),
        ("sweet pei", "sweet pie"),
        ("OS_PATH_JION", "OS_PATH_JOIN"),
    ],
)
def test_suggestion_has_results(language_collection, query, corrected):
    assert language_collection.search(query).suggestion == corrected


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("os.path.joi", ["os.path.join"]),
        ('"red app', ['"red apples']),
        ('"sweet app', []),
        ("intitle:app", ["intitle:apple"]),
        ("plum OR poi", ["plum OR pointers"]),
        ("Häu", ["häuser"]),
        ("plü", ["plums"]),
        ("red -app", []),
        ("red site:app", []),
        ("red'app", []),
    ],
)
def test_completion_respects_query_syntax(language_collection, typed, completed):
    assert language_collection.complete(typed) == completed


def test_completions_lead_to_results(language_collection):
    assert language_collection.complete("app") == ["apple", "apples"]
    assert language_collection.complete("sweet p") == ["sweet pie"]
    assert language_collection.complete("zzz") == language_collection.complete("") == []


def test_invalid_filter_adds_note(language_collection):
    answer = language_collection.search("apple after:someday")
    assert answer.results
    assert "after:someday" in answer.notes[0]
    assert "lang:german" in language_collection.search("apple lang:german").notes[0]


def test_oversized_query_is_truncated(language_collection):
    answer = language_collection.search("apple " * 200_000)
    assert answer.total == 3
    assert "first 100 words" in answer.notes[0]


QUERY_FRAGMENTS = r"""site: link: intitle: kind: lang: after: since: version: OR " + -
    apple a.org/ 9999 1e9 ( * \ 京 ["""


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*QUERY_FRAGMENTS.split(), " ", " "]) | st.text(max_size=4)).map(
        "".join
    )
)
@example("\ud800 site:\ud800 after:0001 before:999999999999999w site:. site:*")
def test_no_query_raises(language_collection, query):
    for prefix in (False, True):
        response = language_collection.search(query, prefix=prefix)
        assert len(response.results) <= response.total
    assert sum(p.tokens for p in language_collection.context(query, max_tokens=5).passages) <= 5
    assert all(isinstance(completion, str) for completion in language_collection.complete(query))


def test_minority_language_stems_do_not_apply_to_other_pages(collection):
    english = [
        make_language_page(f"s{n}.org", "en", f"They come to commit {n} herons") for n in range(9)
    ]
    import_pages(collection, *english, make_language_page("fr.org", "fr", "Les oiseaux chantent"))

    assert collection.search("comit").corrected == "commit"
    best = collection.search("come herons").results[0]
    assert [best.snippet[start:end] for start, end in best.highlights] == ["come", "herons"]


def test_typo_is_not_matched_as_foreign_inflection(collection):
    english = [make_language_page(f"s{n}.org", "en", f"Install postgres {n}") for n in range(9)]
    import_pages(collection, *english, make_language_page("fr.org", "fr", "Installez postgres"))

    assert collection.search("postgress").suggestion == "postgres"


def test_stopwords_depend_on_query_language(collection):
    german = [
        make_language_page(f"d{n}.org", "de", f"Er war für {n} Tage Dichter") for n in range(5)
    ]
    english = [
        make_language_page("war.org", "en", "A trade war"),
        make_language_page("fair.org", "en", "A trade fair"),
    ]
    import_pages(collection, *german, *english, make_language_page("kurz.org", "de", "Ein Dichter"))

    def whole(query):
        return sum(result.all_words for result in collection.search(query).results)

    assert whole("trade war") == 1
    assert whole("Dichter war") == whole("für Dichter") == 6
