"""Rewrites inline markup whose meaning would be lost if its text were concatenated."""

import re

from turbohtml import Element, Text

_ORDINAL_SUFFIX = re.compile(r"st|nd|rd|th|er|re|ème|nde?|TM|SM")
_SINGLE_TERM = re.compile(r"[-−+]?\w+|\w*[-−+]|\(.*\)")
_SUBSCRIPT_DIGITS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_WORD_CHARACTER = re.compile(r"[^\W_]")


def mark_script(element: Element) -> None:
    """Write a `sup` or `sub` element as `2^16`, `H₂O`, `x_(i+1)`, or `[1]` for a footnote."""
    text = element.text.strip()
    if not _WORD_CHARACTER.search(text) or text[0] == "[" or _ORDINAL_SUFFIX.fullmatch(text):
        return
    if element.tag == "sup" and _is_footnote_reference(element):
        prefix, suffix = "[", "]"
    elif element.tag == "sub" and text.isascii() and text.isdigit():
        element.text = text.translate(_SUBSCRIPT_DIGITS)
        return
    elif _is_small_print(element, text):
        return
    else:
        following = element.next_sibling
        is_glued = following is not None and following.text[:1].isalnum()
        operator = "^" if element.tag == "sup" else "_"
        is_delimited = _SINGLE_TERM.fullmatch(text) and not is_glued
        prefix, suffix = (operator, "") if is_delimited else (f"{operator}(", ")")
    element.insert(0, Text(prefix))
    element.append(Text(suffix))


def _is_footnote_reference(element: Element) -> bool:
    parent = element.parent
    is_whole_link = isinstance(parent, Element) and parent.tag == "a" and len(parent) == 1
    return is_whole_link or element.select_one("a[href]") is not None


def _is_small_print(element: Element, text: str) -> bool:
    """Return whether `element` only makes a sentence smaller, and has no base to its left."""
    previous = element.previous_sibling
    return " " in text and (previous is None or not previous.text[-1:].strip())


def separate_labels(main: Element) -> None:
    """Put a space between adjacent links or labels, which a style sheet lays out as boxes."""
    for element in main.select("a + a, span + span"):
        previous = element.previous_sibling
        if type(previous) is not Element or element.closest("pre, code") is not None:
            continue
        end, start = previous.text[-1:], element.text[:1]
        # One word is often split over spans for styling, but not before a capital or a digit.
        is_boundary = element.tag == "a" or (end.islower() and not start.islower())
        if (
            end.isalnum()
            and start.isalnum()
            and (is_boundary or (end.isdigit() and start.isupper()))
        ):
            element.insert_before(Text(" "))
