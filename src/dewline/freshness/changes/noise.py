"""Detects text that changes without an edit: timestamps, counters, tokens and advertisements.

Language-independent signals are used first: a timestamp shows today's date or has seconds, a
counter increases slightly between unrounded values, and a token mixes character classes. Cue words
in widely used languages decide the other cases. A price or a version number is never noise.
"""

import re
from typing import NamedTuple

from dewline.freshness.changes.diff import UNSPACED_SCRIPTS
from dewline.model.units import DAY
from dewline.parse.written_dates import find_date

MAX_PHRASE_LENGTH = 400  # characters; a longer one is prose
MAX_TIMESTAMP_WORDS, MAX_COUNTER_WORDS, MAX_LABEL_WORDS = 10, 7, 3
TODAY_TOLERANCE = 1.6 * DAY  # a date without a time, in any zone
MIN_COUNTER_VALUE = 1000


def _compile_stems(spaced: str, unspaced: str = "") -> re.Pattern[str]:
    """Compile a pattern for words that begin with a stem in `spaced`, where `_` is a space and `$`
    ends a word.
    """
    stems = "|".join(spaced.split()).replace("_", " ").replace("$", r"\b")
    return re.compile("|".join([rf"\b(?:{stems})\w*", *unspaced.split()]))


_TIMESTAMP_CUE = _compile_stems(
    """updated modified edited revised reviewed generated rendered retrieved accessed printed
    refreshed cached ^built (?:built|served|loaded)_in$ checked posted published timestamp today
    it_is_now$ ^now$ time_(?:is|now)$ as_of$
    last_(?:update|change|build|visit|login) (?:current|server|local)_(?:time|date)
    aktualis geändert erstellt generiert stand$ heute mise?_à_jour modifi généré aujourd
    actualiza atualiza generad gerad hoy$ hoje$ aggiorna generat oggi bijgewerkt gewijzigd
    uppdater oppdater opdater päivitet aktualiz zaktualiz frissít güncelle diperbarui cập_nhật
    обновл изменен сгенерир сегодня оновл ενημερ تحديث עודכן अपडेट""",
    "更新 生成 修改 編集 编辑 現在 当前 今天 수정 업데이트 อัปเดต",
)
_COUNTER_CUE = _compile_stems(
    """views?$ viewed pageviews visit hits$ reads$ likes?$ shared?s?$ comments?$ repl(?:y|ies)$
    followers subscribers online$ votes$ upvotes reactions counter$ queries$ watching viewing
    aufrufe besuch zugriffe kommentar vues$ lectures$ commentaires?$ vistas$ lecturas comentari
    comentári visualiz commenti weergaven bezoek bekeken reacties visningar besök katselu
    wyświetle odsłon odwiedz komentar zobrazení megtekint görüntülen ziyaret yorum dilihat
    lượt_xem просмотр посетител посещен коммент перегляд προβολ مشاهد צפיות""",
    "阅读 閱讀 浏览 瀏覽 访问 訪問 点击 评论 評論 閲覧 アクセス コメント 조회 방문 댓글 เข้าชม",
)
_EXACT_CUE = _compile_stems(
    """price cost fees?$ usd$ eur$ gbp$ chf$ jpy$ cny$ inr$ [ac][ua]d$ [snd][eok]k$ kr$ zł$ kč$
    ft$ dollar euro pound cents?$ preis prix precio preço prezzo prijs pris$ cena hinta fiyat
    цена руб грн version versió versão versie wersj верси release$ revision$ edition$ port$""",
    r"[$¢£¥₠-₿] 円 元 원 价格 價格 価格 가격 版本 バージョン \bv\d \d\.\d{1,4}\.\d{1,2}\b",
)
_ADVERTISEMENT = re.compile(
    r"\W*(?:ads?|advert(?:isement)?|sponsor(?:ed)?(?: links?| content| post)?|promoted|anzeige"
    r"|werbung|publicit[éà]|publicidade?|patrocinado|advertentie|annons|reklama?|реклама|广告|廣告"
    r"|広告|광고)\s*(?:[:：|\])】–—]|- |$)|sponsored by "
)
_TOKEN_CANDIDATE = re.compile(r"(?<![\w+/=-])[A-Za-z0-9+/=_-]{7,}+")
_CHARACTER_CLASS_CHANGE = re.compile(
    r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z][A-Za-z]?[A-Z\d])"
)
_HEX = re.compile(r"(?=.*[a-f])(?=.*\d)[\da-f-]{8,}|1[5-9]\d{8}(?:\d{3})?|\d{16,}")
_LABELLED_TOKEN = re.compile(
    r"\b((?i:token|nonce|csrf|session|(?:session|request|trace|ray)[ _-]?id))\s?[:=#\s]\s?"
    r"(?=[A-Za-z_-]*(?:\d|[a-z][A-Z]))[\w+/=-]{4,}"
)

_NAME = r"[^\W\d]{3,12}\.?"
_YEAR, _DAY = r"(?:19|20)\d\d", r"[0-3]?\d(?:st|nd|rd|th|er)?"
_COUNT = r"(?<!\d)\d{1,4}"
_WEEKDAY = r"[^\W\d]{2,12}\.?,|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-z]+(?:tag|woch|dag|di)"
_CLOCK = (
    r"[0-2]?\d:[0-5]\d(?P<second>:[0-6]\d(?:[.,]\d+)?)?(?:[ ]?[ap]\.?m\b\.?)?(?:z|[+-]\d\d:?\d\d)?"
)
_UNIT = (
    r"(?:se[ckg]|min|hour|hr|day|week|month|year|stund|tag|woch|monat|jahr|heure|jour|semai?n|mois"
    r"|an|hora|d[ií]a|mes|año|or[ae]|giorn|uur|dag|tim|godz|dni|сек|мин|час|дн|ден|нед|мес|год|лет)"
)
_TIME = re.compile(
    rf"""(?P<ago>
        \b(?:{_COUNT}|an?|one|a\ few)\ ?[^\W\d]{{1,12}}
          \ (?:ago|fa|geleden|sedan|siden|temu|önce|назад|тому|atrás|sitten|lalu)\b
      | \b(?:vor|il\ y\ a|hace|há|před|acum|منذ)\ (?:{_COUNT}|eine[mr]|une?|una|uma?)\ {_UNIT}\w*
      | {_COUNT}\ ?(?:秒|分[钟鐘]?|小[时時]|時間|天|日|周|週間|[个か]月|초|분|시간|일)\ ?[前전]
      | \bjust\ now\b | \byesterday\b )
    | (?P<took> {_COUNT}(?:[.,]\d{{1,9}}\ ?(?:m?s|se[ckg]\w*|сек\w*|秒)|\ ?(?:[mµ]s|millis\w*))\b )
    | (?P<notice> (?:©|\(c\)|copyright)\ ?(?:{_YEAR}\ ?[-–]\ ?)?{_YEAR} )
    | (?P<date> (?:\b(?:{_WEEKDAY})\ )? (?:
          (?<![\d.]){_YEAR}\ ?[-/.年년]\ ?[01]?\d\ ?[-/.月월]\ ?[0-3]?\d(?:[日일]|t(?=\d)|\b)
        | (?<![\d.])[0-3]?\d[./-]\ ?[0-3]?\d[./-]\ ?{_YEAR}\b
        | \b[0-3]?\d/[0-3]?\d/\d\d\b
        | \b{_DAY}[.-]?\ ?(?:de\ |of\ )?{_NAME}[,-]?\ ?(?:de\ )?{_YEAR}\b
        | \b{_NAME}\ {_DAY}(?:,?\ {_YEAR}\b|(?=\ \d\d:\d\d:\d\d)) ) )
    | (?<![\d:]){_CLOCK}""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"(?:(?<!\S)-)?\d+(?:[.,'\u00a0\u202f ]\d{3}(?!\d))*(?:[.,]\d+)*(?:[km万]\b)?")
_INTEGER = re.compile(r"\d{1,3}(?:\D\d{3})+|\d+")
_SIGNS = re.compile(r"[$¢£¥₠-₿%<>=≤≥−]")
_WORDS = re.compile(rf"[{UNSPACED_SCRIPTS}]{{1,2}}|[^\W\d]+")


class Phrase(NamedTuple):
    """A sentence or label, split into its fixed template and its variable parts."""

    text: str
    template: str  # the text without tokens, times, numbers and cue words
    word_count: int  # words in the template
    times: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    is_timestamp: bool = False  # its times are the current time
    is_counter: bool = False  # it contains a counter cue word
    is_exact: bool = True  # every number in it is significant
    is_clock: bool = False  # it says that it shows the current time, or when the page was made

    @property
    def is_only_noise(self) -> bool:
        """Whether the phrase contains only noise, so that adding or removing it is not a change."""
        has_facts = (self.numbers and not self.is_counter) or (self.times and not self.is_timestamp)
        return not (self.word_count or has_facts)


def is_advertisement(line: str) -> bool:
    return len(line) <= MAX_PHRASE_LENGTH and _ADVERTISEMENT.match(line.lower()) is not None


def parse_phrase(text: str, now: float | None) -> Phrase:
    if len(text) > MAX_PHRASE_LENGTH:
        return Phrase(text, "".join(text.split()), len(text))
    normalized = _TOKEN_CANDIDATE.sub(
        _strip_token, _LABELLED_TOKEN.sub(r"\1", " ".join(text.split()))
    )
    time_matches = list(_TIME.finditer(normalized.lower()))
    without_times = _TIME.sub(" ", normalized.lower())
    numbers, template = tuple(_NUMBER.findall(without_times)), _NUMBER.sub(" ", without_times)
    word_count = len(_WORDS.findall(template))
    if not (time_matches or numbers):
        return Phrase(text, normalized.replace(" ", ""), word_count)
    is_exact = _EXACT_CUE.search(without_times) is not None
    is_timestamp = (
        bool(time_matches)
        and word_count <= MAX_TIMESTAMP_WORDS
        and _is_timestamp(time_matches, template, word_count, now)
    )
    is_counter = (
        not is_exact and word_count <= MAX_COUNTER_WORDS and bool(_COUNTER_CUE.search(template))
    )
    is_clock = any(match["notice"] for match in time_matches) or (
        is_timestamp and _follows_clock(time_matches, template, now)
    )
    if is_counter:
        template = _COUNTER_CUE.sub(" ", template)
    if is_timestamp:
        template = _TIMESTAMP_CUE.sub(" ", template)
    times = tuple(match[0] for match in time_matches if not match["notice"])
    template_words = _WORDS.findall(template)
    signs = _SIGNS.findall(template)
    return Phrase(
        text,
        " ".join(template_words + signs),
        len(template_words),
        times,
        numbers,
        is_timestamp,
        is_counter,
        is_exact,
        is_clock,
    )


def are_equivalent(old: Phrase, new: Phrase) -> bool:
    """Return whether `old` and `new`, which have the same template, differ only in noise."""
    if old.times != new.times and not new.is_timestamp:
        return False
    if old.numbers == new.numbers:
        return True
    if old.is_counter and new.is_counter:
        # A sentence with round numbers states a fact: "Up to 50 comments are kept."
        return new.word_count < MAX_LABEL_WORDS or not all(
            map(_is_round, old.numbers + new.numbers)
        )
    is_label = new.word_count <= MAX_LABEL_WORDS and ":" in new.text
    is_label |= new.word_count <= 1 and new.text[:1].isdigit()
    is_count = is_label and not new.is_exact and len(old.numbers) == len(new.numbers) == 1
    return is_count and _is_counter_increment(old.numbers[0], new.numbers[0])


def _is_timestamp(
    time_matches: list[re.Match[str]], template: str, word_count: int, now: float | None
) -> bool:
    if any(offset > TODAY_TOLERANCE for offset in _get_date_offsets(time_matches, now)):
        return False  # a future date is an event, not a timestamp
    return (
        _follows_clock(time_matches, template, now)
        or any(match["second"] and match[0][1] != ":" for match in time_matches)
        or (not word_count and any(match["date"] for match in time_matches))
    )


def _follows_clock(time_matches: list[re.Match[str]], template: str, now: float | None) -> bool:
    """Return whether a cue word, today's date or a relative time marks a timestamp."""
    return (
        bool(_TIMESTAMP_CUE.search(template))
        or any(match["ago"] for match in time_matches)
        or any(abs(offset) <= TODAY_TOLERANCE for offset in _get_date_offsets(time_matches, now))
    )


def _get_date_offsets(time_matches: list[re.Match[str]], now: float | None) -> list[float]:
    dates = (find_date(match["date"]) for match in time_matches if match["date"])
    return [date.timestamp() - now for date in dates if date] if now else []


def _strip_token(match: re.Match[str]) -> str:
    word = match[0]
    is_token = _HEX.fullmatch(word.lower()) or len(_CHARACTER_CLASS_CHANGE.findall(word)) >= 4
    return "" if is_token and not _TIME.match(word.lower()) else word


def _is_round(number: str) -> bool:
    return number.endswith(("0", "5")) and (len(number) <= 2 or number.endswith("0"))


def _is_counter_increment(old: str, new: str) -> bool:
    if not (_INTEGER.fullmatch(old) and _INTEGER.fullmatch(new)):
        return False
    a, b = (int("".join(filter(str.isdecimal, number))) for number in (old, new))
    is_year = 1900 <= a <= b <= 2100
    looks_like_price = (a % 5 == 0 and b % 5 == 0) or (a % 10 == 9 and b % 10 == 9)
    return MIN_COUNTER_VALUE <= a < b < 1.2 * a and not (is_year or looks_like_price)
