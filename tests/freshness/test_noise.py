from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dewline.freshness.changes.detector import (
    compute_difference,
    compute_word_diff,
    is_significant_change,
)
from dewline.model.document import Document, Link

NOW = datetime(2027, 3, 5, 12, tzinfo=UTC).timestamp()
BODY_TEXT = "Dew forms on clear nights.\nIt is gone by noon."

NOISE = [
    ("Last updated: 2024-03-01", "Last updated: 2024-03-02"),
    ("It was modified on Monday, 29 April 2024.", "It was modified on Wednesday, 1 May 2024."),
    ("Generated at 2026-01-01T10:00:00Z", "Generated at 2026-01-02T11:30:07Z"),
    ("Sat Jan 2 16:47:48 UTC 2027", "Sun Feb 7 01:02:03 UTC 2027"),
    ("Page generated in 0.023 seconds", "Page generated in 0.131 seconds"),
    ("Current time: 9:41 am", "Current time: 1:07 pm"),
    ("12:00:01", "12:00:09"),
    ("March 3, 2025", "April 14, 2025"),
    ("Zuletzt aktualisiert am 01.02.2026", "Zuletzt aktualisiert am 03.02.2026"),
    ("Mis à jour le 3 février 2026", "Mis à jour le 12 mars 2026"),
    ("最終更新日：2026年1月5日", "最終更新日：2026年2月11日"),
    ("Imesasishwa 1.3.2027", "Imesasishwa 5.3.2027"),  # no cue for Swahili, but it is today
    ("Posted 5 minutes ago by Ann", "Posted an hour ago by Ann"),
    ("vor 3 Minuten", "vor 2 Stunden"),
    ("5分钟前", "2小时前"),
    ("© 2026 Dew Ltd", "© 2027 Dew Ltd"),
    ("1,204 views", "1,377 views"),
    ("1 comment", "2 comments"),
    ("", "3 comments"),
    ("You are visitor number 41", "You are visitor number 42"),
    ("This page has been viewed 999 times.", "This page has been viewed 1,000 times."),
    ("Просмотров: 17", "Просмотров: 90"),
    ("Wageni: 10234", "Wageni: 10241"),  # no cue either, but it creeps up
    ("Views\n17", "Views\n23"),
    ("By Ann | 17 likes | 3 hours ago", "By Ann | 25 likes | 4 hours ago"),
    ("It rained. Updated 2026-01-01 10:00. 88 views", "It rained. Updated 2026-01-03. 97 views"),
    ("Request 9f86d081884c7d65", "Request 2c26b46b68ffc68f"),
    ("id 123e4567-e89b-12d3-a456-426614174000", "id 00f1c2aa-1111-4bcd-8e2f-aabbccddeeff"),
    ("Your key is x8Fk2pQ9zL", "Your key is Jq7mN3vB1s"),
    ("Session: ab12", "Session: qwErty"),
    ("Sponsored: buy a kettle", "Advertisement: fly to the sun for $99"),
    ("Apples\nPears\nPlums", "Plums\nApples\nPears"),
    ("one two\nthree", "one  two three"),
]  # fmt: skip
SIGNIFICANT = [
    ("We keep your data.", "We sell your data."),
    ("Let's eat, Grandma", "Let's eat Grandma"),
    ("$19.99", "$21.99"),
    ("Price: 1234", "Price: 1241"),
    ("Nur 1.234 €", "Nur 1.241 €"),
    ("価格 1234円", "価格 1241円"),
    ("Basic\n$10\nPro\n$20", "Basic\n$20\nPro\n$10"),
    ("Version 3.11.7", "Version 3.11.8"),
    ("Updated to 3.2", "Updated to 3.3"),
    ("Download dew-1.4.2.tar.gz", "Download dew-1.4.3.tar.gz"),
    ("dew 2.0.0rc1", "dew 2.0.0rc2"),
    ("Updated 2026-01-01: now $5", "Updated 2026-01-02: now $6"),
    ("The meeting is on 5 June 2025.", "The meeting is on 12 June 2025."),
    ("Deadline: 2027-06-01", "Deadline: 2027-07-01"),
    ("1 June 2027", "8 June 2027"),
    ("Open 9:00 to 17:00", "Open 9:00 to 18:00"),
    ("Refunds take 14 days.", "Refunds take 30 days."),
    ("The timeout is 30 seconds.", "The timeout is 60 seconds."),
    ("Up to 50 comments are kept for each post.", "Up to 20 comments are kept for each post."),
    (
        "The fire has killed 112 people, police said.",
        "The fire has killed 118 people, police said.",
    ),
    ("Capacity: 500", "Capacity: 550"),
    ("See RFC 9110", "See RFC 9112"),
    ("Session: Keynote", "Session: Lunch"),
    ("It was 5 degrees", "It was -5 degrees"),
    ("It is $5", "It is €5"),
    ("Dinner is served at 19:00", "Dinner is served at 20:00"),
    ("The fair is now on 5 June 2025", "The fair is now on 9 June 2025"),
    ("Pages are cached for 30 seconds", "Pages are cached for 60 seconds"),
    ("The record is 2:01:09", "The record is 2:00:35"),
    ("1234 people died", "1241 people died"),
    ("Founded 1998", "Founded 1999"),
    ("Call 0800 123 4567", "Call 0800 123 4568"),
    ("Fixes CVE-2026-12345", "Fixes CVE-2026-12346"),
    ("Hashed with sha256sum", "Hashed with sha512sum"),
    ("Use the session: cookies", "Use the session: headers and cookies"),
    ("Posted 5 minutes ago by Ann", "Posted 5 minutes ago by Bob"),
    ("", "Updated 5 March 2027: we were wrong"),
    ("", "Video gets 12 million views"),
    ("This paragraph goes.", ""),
    ("今天天气很好。", "今天天气不好。"),
]


def make_document(text, title="Dew", links=()):
    return Document(title=title, text=f"{BODY_TEXT}\n{text}\nThe end of it all.", links=list(links))


@pytest.mark.parametrize(("before", "after"), NOISE)
def test_noise_is_not_significant(before, after):
    assert not is_significant_change(make_document(before), make_document(after), NOW)


@pytest.mark.parametrize(("before", "after"), SIGNIFICANT)
def test_edit_is_significant(before, after):
    assert is_significant_change(make_document(before), make_document(after), NOW)
    change = compute_difference(make_document(before), make_document(after), NOW)
    assert change.added or change.removed


def test_title_change_is_significant_and_sidebar_change_is_not():
    assert is_significant_change(make_document(""), make_document("", title="Frost"))
    assert not is_significant_change(
        make_document(""), Document(title="Dew", text=make_document("").text, rest="Popular")
    )


def test_nofollow_link_text_is_treated_as_advertisement():
    def make_page_with_advertisement(words):
        return make_document(words, links=[Link("https://shop.example/", words, nofollow=True)])

    assert not is_significant_change(
        make_page_with_advertisement("Kettles, half off"),
        make_page_with_advertisement("Fly to the sun"),
    )


def test_difference_excludes_noise():
    before = make_document(
        "A kettle costs $10 in our shop.\n17 views\nDelivery is slow and costly."
    )
    after = make_document(
        "A kettle costs $12 in our shop.\n95 views\nDelivery is quick and costly."
    )
    change = compute_difference(before, after)
    assert (change.removed, change.added) == ("$10 … slow", "$12 … quick")


def test_diff_keeps_context_in_unspaced_scripts():
    assert compute_word_diff("今天天气很好", "今天天气不好") == [
        ("same", "今天天气"), ("removed", "很"), ("added", "不"), ("same", "好"),
    ]  # fmt: skip


@given(*[st.text("ab \n\t\r露.", max_size=60)] * 2)
def test_diff_reconstructs_both_texts(before, after):
    runs = compute_word_diff(before, after)
    assert "".join(text for mark, text in runs if mark != "added") == before
    assert "".join(text for mark, text in runs if mark != "removed") == after


@given(*[st.text("0123456789:.,/- \nkmago$©٣²年May", max_size=40)] * 2)
def test_difference_is_empty_only_without_significant_change(before, after):
    documents = make_document(before), make_document(after)
    change = compute_difference(*documents, NOW)
    assert change.added or change.removed or not is_significant_change(*documents, NOW)


def test_large_documents_are_diffed_in_bounded_time():
    rows = [f"row {n} of a very long table" for n in range(60_000)]
    before = "\n".join(rows)
    after = before.replace("row 777 of a very", "row 777 of a rather")
    assert compute_difference(make_document(before), make_document(after)).added == "rather"
    assert is_significant_change(make_document("a b " * 500_000), make_document("b a " * 500_000))
    assert {mark for mark, _ in compute_word_diff("a b " * 500_000, "b a " * 500_000)} >= {"added"}
