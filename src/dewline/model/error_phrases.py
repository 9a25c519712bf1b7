"""Recognises the wording of a not-found page, in many languages."""

import re

_ERROR_PHRASES = (
    *("not found", "not be found", "t find", "not exist", "t exist", "no longer", "no such"),
    *("nicht gefunden", "existiert nicht", "introuvable", "non trouv", "existe pas", "no existe"),
    *("no encontrad", "não encontrad", "non trovat", "niet gevonden", "nie znalezion", "nenalezen"),
    *("hittades inte", "ei löy", "bulunamad", "tidak ditemukan", "не найден", "не знайден"),
    *("見つかりません", "不存在", "找不到", "未找到", "찾을 수 없", "غير موجود", "नहीं मिल"),
)
_STATUS_404 = re.compile(r"404(?<!\d404)(?!\d)")  # the literal comes first for speed


def has_error_phrase(title: str, text: str) -> bool:
    lowercase_text = f"{title} {text}".lower()
    return (
        any(map(lowercase_text.__contains__, _ERROR_PHRASES))
        or _STATUS_404.search(lowercase_text) is not None
    )
