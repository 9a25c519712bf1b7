"""Language detection, giving an ISO 639-1 code where one exists."""

import re
from itertools import islice

from turbohtml.detect import detect_language

_SAMPLE_LENGTH = 500  # characters; detection takes about 0.15 µs for each
_ENGLISH_MARKERS = (
    " the ",
    " and ",
    " of ",
    " to ",
    " that ",
    " with ",
    " this ",
    "The ",
    " from ",
)
_MIN_WORDS_PER_LINE = 4
_MIN_OVERRIDE_LENGTH = 120
_MIN_RELIABLE_LENGTH = 200  # characters
_LAST_LATIN = "\u024f"
_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH_WORDS = frozenset("the and that with this from by are has have it its".split())  # noqa: SIM905
# Function words of other Latin-script languages that do not occur in English.
_FOREIGN_WORDS = frozenset(
    """
    der die das den dem des ein eine einen einem einer und ist sind nicht mit auf von zu im auch
    ich wir sie es sich wird werden nach bei aus zum zur wie oder haben sehr
    le la les un une du de et est sont dans sur avec pas nous vous je il elle ce cette qui que au
    aux ne se el los las una del por para con y en su muy pero como lo gli di che della nel sul
    sono non os um uma da dos na em ao mais het een van op niet zijn ik voor te och att som og er
    ikke til av det ett jag jeg ja ei nie jest ve bir bu ile yang dan ini itu untuk
    """.split()  # noqa: SIM905
)
_LANGUAGE_TAG = re.compile(r"\s*([a-z]{2,3})(?![a-z])")

# The detector returns ISO 639-3. The last row holds other codes that pages declare.
_ISO_639_1 = dict(
    pair.split(":")
    for pair in """
    afr:af aka:ak amh:am ara:ar aze:az bel:be ben:bn bul:bg cat:ca ces:cs cmn:zh cym:cy dan:da
    deu:de ell:el eng:en epo:eo est:et fin:fi fra:fr guj:gu heb:he hin:hi hrv:hr hun:hu hye:hy
    ind:id ita:it jav:jv jpn:ja kan:kn kat:ka khm:km kor:ko lat:la lav:lv lit:lt mal:ml mar:mr
    mkd:mk mya:my nep:ne nld:nl nob:no ori:or pan:pa pes:fa pol:pl por:pt ron:ro rus:ru sin:si
    slk:sk slv:sl sna:sn spa:es srp:sr swe:sv tam:ta tel:te tgl:tl tha:th tuk:tk tur:tr ukr:uk
    urd:ur uzb:uz vie:vi yid:yi zul:zu
    zho:zh fas:fa ger:de fre:fr nor:no nb:no iw:he in:id und: mul: zxx:
    """.split()  # noqa: SIM905
)
_DETECTABLE = frozenset(_ISO_639_1.values())


def detect_text_language(text: str, declared: str = "") -> str:
    """Return `declared` unless `text` clearly contradicts it: templates often default to "en".

    Returns an empty string if the language cannot be determined.
    """
    tag = _LANGUAGE_TAG.match(declared.lower())
    declared_code = _ISO_639_1.get(tag[1], tag[1]) if tag else ""
    if declared_code and (len(text) < _MIN_OVERRIDE_LENGTH or declared_code not in _DETECTABLE):
        return declared_code
    start = max(0, len(text) - _SAMPLE_LENGTH) // 3  # past any heading, byline or table of contents
    sample = text[start : start + _SAMPLE_LENGTH]
    if declared_code in ("", "en"):
        if _is_english(sample) or _is_english(text[:_SAMPLE_LENGTH]):
            return "en"
    elif not _is_english(sample):  # a non-English declaration is deliberate, not a template default
        return declared_code
    if sample.isascii() and _is_word_list(sample):
        return declared_code
    detection = detect_language(sample)
    if detection.language is None or detection.confidence < (0.99 if declared_code else 0.5):
        return declared_code
    language = _ISO_639_1.get(detection.language, detection.language)
    is_long_enough = (
        len(sample) >= _MIN_RELIABLE_LENGTH and "_" not in sample
    )  # source code is misdetected
    is_reliable = language == "en" or (is_long_enough and detection.confidence >= 0.99)
    return (
        language
        if is_reliable or _has_non_english_evidence(sample, detection.confidence)
        else declared_code
    )


def _has_non_english_evidence(sample: str, confidence: float) -> bool:
    """Return whether `sample` has letters or words that English lacks.

    The detector is often confidently wrong about one or two terse English sentences.
    """
    words = _WORD.findall(sample)
    # Proper names keep their accents in any language, so capitalized words are ignored.
    non_ascii_words = {
        w for w in words if not w.isascii() and (not w.istitle() or w[0] > _LAST_LATIN)
    }
    lowercase_words = [
        word.lower() for index, word in enumerate(words) if word.islower() or not index
    ]
    evidence = len(non_ascii_words) + sum(
        (w in _FOREIGN_WORDS) - (w in _ENGLISH_WORDS) for w in lowercase_words
    )
    accented = not all(map(str.isascii, words))
    return evidence >= (1 if accented and confidence >= 0.8 else 2)


def _is_word_list(sample: str) -> bool:
    """Return whether `sample` is a list of names or identifiers, which detection gets wrong."""
    return sample.count(" ") < _MIN_WORDS_PER_LINE * (sample.count("\n") + 1)


def _is_english(sample: str) -> bool:
    """Check for English function words, which is 20 times faster than detection."""
    required_count = 2 if sample.isascii() else 3
    return (
        len(list(islice(filter(sample.__contains__, _ENGLISH_MARKERS), required_count)))
        == required_count
    )
